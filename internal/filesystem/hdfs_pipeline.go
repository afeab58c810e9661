package filesystem

import (
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/colinmarc/hdfs/v2"
)

// The NameNode goes on choosing a dead DataNode for ten minutes, and the library
// cannot ask it not to. So a new file draws pipelines until one works, and asks
// for fewer replicas when the cluster seems too small to avoid the dead node.
const (
	// fullTries is how many pipelines must fail before a replica is given up.
	fullTries = 3
	// fewerTries is how many more must fail before each further one is. With one
	// of three nodes down, that many fail in a row for 1 file in 200,000.
	fewerTries = 30
	// fewerFor is how long new files then start with fewer replicas.
	fewerFor = 30 * time.Second

	// A frozen DataNode shows only as silence, so most tries are given little
	// time. The first, and every patientEvery-th, get a long and doubling wait,
	// for a cluster that is merely slow.
	quickWait    = 300 * time.Millisecond
	patientWait  = 2 * time.Second
	patientEvery = 16
)

// openPipeline starts the first block. The library connects on the first byte
// and keeps that byte in its buffer, so a failure leaves nothing stored.
func (f *hdfsFile) openPipeline(first byte) error {
	history, want := &f.fs.pipelines, f.fs.replication(f.client)
	giveUp := time.Now().Add(f.fs.retryLimit())
	try := 0
	if f.replicas < want {
		try = fullTries
	}
	var lowered error // why this file gave up a replica, if it did
	for {
		// An empty write only asks the NameNode for the block.
		if _, err := f.w.Write(nil); err != nil {
			return err
		}
		start := time.Now()
		f.setDeadline(start.Add(min(history.patience(try), f.fs.retryLimit())))
		_, failure := f.w.Write([]byte{first})
		if failure == nil {
			history.succeeded(time.Since(start), f.replicas, want, lowered)
			return nil
		}
		if !errors.Is(failure, hdfs.ErrWritePipelineFailed) {
			return failure
		}
		// Without its empty block, the file can be closed at once.
		if err := f.w.Abandon(); err != nil {
			return err
		}
		if time.Now().After(giveUp) {
			return fmt.Errorf("found no working set of DataNodes in %v: %w", f.fs.retryLimit(), failure)
		}
		if try++; try%fewerTries == fullTries && f.replicas > 1 {
			f.replicas, lowered = f.replicas-1, failure
			if err := f.client.SetReplication(f.name, uint16(f.replicas)); err != nil {
				return err
			}
		}
		if try > fewerTries {
			time.Sleep(quickWait / 10) // spare the NameNode when no DataNode can be reached
		}
		if err := f.reopen(); err != nil {
			return err
		}
	}
}

// reopen gets a new writer for the same, still empty, file.
func (f *hdfsFile) reopen() error {
	// The calls below go by name, and must not touch someone else's file.
	status, err := f.client.status(f.name)
	if err != nil {
		return err
	}
	if err := checkSameFile(f.id, status.GetFileId()); err != nil {
		return err
	}
	if _, err := f.client.RecoverLease(f.name); err != nil {
		return err
	}
	w, err := f.client.Append(f.name)
	if err == nil {
		f.w = w
	}
	return err
}

// pipelineHistory is what new files learn from earlier ones.
type pipelineHistory struct {
	log *slog.Logger

	mu sync.Mutex
	// setup follows the slowest of the recent times to connect a pipeline.
	setup time.Duration
	// fewer is the number of replicas to start with until fewerUntil, or 0 when
	// the cluster is healthy.
	fewer      int
	fewerUntil time.Time
}

// replicas returns how many replicas a new file should ask for.
func (p *pipelineHistory) replicas(want int) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.fewer > 0 && time.Now().Before(p.fewerUntil) {
		return p.fewer
	}
	return want
}

// patience returns how long to wait for a file's try-th pipeline, from 0.
func (p *pipelineHistory) patience(try int) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	wait := max(quickWait, 3*p.setup)
	if try%patientEvery == 0 {
		wait = max(wait, patientWait<<min(try/patientEvery, 5))
	}
	return wait
}

// succeeded notes a working pipeline. lowered is the failure that made its file
// give up a replica, or nil.
func (p *pipelineHistory) succeeded(took time.Duration, replicas, want int, lowered error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.setup = max(took, p.setup/2)
	switch {
	case lowered != nil:
		if p.fewer != replicas {
			p.log.Warn("a DataNode does not answer; new files have fewer replicas until they are closed",
				"replicas", replicas, "configured", want, "cause", lowered)
		}
		p.fewer, p.fewerUntil = replicas, time.Now().Add(fewerFor)
	case replicas == want && p.fewer > 0 && time.Now().After(p.fewerUntil):
		p.log.Info("new files have all their replicas again", "replicas", want)
		p.fewer = 0
	}
}
