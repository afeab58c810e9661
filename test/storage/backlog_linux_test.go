package storage

import (
	"bufio"
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sluice-agent/sluice/test/rig"
)

var backlogMB = flag.Int("backlog", 48, "megabytes of events in TestBigBacklog, which needs twice that on disk")

const wideLine = 200

// writeWideLines writes the lines numbered from from to to-1, which are faster
// to make and to check by the gigabyte than the rig's.
func writeWideLines(w io.Writer, from, to int) error {
	buffered := bufio.NewWriterSize(w, 1<<20)
	line := append(bytes.Repeat([]byte("."), wideLine-1), '\n')
	for n := from; n < to; n++ {
		for i, rest := 11, n; i >= 0; i, rest = i-1, rest/10 {
			line[i] = byte('0' + rest%10)
		}
		if _, err := buffered.Write(line); err != nil {
			return err
		}
	}
	return buffered.Flush()
}

func createWideLines(r *rig.Rig, name string, from, to int) {
	r.Write(name, "")
	f, err := os.Create(r.Path(name))
	rig.Must(r.T, err)
	rig.Must(r.T, errors.Join(writeWideLines(f, from, to), f.Close()))
}

// A comparer fails at the first write that is not what its reader has next.
type comparer struct{ *bufio.Reader }

func (c comparer) Write(want []byte) (int, error) {
	if got, err := c.Peek(len(want)); !bytes.Equal(got, want) {
		return 0, errors.Join(fmt.Errorf("the output differs in the megabyte after %.12q", want), err)
	}
	return c.Discard(len(want))
}

func wantWideLines(r *rig.Rig, dir string, from, to int) {
	r.T.Helper()
	var files []io.Reader
	for _, path := range glob(r, dir+"/*") {
		f, err := os.Open(path)
		rig.Must(r.T, err)
		defer func() { rig.Must(r.T, f.Close()) }()
		files = append(files, f)
	}
	c := comparer{bufio.NewReaderSize(io.MultiReader(files...), 1<<20)}
	rig.Must(r.T, writeWideLines(c, from, to))
	if extra, _ := c.Peek(12); len(extra) > 0 {
		r.T.Fatalf("the output goes on with %q", extra)
	}
}

func bytesIn(r *rig.Rig, dir string) (total int) {
	for _, path := range glob(r, dir+"/*") {
		if info, err := os.Stat(path); err == nil { // else it has just gone
			total += int(info.Size())
		}
	}
	return total
}

// procValue returns the number after label in one of a process's files.
func procValue(r *rig.Rig, p *rig.Process, file, label string) (value int) {
	data, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", p.PID(), file))
	rig.Must(r.T, err)
	_, rest, _ := strings.Cut(string(data), label)
	_, err = fmt.Sscan(rest, &value)
	rig.Must(r.T, err)
	return value
}

func dropFromPageCache(r *rig.Rig, paths []string) {
	for _, path := range paths {
		f, err := os.Open(path)
		rig.Must(r.T, err)
		rig.Must(r.T, errors.Join(unix.Fadvise(int(f.Fd()), 0, 0, unix.FADV_DONTNEED), f.Close()))
	}
}

// awaitFall waits until a folder has at most limit bytes, for as long as it shrinks.
func awaitFall(r *rig.Rig, dir string, limit int) {
	for size := bytesIn(r, dir); size > limit; size = bytesIn(r, dir) {
		r.Await(fmt.Sprintf("%s to shrink from %d bytes", dir, size), func() bool { return bytesIn(r, dir) < size })
	}
}

func TestBigBacklog(t *testing.T) {
	t.Parallel()
	size := *backlogMB << 20
	// A data file may pass maxFileSize by one transaction.
	fileSize := min(size/24, 32<<20)
	slack := 2*fileSize + 10<<20
	lines := size / wideLine
	r := rig.New(t)
	front := twoLogs + rig.FileChannel + fmt.Sprintf("\na1.channels.c1.capacity = %d\na1.channels.c1.maxFileSize = %d", lines, fileSize)
	r.Config(front)
	for i, log := range []string{"in/a.log", "in/b.log"} {
		createWideLines(r, log, i*lines/2, (i+1)*lines/2)
		p := r.Start("--once")
		for size := -1; p.Running(); size = bytesIn(r, "data") {
			r.Await("the backlog to grow", func() bool { return !p.Running() || bytesIn(r, "data") > size })
		}
		p.WantStatus(0)
		remove(r, log)
	}
	t.Logf("%d MB of events take %d MB in %d files", size>>20, bytesIn(r, "data")>>20, len(glob(r, "data/events-*")))

	dropFromPageCache(r, append(glob(r, "*/*.db"), rig.Binary()))
	began := time.Now()
	p := r.Start().AwaitStart().WantSaid(fmt.Sprintf("events=%d", lines))
	read, peak := procValue(r, p, "io", "rchar:"), procValue(r, p, "status", "VmHWM:")
	t.Logf("the start took %v, read %d kB and had a peak of %d MB", time.Since(began), read>>10, peak>>10)
	if read > 2<<20 || peak > 32<<10 {
		t.Error("the start depends on the backlog")
	}
	p.Stop()

	// The drain halts half way, at the events of b.log.
	r.Write("out/b", "")
	r.Config(front, sinkByLog)
	began = time.Now()
	p = r.Start()
	awaitFall(r, "data", size*52/100+slack)
	p.AwaitLog("cannot deliver events")
	t.Logf("with half delivered the data takes %d MB", bytesIn(r, "data")>>20)
	remove(r, "out/b")
	awaitFall(r, "data", slack)
	r.Await("all output", func() bool { return bytesIn(r, "out/*") >= lines*wideLine })
	peak = procValue(r, p, "status", "VmHWM:")
	p.Stop()
	t.Logf("the drain took %v with a peak of %d MB, and leaves %d MB", time.Since(began), peak>>10, bytesIn(r, "data")>>20)
	if peak > 64<<10 {
		t.Error("the drain took more than 64 MB")
	}
	wantWideLines(r, "out/*", 0, lines)
}
