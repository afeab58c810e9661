package hadoop

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/unicode"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func site(pairs ...string) string {
	text := "<configuration>\n"
	for i := 0; i < len(pairs); i += 2 {
		text += "<property><name>" + pairs[i] + "</name><value>" + pairs[i+1] + "</value></property>\n"
	}
	return text + "</configuration>\n"
}

func folder(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	for name, text := range files {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o700))
	}
	return dir
}

func load(t *testing.T, files, properties map[string]string) (*Config, error) {
	t.Setenv("HADOOP_CONF_DIR", folder(t, files))
	return Load("", properties)
}

func TestSearchOrder(t *testing.T) {
	named := func(prefix, name string) map[string]string {
		return map[string]string{prefix + "core-site.xml": site("core", name), prefix + "hdfs-site.xml": site("hdfs", name), "bin/hadoop": ""}
	}
	check := func(confDir, want string) {
		t.Helper()
		c, err := Load(confDir, nil)
		must(t, err)
		if got := c.Get("core") + "," + c.Get("hdfs"); got != want {
			t.Errorf("got %s from %v, want %s", got, c.Files, want)
		}
	}
	t.Setenv("HADOOP_CONF_DIR", "")
	t.Setenv("HADOOP_HOME", "")
	t.Setenv("PATH", folder(t, named("etc/hadoop/", "path"))+"/bin")
	check("", "path,path")
	t.Setenv("HADOOP_HOME", folder(t, named("etc/hadoop/", "home")))
	check("", "home,home")
	check(folder(t, map[string]string{"core-site.xml": site("core", "conf")}), "conf,home")
	t.Setenv("HADOOP_CONF_DIR", folder(t, map[string]string{"core-site.xml": site("core", "env")}))
	check("", "env,")
}

func TestValues(t *testing.T) {
	t.Setenv("SET", "env")
	t.Setenv("EMPTY", "")
	c, err := load(t, map[string]string{
		"core-site.xml": site(" fs.default.name ", "\n hdfs://${host}:9000\n", "host", "file", "loop", "${loop}", "open", "${nothing}",
			"env", "${env.SET} ${env.EMPTY:-a} ${env.EMPTY-b} ${env.SLUICE_UNSET-c}"),
		"hdfs-site.xml": `<configuration xmlns:xi="http://www.w3.org/2001/XInclude">
			<property><name>fixed</name><value>first</value><final>true</final><description>x</description></property>
			<xi:include href="more.xml"/>
			<xi:include href="gone.xml"><xi:fallback><property name="fallback" value="used"/></xi:fallback></xi:include>
			</configuration>`,
		"more.xml": site("fixed", "second", "included", "yes"),
	}, map[string]string{"host": "flag"})
	must(t, err)
	for key, want := range map[string]string{
		"fs.defaultFS": "hdfs://flag:9000", "loop": "${loop}", "open": "${nothing}", "env": "env a  c",
		"fixed": "first", "included": "yes", "fallback": "used",
	} {
		if got := c.Get(key); got != want {
			t.Errorf("%s is %q, want %q", key, got, want)
		}
	}
	c, err = load(t, map[string]string{"core-site.xml": site("fs.defaultFS", "hdfs://file")}, map[string]string{"fs.default.name": "flag:1"})
	must(t, err)
	if got := c.DefaultFS(); got != "hdfs://flag:1" {
		t.Errorf("got %q", got)
	}
}

func TestEncodings(t *testing.T) {
	text := "<!-- 注释 -->\r\n" + site("k", "值")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(`<?xml version="1.0" encoding="UTF-16"?>` + text)
	must(t, err)
	gbk, err := simplifiedchinese.GBK.NewEncoder().String(`<?xml version="1.0" encoding="GBK"?>` + text)
	must(t, err)
	for _, saved := range []string{"\ufeff" + text, utf16, gbk} {
		c, err := load(t, map[string]string{"core-site.xml": saved}, nil)
		if err != nil || c.Get("k") != "值" {
			t.Errorf("%q: got %q, %v", saved, c.Get("k"), err)
		}
	}
}

func TestBadFiles(t *testing.T) {
	for text, want := range map[string]string{
		"<configuration>\n<property>\n</configuration>":                  "line 3",
		"<configuration/>\n<property/>":                                  "line 2: <property> comes after",
		`<configuration><include href="gone.xml"/></configuration>`:      "gone.xml",
		`<configuration><include href="core-site.xml"/></configuration>`: "includes itself",
	} {
		_, err := load(t, map[string]string{"core-site.xml": text}, nil)
		if err == nil || !strings.Contains(err.Error(), "core-site.xml") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func TestNameNodes(t *testing.T) {
	c := &Config{values: map[string]string{
		"dfs.nameservices":              "ha, single,broken",
		"dfs.ha.namenodes.ha":           "a, b",
		"dfs.namenode.rpc-address.ha.a": "z:1", "dfs.namenode.rpc-address.ha.b": " y ",
		"dfs.namenode.rpc-address.single": "x:2",
	}}
	for authority, want := range map[string][]string{
		"ha": {"z:1", "y:8020"}, "single": {"x:2"}, "nn": {"nn:8020"}, "nn:9000": {"nn:9000"}, "[::1]": {"[::1]:8020"},
		"broken": nil, "nn:99999": nil, "me@nn": nil, "": nil,
	} {
		if got, err := c.NameNodes(authority); !slices.Equal(got, want) || (err != nil) != (want == nil) {
			t.Errorf("%s: got %v, %v", authority, got, err)
		}
	}
}

func TestFileSettings(t *testing.T) {
	c := &Config{values: map[string]string{"dfs.replication": "2", "dfs.blocksize": "64M", "fs.permissions.umask-mode": "077"}}
	if got, err := c.FileSettings(); got != (FileSettings{2, 64 << 20, 0o77}) || err != nil {
		t.Errorf("got %+v, %v", got, err)
	}
	for key := range c.values {
		for _, bad := range []string{"many", "-1", "99999999999t"} {
			if _, err := (&Config{values: map[string]string{key: bad}}).FileSettings(); err == nil || !strings.Contains(err.Error(), key) {
				t.Errorf("%s = %s: got %v", key, bad, err)
			}
		}
	}
}

func FuzzSiteFile(f *testing.F) {
	f.Add([]byte(site("dfs.blocksize", "${a}k", "a", "512", "fs.defaultFS", "${fs.defaultFS}x")))
	f.Fuzz(func(t *testing.T, data []byte) {
		root, err := parse(bytes.NewReader(data))
		if err != nil || bytes.Contains(data, []byte("include")) {
			return
		}
		c := &Config{values: map[string]string{}, final: map[string]bool{}}
		if c.apply(root, "", map[string]bool{}) != nil {
			return
		}
		if s, err := c.FileSettings(); err == nil && (s.BlockSize < 0 || s.Replication < 0) {
			t.Errorf("got %+v", s)
		}
		if addrs, err := c.NameNodes(strings.TrimPrefix(c.DefaultFS(), "hdfs://")); err == nil && len(addrs) == 0 {
			t.Error("no address and no error")
		}
	})
}
