// Package hbase is the sink that stores each event as a row in HBase.
//
// It needs no notes: a row's key follows from the event and its place in the
// channel, so an event that is sent again overwrites its own row.
package hbase

import (
	"regexp"
	"slices"
	"strings"

	"github.com/sluice-agent/sluice/channel"
	"github.com/sluice-agent/sluice/component"
	"github.com/sluice-agent/sluice/conf"
	"github.com/sluice-agent/sluice/sink"
	"github.com/sluice-agent/sluice/sink/hbase/internal/client"
)

func init() {
	for _, t := range []conf.Type[sink.Open]{
		{Name: "asynchbase", Class: "org.apache.flume.sink.hbase.AsyncHBaseSink", Help: "The same as `hbase2`."},
		{Name: "hbase", Class: "org.apache.flume.sink.hbase.HBaseSink", Help: "The same as `hbase2`."},
		{Name: "hbase2", Class: "org.apache.flume.sink.hbase2.HBase2Sink", Help: "Stores each event as a row in HBase."},
	} {
		t.Configure = configure
		sink.Types.Register(t)
	}
}

type settings struct {
	cluster client.Cluster
	table   string
	maxCell int
	skipWAL bool
	// create holds the families of a table that may be created.
	create []string
	format
}

var tableName = regexp.MustCompile(`^(?:[\pL\p{Nd}_]+:)?[\pL\p{Nd}_][\pL\p{Nd}_.-]*$`)

func configure(s *conf.Section) sink.Open {
	c := configureSettings(s)
	return func(env *component.Env, in *channel.Taker) (sink.Sink, error) { return newSink(c, env, in), nil }
}

func configureSettings(s *conf.Section) *settings {
	c := &settings{table: s.String("table", "", "The table, as `name` or `namespace:name`.", conf.Required())}
	if c.table != "" && !tableName.MatchString(c.table) {
		s.Errorf("table", "%q cannot be a table; write name or namespace:name, in letters, digits and _, and in the name also . and -", c.table)
	}
	family := s.String("columnFamily", "", "The family of the columns.", conf.Required())
	if family != "" {
		checkFamily(s, "columnFamily", family)
	}
	configureCluster(s, c)

	create := s.Bool("createTable", false, "Create the table and its namespace if they are missing, with the families that the sink writes to.")
	more := s.Names("createFamilies", "More families for that table.")
	for _, name := range more {
		checkFamily(s, "createFamilies", name)
	}
	if len(more) > 0 && !create {
		s.Warnf("createFamilies", "createFamilies has no effect without createTable = true")
	}
	if c.skipWAL = !s.Bool("enableWal", true, "Write through HBase's write-ahead log."); c.skipWAL {
		s.Warnf("enableWal", "without the write-ahead log, delivered events are lost when a region server dies; remove enableWal unless you mean it")
	}
	if c.format = configureFormat(s, family); create {
		c.create = slices.Compact(slices.Sorted(slices.Values(slices.Concat([]string{family}, c.families, more))))
	}

	s.Unused("A batch is whatever has arrived, and is sent at once.", "batchSize")
	s.Unused("A batch always adds to the counter in one step.", "coalesceIncrements")
	s.Unused("The sink connects afresh after each failure.", "maxConsecutiveFails")
	s.Unused("These are settings of a Java client.", "async.")
	s.Refused(noKerberos, "kerberosPrincipal", "kerberosKeytab")
	return c
}

// checkFamily applies HBase's rules for the name of a family.
func checkFamily(s *conf.Section, key, name string) {
	illegal := func(r rune) bool { return r < ' ' || r == 0x7f || strings.ContainsRune(`:/\`, r) }
	if name == "" || len(name) > 127 || name[0] == '.' || strings.ContainsFunc(name, illegal) {
		s.Errorf(key, `%s: %q cannot be a column family; give a name of 1 to 127 bytes without :, / or \ that does not start with a dot`, key, name)
	}
}
