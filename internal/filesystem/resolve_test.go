package filesystem

import (
	"errors"
	"net"
	"os"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/sluice-agent/sluice/internal/hadoop"
)

func configWith(t testing.TB, properties map[string]string) *hadoop.Config {
	t.Setenv("HADOOP_CONF_DIR", t.TempDir())
	c, err := hadoop.Load("", properties)
	must(t, err)
	return c
}

func TestResolve(t *testing.T) {
	base := t.TempDir()
	must(t, os.Mkdir(base+"/100%d", 0o755))
	t.Chdir(base + "/100%d")
	t.Setenv("HADOOP_USER_NAME", "etl")
	for _, c := range []struct{ defaultFS, url, root, abs string }{
		{"", "hdfs://nn:9000/logs/%Y%m/%{host}/", "hdfs://nn:9000", "/logs/%Y%m/%{host}"},
		{"", "HDFS://name_node//a/./b", "hdfs://name_node", "/a/b"},
		{"", "hdfs://[::1]:9000", "hdfs://[::1]:9000", "/"},
		{"", "out/%d", "file://", base + "/100%%d/out/%d"},
		{"", "../out", "file://", base + "/out"},
		{"hdfs://nn", "file:/x/%H:%M", "file://", "/x/%H:%M"},
		{"hdfs://nn", "file:///x?y#z", "file://", "/x?y#z"},
		{"hdfs://nn/", "/x", "hdfs://nn", "/x"},
		{"hdfs://nn", "hdfs:///x", "hdfs://nn", "/x"},
		{"hdfs://nn", "hdfs:/x", "hdfs://nn", "/x"},
		{"nn:9000", "x/%d", "hdfs://nn:9000", "/user/etl/x/%d"},
		{"file:///", "/x", "file://", "/x"},
		{"viewfs://all", "hdfs://nn/x", "hdfs://nn", "/x"},
	} {
		root, abs, err := Resolve(c.url, configWith(t, map[string]string{"fs.defaultFS": c.defaultFS}), "")
		if root != c.root || abs != c.abs || err != nil {
			t.Errorf("%s with default %q: got %q, %q, %v; want %q, %q", c.url, c.defaultFS, root, abs, err, c.root, c.abs)
		}
	}
}

func TestResolveRefuses(t *testing.T) {
	for _, c := range []struct {
		defaultFS, url, message string
		noDefault               bool
	}{
		{"", "/logs", "-Dfs.defaultFS=hdfs://host:port; for the local disk, write file:///logs", true},
		{"", "hdfs:///logs", "hdfs://host:port/logs", true},
		{"file:///", "hdfs:///logs", "hdfs://host:port/logs", true},
		{"", "", "empty", false},
		{"", "s3a://bucket/x", "not supported", false},
		{"viewfs://all", "x", "viewfs://all is on a file system that is not supported", false},
		{"", "file://data/x", "file:///data/x", false},
		{"", `"hdfs://nn/x"`, "without quotes", false},
		{"", "nn:9000/x", "not a valid URL", false},
		{"", "hdfs://nn:port/x", "not a NameNode's address", false},
		{"", "hdfs://%{cluster}/x", "not a NameNode's address", false},
		{"", "hdfs://nn/%H:%M", "no colon", false},
	} {
		_, _, err := Resolve(c.url, configWith(t, map[string]string{"fs.defaultFS": c.defaultFS}), "u")
		if err == nil || !strings.Contains(err.Error(), c.message) || errors.Is(err, ErrNoDefaultFS) != c.noDefault {
			t.Errorf("%s with default %q: got %v, want %q", c.url, c.defaultFS, err, c.message)
		}
	}
}

func TestOpenRefusesKerberos(t *testing.T) {
	c := configWith(t, map[string]string{"hadoop.security.authentication": "Kerberos"})
	if _, err := Open("hdfs://nn", Options{Hadoop: c, User: "u"}); err == nil || !strings.Contains(err.Error(), "kerberos") {
		t.Errorf("got %v", err)
	}
}

func TestSilentNameNodeTimesOut(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer func() { must(t, silent.Close()) }()
	root := hdfsScheme + silent.Addr().String()
	h, err := Open(root, Options{User: "u", Timeout: 50 * time.Millisecond})
	must(t, err)
	if _, err := h.Create("/a"); !errors.Is(err, os.ErrDeadlineExceeded) || !strings.Contains(err.Error(), root+"/a") {
		t.Errorf("got %v", err)
	}
	must(t, h.Close())
}

func FuzzResolve(f *testing.F) {
	for _, url := range []string{"hdfs://nn:1/a/%Y", "file:/x", "a/../b", "hdfs:///", "s3a://b"} {
		f.Add(url, "hdfs://nn")
	}
	f.Setenv("HADOOP_CONF_DIR", f.TempDir())
	f.Fuzz(func(t *testing.T, url, defaultFS string) {
		c, err := hadoop.Load("", map[string]string{"fs.defaultFS": defaultFS})
		must(t, err)
		root, abs, err := Resolve(url, c, "u")
		if err != nil {
			return
		}
		if !path.IsAbs(abs) || abs != path.Clean(abs) {
			t.Errorf("%q is not clean and absolute", abs)
		}
		opened, err := Open(root, Options{Hadoop: c, User: "u"})
		must(t, err)
		must(t, opened.Close())
	})
}
