package taildir

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/sluice-agent/sluice/channel"
	"github.com/sluice-agent/sluice/component"
	"github.com/sluice-agent/sluice/event"
	"github.com/sluice-agent/sluice/source"
)

const (
	// A block shrinks while the channels are slow to take it, so that one busy
	// file cannot keep the others waiting.
	minBlock   = 4 << 10
	firstBlock = 64 << 10
	maxBlock   = 1 << 20
	slowPut    = 200 * time.Millisecond

	// gatherTime is the least time from one look at idle files to the next, so
	// that a busy writer's lines share a transaction.
	gatherTime = 2 * time.Millisecond
	retryTime  = time.Second
	// lastCallTime is how long a stop waits for files that no later run could find.
	lastCallTime = 2 * time.Second
)

type tailer struct {
	*settings
	env       *component.Env
	out       source.Output
	positions *positionFile
	hints     *hints

	// files are in the order they were found.
	files    []*file
	byInode  map[inode]*file
	byPath   map[string]*file
	families map[string]*family
	lastID   int64

	// imported are offsets from the position file that wait for their files.
	imported map[place]int64
	// restored are the files of an earlier run by folder, until all folders were seen.
	restored map[place]*file
	// skipping is set during the first scan of a first start with skipToEnd.
	skipping bool

	held, maxHeld int
	blockSize     int

	scans    int
	lastScan time.Time
	scanCost time.Duration
	rescan   bool
	// problems are the paths that the last scan could not use, and why.
	problems map[string]error

	// unsaved are files whose cursors are to be marked. That of putting has to
	// wait: a mark must not overtake events.
	unsaved []*file
	putting *file
	// undeclared says that a new file's mark may not be stored everywhere yet.
	undeclared bool
}

func (c *settings) open(ctx context.Context, env *component.Env, out source.Output) (source.Source, error) {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		return nil, err
	}
	t := &tailer{
		settings: c, env: env, out: out,
		byInode: map[inode]*file{}, families: map[string]*family{},
		maxHeld: int(min(limit.Cur/4, 1<<14)), blockSize: firstBlock,
	}
	positions, start, err := openPositionFile(ctx, c.positionFile, env, out)
	if err != nil {
		return nil, err
	}
	t.positions, t.imported = positions, start.imported
	t.hints = newHints(env)
	t.restore(start.cursors)
	t.skipping = c.skipToEnd && start.blank
	t.scan(time.Now())
	// The starting points are stored with the mark that says where they came
	// from, so a crash keeps both or neither.
	positions.begin(t.takeMarks())
	if t.skipping { // or a crash would make the next start skip more
		t.skipping = false
		if err := out.Sync(ctx); err != nil {
			return nil, errors.Join(err, t.Close(ctx))
		}
	}
	return t, nil
}

// restore brings back the files of an earlier run.
func (t *tailer) restore(cursors []channel.Cursor) {
	now := time.Now()
	t.restored = make(map[place]*file, len(cursors))
	slices.SortFunc(cursors, func(a, b channel.Cursor) int { return cmp.Compare(a.ID, b.ID) })
	for _, c := range cursors {
		f := &file{id: c.ID, position: c.Position, found: now, changed: now, latecomer: true}
		var err error
		f.stored, err = decodeStored(c.Data)
		number, _ := strconv.ParseInt(c.ID, 16, 64) // only to keep new ids above it
		t.lastID = max(t.lastID, number)
		if f.group = t.groupOf(f.Name); err != nil || f.group == nil {
			f.forgotten = true
			t.save(f)
			continue
		}
		f.vetted, f.size, f.unread = f.Seen > 0, max(f.Seen, f.Length), f.Packed != 0
		t.join(f, f.Family, f.Since)
		f.family.since = max(f.family.since, f.Since)
		// With nothing read, a copy and truncation would leave no trace in the file.
		f.family.rotates = f.family.rotates || f.Rotates || f.Seen == 0
		// After a crash, channels may disagree on which file has an inode.
		if rival := t.byInode[f.inode]; rival != nil && f.vetted {
			t.detach(rival, now)
		} else if rival != nil || f.inode == (inode{}) {
			f.inode, f.lost = inode{}, now
			continue
		}
		t.byInode[f.inode], t.restored[place{filepath.Dir(f.Path), f.Number}] = f, f
	}
}

func (t *tailer) Run(ctx context.Context) error {
	var publisher sync.WaitGroup
	defer publisher.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	publisher.Go(func() { t.positions.keepCurrent(ctx, t.publishInterval) })

	for ctx.Err() == nil {
		began := time.Now()
		t.attend(began)
		busy, due := t.readTurns(ctx)
		if busy {
			continue
		}
		if t.env.Once && due.IsZero() && !t.rescan {
			return t.finishOnce()
		}
		t.wait(ctx, nil, due)
		time.Sleep(gatherTime - time.Since(began))
	}
	t.lastCall(context.WithoutCancel(ctx))
	return nil
}

// lastCall reads on in the files that only their descriptors still lead to.
func (t *tailer) lastCall(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, lastCallTime)
	defer cancel()
	t.scan(time.Now())
	for _, f := range slices.Clone(t.files) {
		for more := f.scan != t.scans; more && f.fd != nil && f.remaining() > 0 && ctx.Err() == nil; more = f.unread {
			if f.deleted {
				f.changed = time.Time{} // no waiting for the rest of a line or entry
			}
			t.attend(time.Now())
			t.takeTurn(ctx, f, time.Now())
		}
	}
}

func (t *tailer) takeTurn(ctx context.Context, f *file, now time.Time) {
	if b := t.read(f, now); b != nil {
		t.put(ctx, f, b)
		b.Slab.Release()
	}
}

// readTurns gives each file that has something to read one turn. It reports
// whether there is more to read now and, if not, when there may be.
func (t *tailer) readTurns(ctx context.Context) (busy bool, due time.Time) {
	t.files = slices.DeleteFunc(t.files, func(f *file) bool { return f.forgotten })
	now := time.Now()
	behind := map[*family]bool{}
	for i := 0; i < len(t.files) && ctx.Err() == nil; i++ {
		f := t.files[i]
		if f.forgotten || !f.lost.IsZero() || behind[f.family] {
			continue
		}
		if f.unread || !f.due.IsZero() && !now.Before(f.due) {
			t.takeTurn(ctx, f, now)
			now = time.Now()
			t.attend(now)
		}
		if f.forgotten || f.unread && f.position < f.owed {
			behind[f.family], busy = true, true
		}
	}
	for _, f := range t.files {
		if f.forgotten || !f.lost.IsZero() {
			continue
		}
		busy = busy || f.unread
		if !f.due.IsZero() && (due.IsZero() || f.due.Before(due)) {
			due = f.due
		}
	}
	return busy, due
}

// put hands a block to the channels. While they are full, the folders are still
// watched, so that files which come and go meanwhile are held open.
func (t *tailer) put(ctx context.Context, f *file, b *event.Batch) {
	next := b.Positions[b.Len()-1]
	cursor := t.cursor(f, next)
	declare := t.undeclared
	t.putting, t.undeclared = f, false
	done := make(chan struct{})
	var err error
	go func() {
		defer close(done)
		if declare {
			err = t.out.Sync(ctx)
		}
		if err == nil {
			err = t.out.PutAt(ctx, b, cursor)
		}
	}()
	began := time.Now()
	for !t.wait(context.WithoutCancel(ctx), done, time.Time{}) {
		t.attend(time.Now())
	}
	t.putting = nil
	if err != nil { // the agent is stopping
		return
	}
	size := int(next - f.position)
	f.position = next
	if took := time.Since(began); took > slowPut {
		t.blockSize = max(t.blockSize/int(1+took/slowPut), minBlock)
	} else if took < slowPut/4 && size > t.blockSize/4 {
		t.blockSize = min(t.blockSize*2, maxBlock)
	}
}

// wait returns at a hint, when a scan is due, at due unless that is zero, or,
// with true, when done is closed.
func (t *tailer) wait(ctx context.Context, done <-chan struct{}, due time.Time) bool {
	if next := t.nextScan(); due.IsZero() || next.Before(due) {
		due = next
	}
	timer := time.NewTimer(time.Until(due))
	defer timer.Stop()
	select {
	case <-done:
		return true
	case <-t.hints.wake:
	case <-timer.C:
	case <-ctx.Done():
	}
	return false
}

// attend does all that is due apart from reading.
func (t *tailer) attend(now time.Time) {
	written, moved := t.hints.take()
	t.rescan = t.rescan || moved
	for path := range written {
		if f := t.byPath[path]; f != nil {
			f.unread = true
		}
	}
	if !now.Before(t.nextScan()) {
		t.scan(now)
	}
	if marks := t.takeMarks(); len(marks) > 0 {
		t.out.Mark(marks...)
	}
}

func (t *tailer) save(f *file) {
	if !f.unsaved {
		f.unsaved = true
		t.unsaved = append(t.unsaved, f)
	}
}

func (t *tailer) takeMarks() []channel.Cursor {
	var marks []channel.Cursor
	t.unsaved = slices.DeleteFunc(t.unsaved, func(f *file) bool {
		if f == t.putting {
			return false
		}
		f.unsaved = false
		marks = append(marks, t.cursor(f, f.position))
		return true
	})
	return marks
}

// cursor returns f's cursor, which the caller must hand to the channels.
func (t *tailer) cursor(f *file, position int64) channel.Cursor {
	c := channel.Cursor{Stream: channel.Stream{Owner: t.positions.owner, ID: f.id}, Forget: f.forgotten}
	if !f.forgotten {
		c.Position, c.Data = position, f.encode()
	}
	t.positions.await(c)
	return c
}

// finishOnce reports what a single pass leaves behind.
func (t *tailer) finishOnce() error {
	var err error
	for _, problem := range t.problems {
		if !errors.Is(problem, errNoFolder) {
			err = errors.Join(err, problem)
		}
	}
	for _, f := range t.files {
		switch {
		case f.forgotten:
		case !f.lost.IsZero():
			t.forget(f)
		case f.failure != nil:
			err = errors.Join(err, fmt.Errorf("%s: %w", f.Path, f.failure))
		case f.vetted && f.position < f.stopAt:
			t.env.Count("unfinished last lines waiting", 1)
			t.env.Log.Warn("the last line is unfinished, so it waits for the next run", "file", f.Path, "bytes", f.stopAt-f.position)
		}
	}
	if len(t.byInode) == 0 {
		t.env.Log.Warn("no file matches the file groups")
	}
	return err
}

func (t *tailer) Close(ctx context.Context) error {
	var err error
	for _, f := range t.files {
		if f.deleted && f.remaining() > 0 {
			t.reportUnread(f)
			err = errors.New("deleted files were not read to their end")
		}
		t.close(f)
	}
	t.out.Mark(t.takeMarks()...)
	return errors.Join(err, t.hints.close(), t.positions.close(ctx))
}

func (t *tailer) reportUnread(f *file) {
	t.env.Count("bytes gone before they were read", int(f.remaining()))
	t.env.Warn("a file was deleted or truncated before all of it was read, and the rest is lost",
		slog.String("file", f.Path), slog.Int64("bytes", f.remaining()))
}
