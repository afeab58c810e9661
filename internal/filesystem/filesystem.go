// Package filesystem puts the local disk and HDFS behind one small interface,
// whose calls say exactly what is durable.
package filesystem

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"strings"
	"time"

	"github.com/sluice-agent/sluice/internal/hadoop"
)

const (
	localRoot  = "file://"
	hdfsScheme = "hdfs://"
)

// An FS is a file system. It is safe for concurrent use. Paths are absolute and
// clean. An error names the full URL and the cause in one line, and wraps
// fs.ErrExist or fs.ErrNotExist where that is the cause.
type FS interface {
	// Create makes a file that does not exist yet, and any missing parents.
	Create(path string) (File, error)
	Stat(path string) (Info, error)
	// Seal ends the writing of a file whose writer has aborted or died, and
	// returns its true length. On HDFS it also shuts out a writer that is still
	// alive, and can take minutes when a DataNode is down.
	Seal(ctx context.Context, path string) (size int64, err error)
	// Truncate shortens a sealed file, and returns once that is durable. A
	// server older than Hadoop 2.7 cannot do that in place, so there a copy
	// replaces the file, atomically, and its ID changes.
	Truncate(ctx context.Context, path string, size int64) error
	// Rename never overwrites, and is durable on return. If from is missing the
	// error is fs.ErrNotExist, whether or not to exists. Where the file system
	// has no exclusive rename (HDFS, NFS), to is checked just beforehand.
	Rename(from, to string) error
	// Remove is durable on return.
	Remove(path string) error
	// SyncName makes it durable that path exists, or that it does not. Stat may
	// see the work of a Rename or Remove that failed or was interrupted.
	SyncName(path string) error
	// Close frees the connections. Files must be closed or aborted first.
	Close() error
}

// Info describes a file.
type Info struct {
	// ID is the inode number or the HDFS file id. It survives a rename.
	ID uint64
	// Size may be too small for an HDFS file that is neither closed nor sealed.
	Size int64
}

// A File is a new file being written, by one goroutine at a time. After any
// error, all that is left to do with it is Abort.
type File interface {
	io.Writer
	ID() uint64
	// Sync makes all written bytes and the file's name durable, and checks that
	// its path still names this file: if not, the error is fs.ErrNotExist.
	Sync() error
	// Close completes the file, first syncing it if it has unsynced bytes.
	Close() error
	// Abort frees the file's sockets, descriptors and goroutines. It never
	// discards synced bytes, and does nothing after Close or Abort.
	Abort()
}

// Options are the settings for HDFS. The local disk needs none.
type Options struct {
	Hadoop *hadoop.Config
	// User is who to act as; "" is HADOOP_USER_NAME, or else the process's user.
	User string
	// Timeout bounds each wait for a server; 0 or less is no limit.
	Timeout time.Duration
	Log     *slog.Logger
}

// Open returns the file system at a root that Resolve gave. It only checks the
// settings: connections are made, and made again, when they are needed.
func Open(root string, o Options) (FS, error) {
	if root == localRoot {
		return newLocal(), nil
	}
	authority, ok := strings.CutPrefix(root, hdfsScheme)
	if !ok {
		return nil, unsupported(root)
	}
	h, err := newHDFS(authority, o)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", root, err)
	}
	return h, nil
}

func unsupported(url string) error {
	return fmt.Errorf("%s is on a file system that is not supported; use hdfs://host:port/folder or file:///folder", url)
}

func checkShrinks(from, to int64) error {
	if to < 0 || to > from {
		return fmt.Errorf("the file has %d bytes, so it cannot be cut to %d", from, to)
	}
	return nil
}

func checkSameFile(want, found uint64) error {
	if found != want {
		return fmt.Errorf("%w: another file has taken its name", fs.ErrNotExist)
	}
	return nil
}
