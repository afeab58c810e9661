//go:build integration

package filesystem

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/colinmarc/hdfs/v2"

	"github.com/sluice-agent/sluice/internal/hadoop"
	"github.com/sluice-agent/sluice/test/services"
)

// A cluster has three DataNodes, blocks of 1 MiB, and quicker heartbeats than
// Hadoop's, though the NameNode still takes ten minutes to notice a dead node.
type cluster struct {
	*services.HDFS
	reader  *hdfs.Client
	folders int
}

func startCluster(t testing.TB) *cluster {
	h, err := services.StartHDFS(t.Context(), services.HDFSOptions{Dir: t.TempDir(), DataNodes: 3, Config: map[string]string{
		"dfs.blocksize":                   "1m",
		"dfs.heartbeat.interval":          "1",
		"dfs.namenode.safemode.extension": "0",
	}})
	must(t, err)
	t.Cleanup(func() { must(t, h.Close()) })
	return &cluster{HDFS: h}
}

// open returns a new file system, with a folder of its own.
func (c *cluster) open(t testing.TB, o Options, properties map[string]string) subject {
	var err error
	o.Hadoop, err = hadoop.Load(c.ConfDir(), properties)
	must(t, err)
	if o.Timeout == 0 {
		o.Timeout = 30 * time.Second
	}
	c.folders++
	root, dir, err := Resolve(fmt.Sprint("/test", c.folders), o.Hadoop, o.User)
	must(t, err)
	h, err := Open(root, o)
	must(t, err)
	reader, err := c.Client()
	must(t, err)
	t.Cleanup(func() { must(t, errors.Join(h.Close(), reader.Close())) })
	c.reader = reader
	return subject{h, root, dir, reader.ReadFile}
}

func (c *cluster) status(t *testing.T, path string) *hdfs.FileStatus {
	t.Helper()
	status, err := (&client{Client: c.reader}).status(path)
	must(t, err)
	return status
}

// ecAdmin runs `hdfs ec`, on the class path that the NameNode logged at its start.
func (c *cluster) ecAdmin(t *testing.T, args ...string) {
	t.Helper()
	log, err := os.ReadFile(c.NameNode.LogPath())
	must(t, err)
	_, rest, _ := strings.Cut(string(log), "classpath = ")
	classPath, _, _ := strings.Cut(rest, "\n")
	args = append([]string{"-cp", classPath, "org.apache.hadoop.hdfs.tools.ECAdmin"}, args...)
	if out, err := exec.CommandContext(t.Context(), "java", args...).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
}

func eventually(t *testing.T, check func() error) {
	t.Helper()
	err := check()
	for deadline := time.Now().Add(time.Minute); err != nil && time.Now().Before(deadline); err = check() {
		time.Sleep(50 * time.Millisecond)
	}
	must(t, err)
}

func wantMessage(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
		t.Fatalf("got %v, want one line with %q", err, want)
	}
}

func TestHDFS(t *testing.T) {
	c := startCluster(t)
	for name, test := range contract {
		t.Run(name, func(t *testing.T) { test(t, c.open(t, Options{}, nil)) })
	}
	t.Run("client settings", c.testClientSettings)
	t.Run("seal shuts out a live writer", c.testSealFences)
	t.Run("truncation by copying", c.testTruncateByCopy)
	t.Run("refusals", c.testRefusals)
	t.Run("a silent NameNode of two", c.testSilentNameNode)
	t.Run("frozen DataNode", c.testFrozenDataNode)
	t.Run("killed DataNode", c.testKilledDataNode)
	t.Run("NameNode restart", c.testNameNodeRestart)
	t.Run("nothing is left running", c.testIdle)
}

func (c *cluster) testClientSettings(t *testing.T) {
	s := c.open(t, Options{}, map[string]string{
		"dfs.replication": "2", "dfs.blocksize": "2m", "fs.permissions.umask-mode": "027", "dfs.client.use.datanode.hostname": "true",
	})
	data := randomBytes(5 << 20)
	must(t, s.publish(s.dir+"/a", data))
	got, err := c.FS(t.Context(), "-stat", "%r %o %a %b", s.dir+"/a", s.dir)
	must(t, err)
	if want := "2 2097152 640 5242880\n0 0 750 0\n"; got != want {
		t.Errorf("fs -stat gave %q, want %q", got, want)
	}
	got, err = c.FS(t.Context(), "-cat", s.dir+"/a")
	must(t, err)
	if got != string(data) {
		t.Error("fs -cat gave other bytes than were written")
	}
}

func (c *cluster) testSealFences(t *testing.T) {
	s, other := c.open(t, Options{}, nil), c.open(t, Options{}, nil)
	f := s.begin(t, s.dir+"/a", []byte("kept"))
	if size, err := other.Seal(t.Context(), s.dir+"/a"); size != 4 || err != nil {
		t.Fatalf("got %d, %v", size, err)
	}
	if _, err := f.Write([]byte("late")); err == nil && f.Sync() == nil {
		t.Error("a sealed file took more bytes")
	}
	s.wantContent(t, s.dir+"/a", []byte("kept"))
}

func (c *cluster) testTruncateByCopy(t *testing.T) {
	s, data := c.open(t, Options{}, nil), randomBytes(2<<20)
	must(t, s.publish(s.dir+"/a", data))
	s.begin(t, fmt.Sprintf("%s/.truncate-%d", s.dir, c.status(t, s.dir+"/a").GetFileId()), []byte("left by a crash")).Abort()
	must(t, s.FS.(*hdfsFS).replaceWithPrefix(t.Context(), s.dir+"/a", 1<<20+7))
	s.wantContent(t, s.dir+"/a", data[:1<<20+7])
	if n := c.status(t, s.dir).GetChildrenNum(); n != 1 {
		t.Errorf("the folder holds %d files", n)
	}
}

func (c *cluster) testRefusals(t *testing.T) {
	stranger := c.open(t, Options{User: "stranger"}, nil)
	wantMessage(t, stranger.publish(stranger.dir+"/a", nil), "permission denied for user stranger")

	s := c.open(t, Options{}, nil)
	must(t, errors.Join(c.reader.MkdirAll(s.dir+"/striped", 0o755), c.reader.MkdirAll(s.dir+"/full", 0o755)))
	_, err := c.DFSAdmin(t.Context(), "-setSpaceQuota", "1", s.dir+"/full")
	must(t, err)
	wantMessage(t, s.publish(s.dir+"/full/a", []byte("a")), "quota")

	c.ecAdmin(t, "-setPolicy", "-path", s.dir+"/striped")
	wantMessage(t, s.publish(s.dir+"/striped/new/a", []byte("a")), "erasure-coded")
	_, err = s.Stat(s.dir + "/striped/new/a.tmp")
	wantError(t, err, fs.ErrNotExist)
}

func (c *cluster) testSilentNameNode(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer func() { must(t, silent.Close()) }()
	s := c.open(t, Options{Timeout: 3 * time.Second}, map[string]string{
		"fs.defaultFS":                    "hdfs://pair",
		"dfs.ha.namenodes.pair":           "a,b",
		"dfs.namenode.rpc-address.pair.a": silent.Addr().String(),
		"dfs.namenode.rpc-address.pair.b": c.NameNode.Addr(),
	})
	must(t, s.publish(s.dir+"/a", []byte("a")))
	s.wantContent(t, s.dir+"/a", []byte("a"))
}

// rideOut takes a DataNode down under an open file, and checks that new files
// are written meanwhile. It returns the open file's path and its synced bytes.
func (c *cluster) rideOut(t *testing.T, down func() error) (s subject, path string, synced []byte) {
	var log strings.Builder
	s = c.open(t, Options{Log: slog.New(slog.NewTextHandler(&log, nil))}, nil)
	path, synced = s.dir+"/open", randomBytes(5000)
	f := s.begin(t, path, synced)
	must(t, down())
	for _, dir := range []string{s.dir + "/first", s.dir + "/next"} {
		start := time.Now()
		s.publishMany(t, dir, 16)
		t.Logf("16 files at once took %v", time.Since(start))
		if n := c.status(t, dir+"/0").GetBlockReplication(); n != 3 {
			t.Errorf("a closed file has replication %d", n)
		}
	}
	if n := strings.Count(log.String(), "\n"); n != 1 {
		t.Errorf("want one line in the log, got:\n%s", &log)
	}

	s.begin(t, s.dir+"/aborted", []byte("a")).Abort()
	_, err := s.Seal(t.Context(), s.dir+"/aborted")
	must(t, err)
	if n := c.status(t, s.dir+"/aborted").GetBlockReplication(); n != 3 {
		t.Errorf("a sealed file has replication %d", n)
	}

	s.FS.(*hdfsFS).timeout = 2 * time.Second
	if _, err = f.Write([]byte("unsynced")); err == nil {
		err = f.Sync()
	}
	wantMessage(t, err, "pipeline failed")
	f.Abort()
	s.FS.(*hdfsFS).timeout = 30 * time.Second
	return s, path, synced
}

func (s subject) wantRecovery(t *testing.T, path string, synced []byte) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	start := time.Now()
	_, err := s.Seal(ctx, path)
	must(t, err)
	must(t, s.Truncate(ctx, path, int64(len(synced))))
	t.Logf("recovery took %v", time.Since(start))
	s.wantContent(t, path, synced)
}

func (c *cluster) testFrozenDataNode(t *testing.T) {
	node := c.DataNodes[1]
	t.Cleanup(func() { must(t, node.Thaw()) })
	s, path, synced := c.rideOut(t, node.Freeze)
	s.wantMany(t, s.dir+"/first", 16)
	must(t, node.Thaw())
	s.wantRecovery(t, path, synced)
}

func (c *cluster) testKilledDataNode(t *testing.T) {
	node := c.DataNodes[0]
	defer func() { must(t, node.Start(t.Context())) }()
	s, path, synced := c.rideOut(t, node.Kill)
	s.wantMany(t, s.dir+"/first", 16)
	s.wantRecovery(t, path, synced)
}

// Synced bytes survive even when the NameNode comes back, and is asked to
// recover the file, before any DataNode has told it about the last block.
func (c *cluster) testNameNodeRestart(t *testing.T) {
	s := c.open(t, Options{}, nil)
	data := randomBytes(4<<20 + 5000) // enough whole blocks for safe mode to wait for
	s.begin(t, s.dir+"/aborted", data).Abort()
	survivor := s.begin(t, s.dir+"/survivor", []byte("before,"))

	must(t, c.NameNode.Kill())
	wantMessage(t, s.publish(s.dir+"/new", nil), s.root)
	for _, node := range c.DataNodes {
		must(t, node.Freeze())
	}
	must(t, c.NameNode.Start(t.Context()))
	wantMessage(t, s.publish(s.dir+"/new", nil), "safe mode")
	_, err := c.DFSAdmin(t.Context(), "-safemode", "leave")
	must(t, err)
	brief, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	_, err = s.Seal(brief, s.dir+"/aborted")
	wantError(t, err, context.DeadlineExceeded)
	for _, node := range c.DataNodes {
		must(t, node.Thaw())
	}

	s.read = c.open(t, Options{}, nil).read
	s.wantRecovery(t, s.dir+"/aborted", data)
	must(t, s.publish(s.dir+"/new", []byte("new")))
	_, err = survivor.Write([]byte("after"))
	must(t, errors.Join(err, survivor.Sync(), survivor.Close()))
	s.wantContent(t, s.dir+"/survivor", []byte("before,after"))
}

// Neither the failures before this test nor an open but unused file system keep
// any of the library's goroutines, each of which stands for a socket.
func (c *cluster) testIdle(t *testing.T) {
	h, err := Open(c.URL(), Options{})
	must(t, err)
	defer func() { must(t, h.Close()) }()
	subject{FS: h}.begin(t, "/idle", []byte("a")).Abort()
	eventually(t, func() error {
		stacks := make([]byte, 1<<20)
		if stacks = stacks[:runtime.Stack(stacks, true)]; strings.Contains(string(stacks), "colinmarc/hdfs") {
			return fmt.Errorf("still running:\n%s", stacks)
		}
		return nil
	})
	_, err = h.Stat("/idle")
	must(t, err)
}

// BenchmarkHDFS gives the cost of 32 small files at once, and of one long stream.
func BenchmarkHDFS(b *testing.B) {
	s := startCluster(b).open(b, Options{}, map[string]string{"dfs.blocksize": "128m"})
	round := 0
	b.Run("small files", func(b *testing.B) {
		for b.Loop() {
			round++
			s.publishMany(b, fmt.Sprint(s.dir, "/", round), 32)
		}
		b.ReportMetric(float64(32*b.N)/b.Elapsed().Seconds(), "files/s")
	})
	b.Run("stream", func(b *testing.B) {
		data := randomBytes(64 << 20)
		b.SetBytes(int64(len(data)))
		for b.Loop() {
			must(b, errors.Join(s.publish(s.dir+"/large", data), s.Remove(s.dir+"/large")))
		}
	})
}
