package hbase

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-agent/sluice/conf"
)

// load configures a sink, with hbase-site.xml holding site unless that is empty,
// and returns its problems as text.
func load(t testing.TB, site string, keys ...string) (*settings, string) {
	t.Helper()
	dir := t.TempDir()
	t.Setenv("HADOOP_CONF_DIR", dir)
	t.Setenv("HBASE_CONF_DIR", dir)
	const prefix = "\na1.sinks.k1."
	files := map[string]string{"agent.conf": "a1.channels = c1\na1.channels.c1.type = memory\na1.sinks = k1" +
		prefix + strings.Join(append([]string{"type = hbase2", "channel = c1"}, keys...), prefix)}
	for key, value := range map[string]string{"table": "t", "columnFamily": "cf", quorumKey: "zk"} {
		given := func(k string) bool { return strings.HasPrefix(k, key) }
		if !slices.ContainsFunc(keys, given) && (key != quorumKey || site == "") {
			files["agent.conf"] += prefix + key + " = " + value
		}
	}
	if site != "" {
		files["hbase-site.xml"] = "<configuration>" + site + "</configuration>"
	}
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	file, err := conf.Load([]string{filepath.Join(dir, "agent.conf")}, conf.Host{})
	if err != nil {
		t.Fatal(err)
	}
	var types conf.Registry[*settings]
	types.Register(conf.Type[*settings]{Name: "hbase2", Configure: configureSettings})
	c, _ := types.Configure(file.Agent("a1").Sinks[0].Section)
	var problems strings.Builder
	for _, p := range file.Problems() {
		if !strings.Contains(p.Message, "source") { // this agent needs none
			fmt.Fprintln(&problems, p)
		}
	}
	return c, problems.String()
}

func property(name, value string) string {
	return fmt.Sprintf("<property><name>%s</name><value>%s</value></property>", name, value)
}

func TestProblems(t *testing.T) {
	const regex, json = "serializer = regex", "serializer = json"
	for _, c := range []struct {
		keys     []string
		severity conf.Severity
		want     string
	}{
		{[]string{"table = a b"}, conf.Error, "cannot be a table"},
		{[]string{"columnFamily = cf:q"}, conf.Error, "cannot be a column family"},
		{[]string{"zookeeperQuorum = a:2181/hbase"}, conf.Error, "goes in znodeParent"},
		{[]string{"zookeeperQuorum = a:2181;b:2181"}, conf.Error, "with commas"},
		{[]string{"zookeeperQuorum = a:99999"}, conf.Error, "from 1 to 65535"},
		{[]string{"znodeParent = hbase"}, conf.Error, "must start with /"},
		{[]string{"kerberosPrincipal = flume@EXAMPLE.COM"}, conf.Error, "Kerberos"},
		{[]string{"serializer = com.example.Mine", "serializer.mine = 1"}, conf.Error, "custom Java class"},
		{[]string{"serializer = RegexHbaseEventSerializer"}, conf.Error, "did you mean org.apache.flume.sink.hbase.Regex"},
		{[]string{regex, "serializer.regex = (a)(b)"}, conf.Error, "differ in number"},
		{[]string{regex, "serializer.regex = (a"}, conf.Error, "never closed"},
		{[]string{regex, "serializer.rowKeyIndex = 0"}, conf.Error, "must be ROW_KEY"},
		{[]string{regex, "serializer.rowKeyIndex = 0", "serializer.colNames = ROW_KEY"}, conf.Error, "only the row key"},
		{[]string{regex, "serializer.charset = klingon"}, conf.Error, "not a known charset"},
		{[]string{json, "serializer.rowKey = id"}, conf.Error, "overwrite one row"},
		{[]string{json, "serializer.rowKey = {id"}, conf.Error, "does not start with {field}"},
		{[]string{json, "serializer.columns = a b"}, conf.Error, "with commas"},
		{[]string{json, "serializer.columns = a=x, b=cf:x"}, conf.Error, "two fields go to cf:x"},
		{[]string{"serializer.regex = (.*)"}, conf.Warning, "set serializer = regex"},
		{[]string{"serializer.suffix = timestamp"}, conf.Warning, "is followed by"},
		{[]string{"serializer.suffix = UUID"}, conf.Warning, "so uuid applies"},
		{[]string{regex, "serializer.regex = (a)(b)", "serializer.colNames = a, b"}, conf.Warning, `the blanks in " b"`},
		{[]string{"enableWal = false"}, conf.Warning, "are lost"},
	} {
		_, got := load(t, "", c.keys...)
		if !strings.Contains(got, c.want) || !strings.Contains(got, c.severity.String()+":") || strings.Count(got, "\n") != 1 {
			t.Errorf("%q: want one %v with %q, got:\n%s", c.keys, c.severity, c.want, got)
		}
	}
}

func TestWhereZooKeeperIs(t *testing.T) {
	site := property("hbase.zookeeper.quorum", "a, b:1") + property("hbase.zookeeper.property.clientPort", "42182") +
		property("zookeeper.znode.parent", "/hbase-unsecure")
	for _, c := range []struct {
		site string
		keys []string
		want string
	}{
		{"", []string{"zookeeperQuorum = a,[::1]:7, b:8"}, "[a:2181 [::1]:7 b:8] /hbase"},
		{site, nil, "[a:42182 b:1] /hbase-unsecure"},
		{site, []string{"zookeeperQuorum = c", "znodeParent = /mine"}, "[c:42182] /mine"},
	} {
		s, problems := load(t, c.site, c.keys...)
		if got := fmt.Sprint(s.cluster.Quorum, " ", s.cluster.ZnodeParent); got != c.want || problems != "" {
			t.Errorf("got %s, want %s\n%s", got, c.want, problems)
		}
	}
}

func TestKerberosInTheSiteFileIsAnError(t *testing.T) {
	_, got := load(t, property("hbase.security.authentication", "kerberos"))
	if !strings.Contains(got, "error:") || !strings.Contains(got, "hbase-site.xml, and "+noKerberos) {
		t.Errorf("got %q", got)
	}
}

func FuzzParseQuorum(f *testing.F) {
	f.Add("a,[::1]:7, b:8")
	f.Fuzz(func(t *testing.T, quorum string) {
		servers, err := parseQuorum(quorum, "2181")
		if err != nil {
			return
		}
		if again, err := parseQuorum(strings.Join(servers, ","), "1"); err != nil || !slices.Equal(again, servers) {
			t.Errorf("%q reads back as %q, %v", servers, again, err)
		}
	})
}
