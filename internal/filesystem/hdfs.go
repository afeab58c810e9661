package filesystem

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"path"
	"strings"
	"time"

	"github.com/colinmarc/hdfs/v2"
	"github.com/colinmarc/hdfs/v2/hadoopconf"

	"github.com/sluice-agent/sluice/internal/hadoop"
)

// dataNodeDialTimeout is short, because another pipeline can be tried instead.
const dataNodeDialTimeout = 3 * time.Second

type hdfsFS struct {
	root      string
	settings  hadoop.FileSettings
	timeout   time.Duration
	pool      pool
	pipelines pipelineHistory
}

func newHDFS(authority string, o Options) (*hdfsFS, error) {
	if strings.EqualFold(o.Hadoop.Get("hadoop.security.authentication"), "kerberos") {
		return nil, errors.New("hadoop.security.authentication is kerberos, which is not supported")
	}
	conf := hadoopconf.HadoopConf{}
	for _, key := range []string{"dfs.client.use.datanode.hostname", "dfs.data.transfer.protection", "dfs.encrypt.data.transfer"} {
		conf[key] = strings.ToLower(o.Hadoop.Get(key))
	}
	options := hdfs.ClientOptionsFromConf(conf)
	var err error
	if options.Addresses, err = o.Hadoop.NameNodes(authority); err != nil {
		return nil, err
	}
	if options.User, err = hadoop.User(o.User); err != nil {
		return nil, err
	}
	h := &hdfsFS{root: hdfsScheme + authority, timeout: max(o.Timeout, 0)}
	if h.settings, err = o.Hadoop.FileSettings(); err != nil {
		return nil, err
	}
	options.NamenodeDialFunc = (&net.Dialer{Timeout: h.timeout}).DialContext
	options.NamenodeReadTimeout, options.NamenodeWriteTimeout = h.timeout, h.timeout
	options.DatanodeDialFunc = h.dialDataNode
	h.pool.options = options
	h.pipelines.log = cmp.Or(o.Log, slog.Default()).With("filesystem", h.root)
	return h, nil
}

func (h *hdfsFS) dialDataNode(ctx context.Context, network, addr string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: dataNodeDialTimeout}).DialContext(ctx, network, addr)
	if err != nil {
		return nil, err
	}
	// This covers the SASL handshake. The library sets its own deadline after that.
	if err := conn.SetDeadline(time.Now().Add(dataNodeDialTimeout)); err != nil {
		return nil, cmp.Or(err, conn.Close())
	}
	return conn, nil
}

// deadline is when a wait that starts now must end, or zero for never.
func (h *hdfsFS) deadline() time.Time {
	if h.timeout == 0 {
		return time.Time{}
	}
	return time.Now().Add(h.timeout)
}

// call runs one operation on a client from the pool.
func (h *hdfsFS) call(do func(*client) error) error {
	c, err := h.pool.acquire()
	if err != nil {
		return err
	}
	err = do(c)
	c.busy.Add(-1)
	h.pool.report(c, err)
	h.pool.release(c)
	return err
}

// replication is the number of replicas that files are meant to have.
func (h *hdfsFS) replication(c *client) int {
	return cmp.Or(h.settings.Replication, c.defaults.Replication)
}

func (h *hdfsFS) Create(name string) (File, error) {
	c, err := h.pool.acquire()
	if err != nil {
		return nil, h.describe("create", name, err)
	}
	f, err := h.create(c, name)
	c.busy.Add(-1)
	if err != nil {
		h.pool.report(c, err)
		h.pool.release(c)
		return nil, h.describe("create", name, err)
	}
	return f, nil
}

func (h *hdfsFS) create(c *client, name string) (*hdfsFile, error) {
	f := &hdfsFile{
		fs: h, client: c, name: name,
		replicas:  h.pipelines.replicas(h.replication(c)),
		blockSize: cmp.Or(h.settings.BlockSize, c.defaults.BlockSize),
	}
	create := func() (err error) {
		f.w, err = c.CreateFile(name, f.replicas, f.blockSize, 0o666&^h.settings.Umask)
		return err
	}
	err := create()
	if errors.Is(err, fs.ErrNotExist) {
		if err = h.makeParents(c, name); err == nil {
			err = create()
		}
	}
	if err != nil {
		return nil, err
	}
	// The writer does not tell the file's id or its erasure coding.
	status, err := c.status(name)
	if policy := status.GetEcPolicy(); policy != nil {
		err = fmt.Errorf("the folder is erasure-coded, so HDFS cannot sync files in it; "+
			"use another, or run: hdfs ec -setPolicy -replicate -path %s", path.Dir(name))
	}
	if err != nil {
		return nil, cmp.Or(err, c.Remove(name))
	}
	f.id = status.GetFileId()
	return f, nil
}

func (h *hdfsFS) makeParents(c *client, name string) error {
	err := c.MkdirAll(path.Dir(name), 0o777&^h.settings.Umask)
	if errors.Is(err, fs.ErrExist) { // which would be taken to be about name
		return fmt.Errorf("%s, or a folder above it, is a file", path.Dir(name))
	}
	return err
}

func (c *client) status(name string) (*hdfs.FileStatus, error) {
	info, err := c.Stat(name)
	if err != nil {
		return nil, err
	}
	return info.Sys().(*hdfs.FileStatus), nil
}

func (h *hdfsFS) Stat(name string) (info Info, err error) {
	err = h.call(func(c *client) error {
		status, err := c.status(name)
		info = Info{ID: status.GetFileId(), Size: int64(status.GetLength())}
		return err
	})
	return info, h.describe("stat", name, err)
}

func (h *hdfsFS) Rename(from, to string) error {
	return h.describe("rename", from+" to "+h.root+to, h.call(func(c *client) error {
		// The library's Rename always overwrites.
		switch _, err := c.Stat(to); {
		case err == nil:
			_, err = c.Stat(from)
			return cmp.Or(err, fs.ErrExist)
		case !errors.Is(err, fs.ErrNotExist):
			return err
		}
		if path.Dir(from) != path.Dir(to) {
			if err := h.makeParents(c, to); err != nil {
				return err
			}
		}
		return c.Rename(from, to)
	}))
}

func (h *hdfsFS) Remove(name string) error {
	return h.describe("remove", name, h.call(func(c *client) error { return c.Remove(name) }))
}

// SyncName has nothing to do: the NameNode logs each change of its own accord.
func (h *hdfsFS) SyncName(string) error { return nil }

func (h *hdfsFS) Close() error {
	h.pool.close()
	return nil
}

// describe names the operation, the URL and the cause, or returns nil for nil.
func (h *hdfsFS) describe(op, name string, err error) error {
	if err == nil {
		return nil
	}
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		err = e.Err
	}
	if remote, ok := errors.AsType[refusal](err); ok {
		// The lines after the first are a Java stack trace.
		message, _, _ := strings.Cut(remote.Message(), "\n")
		if exception(err) == "FileNotFoundException" {
			err = fmt.Errorf("%w: %s", fs.ErrNotExist, message)
		} else {
			err = fmt.Errorf("%s (%s)", message, exception(err))
		}
	} else if errors.Is(err, fs.ErrPermission) {
		err = fmt.Errorf("%w for user %s; give that user access, or name another in HADOOP_USER_NAME", err, h.pool.options.User)
	}
	return fmt.Errorf("%s %s%s: %w", op, h.root, name, err)
}

// A refusal is an error that the NameNode answered with.
type refusal interface {
	error
	hdfs.Error
}

// exception returns the bare class name of the NameNode's refusal, or "".
func exception(err error) string {
	remote, ok := errors.AsType[refusal](err)
	if !ok {
		return ""
	}
	class := remote.Exception()
	return class[strings.LastIndexByte(class, '.')+1:]
}
