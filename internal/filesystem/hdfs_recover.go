package filesystem

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"time"
)

// Before Hadoop 3, asking for lease recovery again cancels the one in progress,
// so the waits must grow past the time that it takes with a DataNode down.
const (
	firstRecoveryWait = 100 * time.Millisecond
	maxRecoveryWait   = time.Minute
)

func (h *hdfsFS) Seal(ctx context.Context, name string) (int64, error) {
	size, err := h.seal(ctx, name)
	return size, h.describe("seal", name, err)
}

func (h *hdfsFS) seal(ctx context.Context, name string) (size int64, err error) {
	for wait := firstRecoveryWait; ; wait = min(wait+wait/2, maxRecoveryWait) {
		var closed bool
		err := h.call(func(c *client) (err error) {
			if closed, err = c.RecoverLease(name); err != nil || !closed {
				return err
			}
			status, err := c.status(name)
			if err != nil {
				return err
			}
			size = int64(status.GetLength())
			// The writer may have given up a replica, and never got to Close.
			if want := h.replication(c); int(status.GetBlockReplication()) < want {
				return c.SetReplication(name, uint16(want))
			}
			return nil
		})
		switch class := exception(err); {
		case class == "AlreadyBeingCreatedException", class == "RecoveryInProgressException", errors.Is(err, fs.ErrExist):
			// The last block is still waiting for the DataNodes' reports.
		case err != nil || closed:
			return size, err
		}
		select {
		case <-ctx.Done():
			return 0, fmt.Errorf("lease recovery has not finished: %w", ctx.Err())
		case <-time.After(wait):
		}
	}
}

func (h *hdfsFS) Truncate(ctx context.Context, name string, size int64) error {
	return h.describe("truncate", name, h.truncate(ctx, name, size))
}

func (h *hdfsFS) truncate(ctx context.Context, name string, size int64) error {
	// This also waits for an earlier truncation that was interrupted.
	length, err := h.seal(ctx, name)
	if err != nil || length == size {
		return err
	}
	if err := checkShrinks(length, size); err != nil {
		return err
	}
	err = h.call(func(c *client) error {
		_, err := c.Truncate(name, size)
		return err
	})
	if exception(err) == "RpcNoSuchMethodException" {
		err = h.replaceWithPrefix(ctx, name, size)
	}
	if err != nil {
		return err
	}
	// A cut inside a block goes on in the background, as a recovery of that block.
	if length, err = h.seal(ctx, name); err == nil && length != size {
		err = fmt.Errorf("the file has %d bytes after being cut to %d", length, size)
	}
	return err
}

// replaceWithPrefix truncates by copying, for servers that cannot do it.
func (h *hdfsFS) replaceWithPrefix(ctx context.Context, name string, size int64) error {
	info, err := h.Stat(name)
	if err != nil {
		return err
	}
	// Jobs skip hidden files, and the next attempt finds what a crash left.
	temp := path.Join(path.Dir(name), fmt.Sprintf(".truncate-%d", info.ID))
	if err := h.Remove(temp); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	w, err := h.Create(temp)
	if err != nil {
		return err
	}
	defer w.Abort()
	return h.call(func(c *client) error {
		if err := h.copyPrefix(ctx, c, w, name, size); err != nil {
			return err
		}
		if err := w.Close(); err != nil {
			return err
		}
		return c.Rename(temp, name)
	})
}

func (h *hdfsFS) copyPrefix(ctx context.Context, c *client, w io.Writer, name string, size int64) error {
	r, err := c.Open(name)
	if err != nil {
		return err
	}
	defer func() { _ = r.Close() }() // only read from
	buf := make([]byte, packetSize)
	for size > 0 {
		if err := errors.Join(ctx.Err(), r.SetDeadline(h.deadline())); err != nil {
			return err
		}
		n, err := io.ReadFull(r, buf[:min(size, packetSize)])
		if err != nil {
			return err
		}
		if _, err := w.Write(buf[:n]); err != nil {
			return err
		}
		size -= int64(n)
	}
	return nil
}
