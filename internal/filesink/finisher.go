package filesink

import (
	"context"
	"fmt"
	"log/slog"
	"sync"

	"github.com/sluice-agent/sluice/channel"
	"github.com/sluice-agent/sluice/component"
	"github.com/sluice-agent/sluice/internal/filesystem"
)

// A finisher gives files their final names, and then removes their notes, while
// the sink goes on. Failed files have a queue of their own, as one may take minutes.
type finisher struct {
	fs  filesystem.FS
	env *component.Env
	in  *channel.Taker

	ctx     context.Context
	cancel  context.CancelFunc
	workers sync.WaitGroup

	mu         sync.Mutex
	changed    sync.Cond
	completed  []job
	failed     []job
	unfinished int
}

// A job without a file is one whose note is only to be removed, or, in the
// queue of failed files, one to recover.
type job struct {
	*record
	out filesystem.File
}

func newFinisher(system filesystem.FS, env *component.Env, in *channel.Taker) *finisher {
	f := &finisher{fs: system, env: env, in: in}
	f.changed.L = &f.mu
	f.ctx, f.cancel = context.WithCancel(context.Background())
	f.workers.Go(func() { f.serve(&f.completed, f.closeAll) })
	f.workers.Go(func() { f.serve(&f.failed, f.recoverAll) })
	return f
}

// complete closes and renames a file whose whole content is committed.
func (f *finisher) complete(r record, out filesystem.File) { f.add(&f.completed, job{&r, out}) }

// forget removes the note of a file that was never made.
func (f *finisher) forget(r record) { f.add(&f.completed, job{record: &r}) }

// recover cuts a file that nobody writes any more back to its last commit, and renames it.
func (f *finisher) recover(r record) { f.add(&f.failed, job{record: &r}) }

func (f *finisher) add(queue *[]job, j job) {
	f.mu.Lock()
	defer f.mu.Unlock()
	*queue = append(*queue, j)
	f.unfinished++
	f.changed.Broadcast()
}

// await waits until ready holds or ctx ends. ready is called with f.mu held.
func (f *finisher) await(ctx context.Context, ready func() bool) bool {
	defer context.AfterFunc(ctx, func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.changed.Broadcast()
	})()
	f.mu.Lock()
	defer f.mu.Unlock()
	for !ready() {
		if ctx.Err() != nil {
			return false
		}
		f.changed.Wait()
	}
	return true
}

func (f *finisher) serve(queue *[]job, handle func([]job)) {
	for f.await(f.ctx, func() bool { return len(*queue) > 0 }) && f.ctx.Err() == nil {
		handle(f.takeAll(queue))
	}
}

func (f *finisher) takeAll(queue *[]job) []job {
	f.mu.Lock()
	defer f.mu.Unlock()
	jobs := *queue
	*queue = nil
	return jobs
}

func (f *finisher) closeAll(jobs []job) {
	finished, failed, _ := f.try(jobs, func(j job) error {
		if j.out == nil {
			return nil
		}
		err := j.out.Close()
		if err == nil {
			err = f.publish(j.record)
		}
		if err != nil {
			j.out.Abort()
			f.env.Warn("cannot close a file, so it will be recovered", slog.Any("error", err))
		}
		return err
	})
	f.mu.Lock()
	f.failed = append(f.failed, failed...)
	f.changed.Broadcast()
	f.mu.Unlock()
	f.removeNotes(finished)
}

func (f *finisher) recoverAll(jobs []job) {
	// The error was logged, and close reports the files that are left.
	_ = f.env.Retry(f.ctx, "recover files", func() (err error) {
		var finished []job
		finished, jobs, err = f.try(append(jobs, f.takeAll(&f.failed)...), func(j job) error { return f.recoverFile(j.record) })
		f.removeNotes(finished)
		return err
	})
}

// try sorts jobs by the outcome of do, and returns one of its errors.
func (f *finisher) try(jobs []job, do func(job) error) (finished, failed []job, err error) {
	var mu sync.Mutex
	inParallel(jobs, func(j job) {
		jobErr := do(j)
		mu.Lock()
		defer mu.Unlock()
		if jobErr != nil {
			failed, err = append(failed, j), jobErr
		} else {
			finished = append(finished, j)
		}
	})
	return finished, failed, err
}

func (f *finisher) removeNotes(jobs []job) {
	notes := make(map[string]*channel.Note, len(jobs))
	for _, j := range jobs {
		notes[j.key] = nil
	}
	if err := f.in.SaveNotes(notes); err != nil {
		f.env.Log.Warn("cannot record that files are finished; the next start will look at them again", "error", err)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.unfinished -= len(jobs)
	f.changed.Broadcast()
}

// awaitFewer waits until fewer than limit files are unfinished.
func (f *finisher) awaitFewer(ctx context.Context, limit int) {
	f.await(ctx, func() bool { return f.unfinished < limit })
}

// close waits until all files are finished or ctx ends.
func (f *finisher) close(ctx context.Context) error {
	f.await(ctx, func() bool { return f.unfinished == 0 })
	f.cancel()
	f.workers.Wait()
	if f.unfinished > 0 {
		return fmt.Errorf("%d files may still have their in-use names; the next start will finish them", f.unfinished)
	}
	return nil
}
