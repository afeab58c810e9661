package exec

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/sluice-agent/sluice/component"
	"github.com/sluice-agent/sluice/internal/lines"
	"github.com/sluice-agent/sluice/reject"
)

const readSize = 1 << 20

// readLines puts each line of the pipe as an event, until the pipe ends. While
// the channels are full it does not read, and so the command waits.
func (r *runner) readLines(p *pipe) error {
	in := &lineFeeds{r: p}
	buffer := make([]byte, 0, min(readSize, r.maxLine+1))
	for ended := false; !ended; {
		if len(buffer) == cap(buffer) {
			buffer = slices.Grow(buffer, min(len(buffer), r.maxLine+1-len(buffer)))
		}
		n, err := in.Read(buffer[len(buffer):min(cap(buffer), r.maxLine+1)])
		if ended = errors.Is(err, io.EOF); err != nil && !ended {
			return err
		}
		old := len(buffer)
		buffer = buffer[:old+n]
		if ended && len(buffer) > 0 && len(buffer) <= r.maxLine {
			buffer = append(buffer, '\n')
		}
		if end := bytes.LastIndexByte(buffer[old:], '\n'); end >= 0 {
			err = r.put(bytes.Clone(buffer[:old+end+1]))
			buffer = buffer[:copy(buffer, buffer[old+end+1:])]
		} else if err = nil; len(buffer) > r.maxLine {
			buffer, err = r.setAside(p.ctx, buffer, in)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// put takes over data, which is whole lines, none of them too long.
func (r *runner) put(data []byte) error {
	for len(data) > 0 {
		b, used := lines.Split(data, 0, r.maxLine)
		b.Positions, b.Received, data = nil, time.Now().UnixMilli(), data[used:]
		if err := r.out.Put(b); err != nil {
			r.env.Count(component.Lost, bytes.Count(data, []byte("\n")))
			return err
		}
	}
	return nil
}

// setAside moves the overlong line that fills buffer to the set-aside store, by
// way of a file. It puts the whole lines that it read beyond, and returns the
// buffer with what is left.
func (r *runner) setAside(ctx context.Context, buffer []byte, in io.Reader) (rest []byte, err error) {
	spool, err := os.CreateTemp(r.env.StateDir, "line-")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, spool.Close()) }()
	if err := os.Remove(spool.Name()); err != nil {
		return nil, err
	}
	var size int64
	chunk := buffer
	for {
		line, after, found := bytes.Cut(chunk, []byte("\n"))
		// Beyond the limit the store would refuse it anyway.
		if size += int64(len(line)); size <= r.env.Rejects.Limit {
			if _, err := spool.Write(line); err != nil {
				return nil, err
			}
		}
		if rest = after; found {
			break
		}
		n, err := in.Read(buffer)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		chunk = buffer[:n]
	}
	e := reject.Event{
		ID:       strings.ToLower(rand.Text()[:12]),
		Reason:   fmt.Sprintf("a line from the command has %d bytes, and maxLineBytes is %d", size, r.maxLine),
		Received: time.Now().UnixMilli(),
	}
	if err := r.env.Retry(ctx, "set an event aside", func() error { return r.env.SetAside(e, io.NewSectionReader(spool, 0, size)) }); err != nil {
		r.env.Count(component.Lost, 1)
		return nil, err
	}
	end := bytes.LastIndexByte(rest, '\n') + 1
	err = r.put(bytes.Clone(rest[:end]))
	return buffer[:copy(buffer, rest[end:])], err
}

// lineFeeds turns CR and CRLF into LF, as Flume takes all three as line ends.
type lineFeeds struct {
	r       io.Reader
	afterCR bool
}

func (l *lineFeeds) Read(data []byte) (int, error) {
	n, err := l.r.Read(data)
	if !l.afterCR && bytes.IndexByte(data[:n], '\r') < 0 {
		return n, err
	}
	kept := 0
	for _, c := range data[:n] {
		skip := c == '\n' && l.afterCR
		if l.afterCR = c == '\r'; l.afterCR {
			c = '\n'
		}
		if !skip {
			data[kept] = c
			kept++
		}
	}
	return kept, err
}
