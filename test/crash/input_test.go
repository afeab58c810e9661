package crash

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"sync/atomic"
	"time"

	"github.com/sluice-agent/sluice/test/rig"
)

// tailLogs is source r1. Rotated, log a no longer matches its pattern; b and c do.
const tailLogs = `
a1.sources = r1
a1.sources.r1.type = TAILDIR
a1.sources.r1.channels = c1
a1.sources.r1.positionFile = positions/taildir.json
a1.sources.r1.writePosInterval = 50
a1.sources.r1.filegroups = a b c
a1.sources.r1.filegroups.a = in/a\\.log
a1.sources.r1.filegroups.b = in/b\\.log.*
a1.sources.r1.filegroups.c = in/c\\.log.*
a1.sources.r1.headers.a.log = a
a1.sources.r1.headers.b.log = b
a1.sources.r1.headers.c.log = c`

// An application writes numbered lines to the logs of tailLogs, and rotates them.
type application struct {
	rig  *rig.Rig
	rand *rand.Rand
	logs []*logFile
	// written has the number of lines in each input file. It may not be read while run runs.
	written      map[string]int
	lines, bytes atomic.Int64
}

type logFile struct {
	name      string
	rotations int
	file      *os.File
	// rest is the second half of a line whose first half is written.
	rest string
}

// newApplication starts each log with a line.
func newApplication(r *rig.Rig) *application {
	a := &application{rig: r, rand: newRand(r.T), written: map[string]int{}}
	rig.Must(r.T, os.MkdirAll(r.Path("in"), 0o755))
	for _, name := range []string{"a", "b", "c"} {
		l := &logFile{name: name}
		rig.Must(r.T, a.open(l))
		r.T.Cleanup(func() { rig.Must(r.T, l.file.Close()) })
		rig.Must(r.T, a.write(l, a.next(l, 1)))
		a.logs = append(a.logs, l)
	}
	return a
}

func (a *application) open(l *logFile) (err error) {
	l.file, err = os.OpenFile(a.rig.Path("in/"+l.name+".log"), os.O_WRONLY|os.O_CREATE|os.O_EXCL|os.O_APPEND, 0o644)
	return err
}

// next returns the rest of any half-written line, and n more lines.
func (a *application) next(l *logFile, n int) string {
	file, text := fmt.Sprint(l.name, l.rotations), []byte(l.rest)
	for range n {
		text = append(append(text, line(file, a.written[file])...), '\n')
		a.written[file]++
	}
	a.lines.Add(int64(n))
	l.rest = ""
	return string(text)
}

func (a *application) write(l *logFile, text string) error {
	n, err := l.file.WriteString(text)
	a.bytes.Add(int64(n))
	return err
}

// rotate renames a log. Like a real application, it ends its line and writes a
// few more before it moves on to the new file.
func (a *application) rotate(l *logFile) error {
	old := l.file
	if err := os.Rename(old.Name(), fmt.Sprint(old.Name(), ".", l.rotations)); err != nil {
		return err
	}
	if err := a.write(l, a.next(l, a.rand.IntN(4))); err != nil {
		return err
	}
	l.rotations++
	return errors.Join(a.open(l), old.Close())
}

// run writes a burst of 20 lines, on average, after each pause, and rotates a
// log every 40 bursts. It goes on until stop is called.
func (a *application) run(pause time.Duration) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		var err error
		for ; ctx.Err() == nil && err == nil; time.Sleep(pause) {
			err = a.burst(a.logs[a.rand.IntN(len(a.logs))])
		}
		for _, l := range a.logs {
			err = errors.Join(err, a.write(l, a.next(l, 0)))
		}
		if err != nil {
			a.rig.T.Error(err)
		}
	}()
	stop = func() {
		cancel()
		<-done
	}
	a.rig.T.Cleanup(stop)
	return stop
}

func (a *application) burst(l *logFile) error {
	text := a.next(l, 1+a.rand.IntN(39))
	if a.rand.IntN(3) == 0 {
		cut := len(text) - 1 - a.rand.IntN(12)
		text, l.rest = text[:cut], text[cut:]
	}
	if err := a.write(l, text); err != nil || a.rand.IntN(40) > 0 {
		return err
	}
	return a.rotate(l)
}

// positionsTotal returns how many bytes of the logs the position file has as read.
func positionsTotal(r *rig.Rig) (bytes int64) {
	r.T.Helper()
	content, err := os.ReadFile(r.Path("positions/taildir.json"))
	if errors.Is(err, fs.ErrNotExist) {
		return 0
	}
	var entries []struct{ Pos int64 }
	rig.Must(r.T, errors.Join(err, json.Unmarshal(content, &entries)))
	for _, e := range entries {
		bytes += e.Pos
	}
	return bytes
}
