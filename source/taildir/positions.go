package taildir

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sluice-agent/sluice/channel"
	"github.com/sluice-agent/sluice/component"
	"github.com/sluice-agent/sluice/internal/disk"
	"github.com/sluice-agent/sluice/source"
)

const (
	// publishedID is the stream whose cursor lists the contents that the
	// position file may have if only the agent has touched it.
	publishedID = "published"
	lockSuffix  = ".lock"
)

// A position is an entry of Flume's position file.
type position struct {
	Inode    int64  `json:"inode"`
	Position int64  `json:"pos"`
	File     string `json:"file"`
}

// A positionFile follows the channels' cursors, for going back to Flume and for
// operators who edit it. Each content is recorded in the channels before it is
// written, so at start any other content is an operator's wish.
type positionFile struct {
	path  string
	owner string
	env   *component.Env
	out   source.Output
	lock  io.Closer

	// recorded counts the changes to accepted, which holds digests of contents.
	recorded int64
	accepted []byte
	// stale are the cursors that begin removes.
	stale []channel.Cursor
	// listed holds the file's entries by stream, so that only changed cursors are
	// decoded again, and current says that the file was written from them.
	listed  map[string]*listing
	current bool

	mu sync.Mutex
	// awaited holds each stream's latest cursor until that is listed. While it is
	// empty the channels need not be asked.
	awaited map[string]channel.Cursor
}

type listing struct {
	position
	data []byte
}

func (l *listing) is(c channel.Cursor) bool {
	return l != nil && l.Position == c.Position && bytes.Equal(l.data, c.Data)
}

// A startingPoint is either cursors or the position file's entries.
type startingPoint struct {
	cursors  []channel.Cursor
	imported map[place]int64
	// blank says that there is no trace of any earlier reading.
	blank bool
}

func openPositionFile(ctx context.Context, path string, env *component.Env, out source.Output) (*positionFile, startingPoint, error) {
	lock, err := disk.Lock(path + lockSuffix)
	if errors.Is(err, disk.ErrLocked) {
		err = fmt.Errorf("%w: stop that agent, or give this source its own positionFile", err)
	}
	if err != nil {
		return nil, startingPoint{}, err
	}
	p := &positionFile{path: path, owner: "taildir " + path, env: env, out: out, lock: lock, awaited: map[string]channel.Cursor{}}
	start, err := p.resume(ctx)
	if err != nil {
		return nil, start, errors.Join(err, lock.Close())
	}
	return p, start, nil
}

func (p *positionFile) resume(ctx context.Context) (startingPoint, error) {
	content, digest, err := p.read()
	if err != nil {
		return startingPoint{}, err
	}
	cursors, err := p.out.Resume(ctx, p.owner)
	if err != nil {
		return startingPoint{}, err
	}
	p.accepted = digest
	// Counting from the clock keeps this run's marks ahead of any channel's.
	p.recorded = time.Now().UnixNano()
	if i := slices.IndexFunc(cursors, func(c channel.Cursor) bool { return c.ID == publishedID }); i >= 0 {
		p.recorded = max(p.recorded, cursors[i].Position+2)
		if bytes.Contains(cursors[i].Data, digest) {
			return startingPoint{cursors: slices.Delete(cursors, i, i+1)}, nil
		}
		p.env.Log.Warn("the position file was changed or removed while the agent was stopped, so reading starts from what it says now", "file", p.path)
		cursors = slices.Delete(cursors, i, i+1)
	}
	for _, c := range cursors {
		p.stale = append(p.stale, channel.Cursor{Stream: c.Stream, Forget: true})
	}
	entries, err := parsePositions(content)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		p.env.Log.Warn("the position file is cut short, so files without an entry are read from their start", "file", p.path)
	} else if err != nil {
		return startingPoint{}, fmt.Errorf("%s is not a position file (%w): mend it, or remove it to read all files from their start", p.path, err)
	}
	start := startingPoint{imported: map[place]int64{}, blank: err == nil && len(entries) == 0}
	for _, entry := range entries {
		start.imported[place{entry.File, uint64(entry.Inode)}] = entry.Position
	}
	return start, nil
}

// read returns the file's content and a digest that tells missing from empty. It
// syncs the folder, so that a power cut cannot bring back an earlier content.
func (p *positionFile) read() (content, digest []byte, err error) {
	content, err = os.ReadFile(p.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, make([]byte, sha256.Size), nil
	}
	sum := sha256.Sum256(content)
	return content, sum[:], errors.Join(err, disk.SyncDir(filepath.Dir(p.path)))
}

// parsePositions returns the entries before any error too.
func parsePositions(content []byte) ([]position, error) {
	decoder := json.NewDecoder(transform.NewReader(bytes.NewReader(content), unicode.BOMOverride(transform.Nop)))
	if token, err := decoder.Token(); errors.Is(err, io.EOF) {
		return nil, nil
	} else if err != nil || token != json.Delim('[') {
		return nil, errors.New("it does not start with [")
	}
	var entries []position
	for decoder.More() {
		entry := position{Position: -1}
		if err := decoder.Decode(&entry); errors.Is(err, io.EOF) {
			return entries, io.ErrUnexpectedEOF
		} else if err != nil {
			return entries, fmt.Errorf("entry %d: %w", len(entries)+1, err)
		}
		if entry.Inode == 0 || entry.Position < 0 || entry.File == "" {
			return entries, fmt.Errorf("entry %d needs an inode, a pos and a file", len(entries)+1)
		}
		entries = append(entries, entry)
	}
	_, err := decoder.Token() // the closing bracket
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return entries, err
}

// owns reports whether path is one of the agent's own, and so not to be tailed.
func (p *positionFile) owns(path string) bool {
	suffix, ok := strings.CutPrefix(path, p.path)
	return ok && (suffix == "" || suffix == lockSuffix || suffix == disk.TempSuffix)
}

// begin stores the run's first marks, with the content that it started from.
func (p *positionFile) begin(marks []channel.Cursor) {
	p.out.Mark(slices.Concat(p.stale, marks, []channel.Cursor{p.record()})...)
	p.stale = nil
}

func (p *positionFile) record() channel.Cursor {
	p.recorded++
	return channel.Cursor{Stream: channel.Stream{Owner: p.owner, ID: publishedID}, Position: p.recorded, Data: p.accepted}
}

func (p *positionFile) keepCurrent(ctx context.Context, interval time.Duration) {
	for {
		if err := p.publish(ctx); err != nil && ctx.Err() == nil {
			p.env.Warn("cannot write the position file; positions are safe in the channels", slog.Any("error", err))
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(interval):
		}
	}
}

func (p *positionFile) publish(ctx context.Context) error {
	// Without this, the first marks might not be among the safe cursors yet.
	if err := p.out.Sync(ctx); err != nil {
		return err
	}
	if !p.current || p.awaits() {
		p.list(p.out.Safe(p.owner))
	}
	if _, err := os.Stat(p.path); err == nil && p.current {
		return nil
	}
	content, err := p.render()
	if err != nil {
		return err
	}
	_, old, err := p.read()
	if err != nil {
		return err
	}
	digest := sha256.Sum256(content)
	if !bytes.Equal(old, digest[:]) {
		if err := p.accept(ctx, slices.Concat(old, digest[:])); err != nil {
			return err
		}
		if err := disk.WriteFile(p.path, bytes.NewReader(content)); err != nil {
			return err
		}
	}
	// From now on the old content, too, would be an operator's doing.
	err = p.accept(ctx, digest[:])
	p.current = err == nil
	return err
}

func (p *positionFile) accept(ctx context.Context, digests []byte) error {
	if !bytes.Equal(p.accepted, digests) {
		p.accepted = digests
		p.out.Mark(p.record())
	}
	return p.out.Sync(ctx)
}

// await notes a cursor that is on its way to the channels.
func (p *positionFile) await(c channel.Cursor) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.awaited[c.ID] = c
}

// awaits reports whether any such cursor is not listed yet.
func (p *positionFile) awaits() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.awaited) > 0
}

// list brings the entries in line with cursors.
func (p *positionFile) list(cursors []channel.Cursor) {
	listed := make(map[string]*listing, len(cursors))
	for _, c := range cursors {
		if c.ID == publishedID {
			continue
		}
		l := p.listed[c.ID]
		if !l.is(c) {
			f, _ := decodeStored(c.Data) // a damaged one has no inode, and is left out
			l, p.current = &listing{position{int64(f.Number), c.Position, f.Path}, c.Data}, false
		}
		listed[c.ID] = l
	}
	p.listed, p.current = listed, p.current && len(listed) == len(p.listed)

	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.awaited, func(id string, c channel.Cursor) bool {
		if c.Forget {
			return listed[id] == nil
		}
		return listed[id].is(c)
	})
}

func (p *positionFile) render() ([]byte, error) {
	entries := []position{}
	for _, id := range slices.Sorted(maps.Keys(p.listed)) {
		if entry := p.listed[id].position; entry.Inode != 0 {
			entries = append(entries, entry)
		}
	}
	return json.Marshal(entries)
}

func (p *positionFile) close(ctx context.Context) error {
	p.current = false // an edit counts only while the agent is stopped
	if err := p.publish(ctx); err != nil {
		p.env.Log.Warn("cannot write the position file; positions are safe in the channels", "error", err)
	}
	return p.lock.Close()
}
