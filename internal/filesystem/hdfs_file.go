package filesystem

import (
	"cmp"
	"errors"
	"io/fs"
	"time"

	"github.com/colinmarc/hdfs/v2"
)

// packetSize is the library's. Its buffer grows to the largest write that it is
// given, and stays for the life of the file.
const packetSize = 64 << 10

type hdfsFile struct {
	fs        *hdfsFS
	client    *client // nil once closed or aborted
	w         *hdfs.FileWriter
	name      string
	id        uint64
	replicas  int
	blockSize int64

	written, synced int64
	// recorded is the length last reported to the NameNode.
	recorded int64
	// streaming says that w has a socket and goroutines for a block.
	streaming bool
	err       error // the first failure
}

func (f *hdfsFile) ID() uint64 { return f.id }

// do runs one operation, unless an earlier one failed.
func (f *hdfsFile) do(op string, run func() error) error {
	if f.err != nil {
		return f.err
	}
	if f.client == nil {
		return f.fs.describe(op, f.name, fs.ErrClosed)
	}
	f.client.busy.Add(1)
	err := run()
	f.client.busy.Add(-1)
	// A deadline left to expire would stop the heartbeats of an idle file.
	f.setDeadline(time.Time{})
	f.fs.pool.report(f.client, err)
	f.err = f.fs.describe(op, f.name, err)
	return f.err
}

// setDeadline can fail only on a closed socket, which the next use reports.
func (f *hdfsFile) setDeadline(t time.Time) {
	_ = f.w.SetDeadline(t)
}

func (f *hdfsFile) Write(p []byte) (int, error) {
	start := f.written
	err := f.do("write", func() error { return f.write(p) })
	return int(f.written - start), err
}

func (f *hdfsFile) write(p []byte) error {
	if f.written == 0 && len(p) > 0 {
		if err := f.openPipeline(p[0]); err != nil {
			return err
		}
		f.streaming, f.written, p = true, 1, p[1:]
	}
	for len(p) > 0 {
		inBlock := f.written % f.blockSize
		room := min(f.blockSize-inBlock, packetSize-inBlock%packetSize)
		f.setDeadline(f.fs.deadline())
		n, err := f.w.Write(p[:min(int64(len(p)), room)])
		f.written, p = f.written+int64(n), p[n:]
		switch {
		case err != nil:
			f.streaming = false
		case f.written%f.blockSize == 0:
			// Ending a block does not sync it, and later syncs do not reach it.
			err = f.w.Sync()
		case int64(n) == room:
			err = f.w.Flush()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (f *hdfsFile) Sync() error {
	return f.do("sync", f.sync)
}

func (f *hdfsFile) sync() error {
	f.setDeadline(f.fs.deadline())
	sync := f.w.Sync
	if lastBlock := (f.written - 1) / f.blockSize * f.blockSize; f.written > 0 && f.recorded <= lastBlock {
		// The NameNode must learn once that this block is not empty. Otherwise,
		// if it restarts, lease recovery drops the block unless a DataNode has
		// already reported it.
		sync, f.recorded = f.w.Hsync, f.written
	}
	if err := sync(); err != nil {
		return err
	}
	f.synced = f.written
	// DataNodes go on accepting bytes for a file that was moved or deleted.
	status, err := f.client.status(f.name)
	if err != nil {
		return err
	}
	return checkSameFile(f.id, status.GetFileId())
}

func (f *hdfsFile) Close() error {
	defer f.Abort()
	return f.do("close", f.complete)
}

func (f *hdfsFile) complete() error {
	if f.synced < f.written {
		if err := f.sync(); err != nil {
			return err
		}
	}
	f.setDeadline(f.fs.deadline())
	f.streaming = false
	// The DataNodes' reports usually reach the NameNode within milliseconds.
	giveUp := time.Now().Add(f.fs.retryLimit())
	err := f.w.Close()
	for wait := time.Millisecond; errors.Is(err, hdfs.ErrReplicating) && time.Now().Before(giveUp); wait = min(2*wait, time.Second) {
		time.Sleep(wait)
		err = f.w.Close()
	}
	if want := f.fs.replication(f.client); err == nil && f.replicas < want {
		err = f.client.SetReplication(f.name, uint16(want))
	}
	return err
}

func (f *hdfsFile) Abort() {
	if f.client == nil {
		return
	}
	if f.streaming {
		// The library's Abandon would discard synced bytes. A Close that is past
		// its deadline tears the stream down and tells no server anything.
		f.setDeadline(time.Unix(1, 0))
		_ = f.w.Close()
	}
	f.fs.pool.release(f.client)
	f.client = nil
}

// retryLimit bounds a series of retries, which must end even without a timeout.
func (h *hdfsFS) retryLimit() time.Duration {
	return cmp.Or(h.timeout, time.Minute)
}
