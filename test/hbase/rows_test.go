//go:build integration

package hbase

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/IBM/sarama"

	"github.com/sluice-agent/sluice/test/rig"
	"github.com/sluice-agent/sluice/test/services"
)

func testSimpleSerializer(f *fixture) {
	f.do("create", "cf", "default4", "default8", "defaultc")
	if servers := slices.Compact(slices.Sorted(slices.Values(f.do("servers")))); len(servers) != 2 {
		f.T.Fatalf("the regions are on %v, and not on two servers", servers)
	}
	// Each type goes on where the last one stopped.
	const each = 10_000
	for i, name := range []string{"hbase", "org.apache.flume.sink.hbase.AsyncHBaseSink", "hbase2"} {
		f.Append("in/a.log", rig.Lines(i*each, (i+1)*each))
		f.configure("type = " + name)
		f.Once()
	}
	f.wantLines("cf:pCol", rig.Lines(0, 3*each))
	if got := f.counter(); got != 3*each {
		f.T.Errorf("the counter is %d, want %d", got, 3*each)
	}
	key := regexp.MustCompile(`^(incRow|default[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12})$`)
	for row := range f.rows() {
		if !key.MatchString(row) {
			f.T.Fatalf("a row has the key %q", row)
		}
	}
}

func testRegexSerializer(f *fixture) {
	f.Write("in/a.log", "1,Ann,x\nno commas\n2,李雷\n,Nobody\n")
	f.configure("createTable = true", "serializer = org.apache.flume.sink.hbase2.RegexHBase2EventSerializer",
		`serializer.regex = (\\d*),([^,]+)(?:,(.))?`, "serializer.colNames = ROW_KEY,name,grade", "serializer.rowKeyIndex = 0",
		"serializer.depositHeaders = true\na1.sources.r1.headers.g.site = web")
	f.Once().WantSaid("2 delivered", "2 set aside")
	f.wantRows(rows{
		"1": {"cf:name": "Ann", "cf:grade": "x", "cf:site": "web"},
		"2": {"cf:name": "李雷", "cf:site": "web"},
	})
	f.Command("rejects", "list", "-n", "a1").WantStatus(0).WantSaid("does not match serializer.regex", "row key is empty")
}

func testJSONSerializer(f *fixture) {
	f.table = "hr:staff"
	f.Write("in/a.log", `{"id": 7, "name": "A\u00e9", "dept": {"id": 12345678901234567890}}`+"\n"+`{"id": 8, "name": "cut`+"\n")
	f.configure("createTable = true", "createFamilies = spare", "serializer = json",
		"serializer.columns = name, dept.id=dept:number", "serializer.rowKey = emp-{id}")
	if log := f.Once().WantSaid("1 delivered", "1 set aside").Log(); strings.Contains(log, "cannot") {
		f.T.Errorf("creating the table raised an alarm:\n%s", log)
	}
	f.wantRows(rows{"emp-7": {"cf:name": "Aé", "dept:number": "12345678901234567890"}})
	if got := f.do("families"); !slices.Equal(got, []string{"cf", "dept", "spare"}) {
		f.T.Errorf("the families are %v", got)
	}
}

func testSiteFile(f *fixture) {
	f.do("create", "cf")
	f.Write("in/a.log", rig.Lines(0, 3))
	f.configure("zookeeperQuorum =")
	f.Env = []string{"HBASE_CONF_DIR=" + f.hbase.ConfDir()}
	f.Once()
	f.wantLines("cf:pCol", rig.Lines(0, 3))
}

// However the rows are shared out among calls, a row ends up with its last event.
func testLastEventWins(f *fixture) {
	const keys, events = 7, 30_000
	var input strings.Builder
	want := rows{}
	for n := range events {
		fmt.Fprintf(&input, "%d %d\n", n%keys, n)
		want[fmt.Sprint(n%keys)] = map[string]string{"cf:n": fmt.Sprint(n)}
	}
	f.Write("in/a.log", input.String())
	f.do("create", "cf", "3")
	f.configure("serializer = regex", "serializer.regex = (.) (.*)", "serializer.colNames = ROW_KEY,n", "serializer.rowKeyIndex = 0")
	f.Once()
	f.wantRows(want)
}

func testRowsThatHBaseRefuses(f *fixture) {
	f.do("create", "cf", "default4", "default8", "defaultc")
	huge := strings.Repeat("x", 200_000) + "\n"
	f.Write("in/a.log", rig.Lines(0, 500)+huge+rig.Lines(500, 1000)+huge)
	f.configure()
	f.Once().WantSaid("1000 delivered", "2 set aside")
	f.wantLines("cf:pCol", rig.Lines(0, 1000))
	if got := f.counter(); got != 1000 {
		f.T.Errorf("the counter is %d, want 1000", got)
	}
	f.Command("rejects", "list", "-n", "a1").WantStatus(0).WantSaid("exceeds limit of " + serverCellLimit)

	// The server's message starts with the key, however long that is.
	f.Append("agent.conf", "a1.sinks.k1.serializer.rowPrefix = "+strings.Repeat("k", 400)+"\n")
	f.Append("in/a.log", huge)
	f.Once().WantSaid("1 set aside")
}

func testKafkaExample(f *fixture) {
	ctx := f.T.Context()
	k, err := services.StartKafka(ctx, services.KafkaOptions{Dir: f.Path("kafka")})
	rig.Must(f.T, err)
	f.T.Cleanup(func() { rig.Must(f.T, k.Close()) })
	rig.Must(f.T, k.CreateTopic(ctx, services.Topic{Name: "access-log", Partitions: 3}))
	client, err := k.Client()
	rig.Must(f.T, err)
	f.T.Cleanup(func() { rig.Must(f.T, client.Close()) })
	producer, err := sarama.NewSyncProducerFromClient(client)
	rig.Must(f.T, err)

	// Equal messages are still two rows.
	want := rig.Lines(0, 1) + rig.Lines(0, 2000)
	var messages []*sarama.ProducerMessage
	for line := range strings.Lines(want) {
		messages = append(messages, &sarama.ProducerMessage{Topic: "access-log", Value: sarama.StringEncoder(strings.TrimSpace(line))})
	}
	rig.Must(f.T, producer.SendMessages(messages))
	rig.Must(f.T, producer.Close())

	example, err := os.ReadFile(filepath.Join("..", "..", "examples", "kafka-to-hbase.conf"))
	rig.Must(f.T, err)
	f.Config(string(example))
	f.table, f.Env = "emp", []string{"KAFKA_BROKERS=" + k.Brokers()[0], "HBASE_ZOOKEEPER=" + f.hbase.Quorum()}
	f.Once()
	f.Once() // finds nothing new
	f.wantLines("basicinfo:empname", want)
	if got := f.do("families"); !slices.Equal(got, []string{"basicinfo", "deptinfo"}) {
		f.T.Errorf("the families are %v", got)
	}
}
