package services

import (
	"context"
	"errors"
	"io"
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"time"

	"github.com/colinmarc/hdfs/v2"
)

const fsShellClass = "org.apache.hadoop.fs.FsShell"

// FS runs `hadoop fs` with no cluster configured and returns its output.
// A path is local unless it is a full hdfs:// URL.
func FS(ctx context.Context, args ...string) (string, error) {
	var out strings.Builder
	err := StreamFS(ctx, &out, args...)
	return out.String(), err
}

// StreamFS is FS for large output.
func StreamFS(ctx context.Context, stdout io.Writer, args ...string) (err error) {
	jars, err := hadoopJars.classPath(ctx)
	if err != nil {
		return err
	}
	// The shell refuses to run without a core-site.xml.
	conf, err := os.MkdirTemp("", "sluice-fs-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(conf)) }()
	if err := writeSiteFile(filepath.Join(conf, "core-site.xml"), nil); err != nil {
		return err
	}
	return runJavaTool(ctx, stdout, conf+string(os.PathListSeparator)+jars, fsShellClass, args...)
}

// FS runs `hadoop fs` on the cluster and returns its output.
func (h *HDFS) FS(ctx context.Context, args ...string) (string, error) {
	return h.tool(ctx, fsShellClass, args)
}

// DFSAdmin runs `hdfs dfsadmin` on the cluster and returns its output.
func (h *HDFS) DFSAdmin(ctx context.Context, args ...string) (string, error) {
	return h.tool(ctx, "org.apache.hadoop.hdfs.tools.DFSAdmin", args)
}

func (h *HDFS) tool(ctx context.Context, class string, args []string) (string, error) {
	var out strings.Builder
	err := runJavaTool(ctx, &out, h.classPath(), class, args...)
	return out.String(), err
}

// Client returns a new Go client, which the caller closes. It suits polling,
// where a JVM for each look would be too slow.
func (h *HDFS) Client() (*hdfs.Client, error) { return DialHDFS(h.NameNode.addr) }

// DialHDFS connects a Go client to a NameNode, as the current user.
func DialHDFS(addr string) (*hdfs.Client, error) {
	me, err := user.Current()
	if err != nil {
		return nil, err
	}
	return hdfs.NewClient(hdfs.ClientOptions{
		Addresses:           []string{addr},
		User:                me.Username,
		NamenodeReadTimeout: 30 * time.Second,
	})
}
