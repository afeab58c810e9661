package conf

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

const flumePackage = "org.apache.flume."

// typeName is the two ways to name a type. Either may be empty.
type typeName struct{ alias, class string }

func (n typeName) matches(word string) bool {
	return word != "" && (strings.EqualFold(word, n.alias) || word == n.class)
}

// stockTypes is what Flume ships, by kind, and serves only to explain a type that
// is not registered. The kafka aliases are ours.
var stockTypes = map[string][]typeName{
	"source": {
		{"avro", flumePackage + "source.AvroSource"},
		{"thrift", flumePackage + "source.ThriftSource"},
		{"exec", flumePackage + "source.ExecSource"},
		{"spooldir", flumePackage + "source.SpoolDirectorySource"},
		{"taildir", flumePackage + "source.taildir.TaildirSource"},
		{"http", flumePackage + "source.http.HTTPSource"},
		{"netcat", flumePackage + "source.NetcatSource"},
		{"netcatudp", flumePackage + "source.NetcatUdpSource"},
		{"syslogtcp", flumePackage + "source.SyslogTcpSource"},
		{"syslogudp", flumePackage + "source.SyslogUDPSource"},
		{"multiport_syslogtcp", flumePackage + "source.MultiportSyslogTCPSource"},
		{"seq", flumePackage + "source.SequenceGeneratorSource"},
		{"jms", flumePackage + "source.jms.JMSSource"},
		{"kafka", flumePackage + "source.kafka.KafkaSource"},
		{"", flumePackage + "source.StressSource"},
		{"", flumePackage + "source.scribe.ScribeSource"},
		{"", flumePackage + "source.twitter.TwitterSource"},
		{"", flumePackage + "source.avroLegacy.AvroLegacySource"},
		{"", flumePackage + "source.thriftLegacy.ThriftLegacySource"},
	},
	"channel": {
		{"memory", flumePackage + "channel.MemoryChannel"},
		{"file", flumePackage + "channel.file.FileChannel"},
		{"spillablememory", flumePackage + "channel.SpillableMemoryChannel"},
		{"jdbc", flumePackage + "channel.jdbc.JdbcChannel"},
		{"kafka", flumePackage + "channel.kafka.KafkaChannel"},
		{"", flumePackage + "channel.PseudoTxnMemoryChannel"},
	},
	"sink": {
		{"hdfs", flumePackage + "sink.hdfs.HDFSEventSink"},
		{"avro", flumePackage + "sink.AvroSink"},
		{"thrift", flumePackage + "sink.ThriftSink"},
		{"file_roll", flumePackage + "sink.RollingFileSink"},
		{"logger", flumePackage + "sink.LoggerSink"},
		{"null", flumePackage + "sink.NullSink"},
		{"http", flumePackage + "sink.http.HttpSink"},
		{"hbase", flumePackage + "sink.hbase.HBaseSink"},
		{"hbase2", flumePackage + "sink.hbase2.HBase2Sink"},
		{"asynchbase", flumePackage + "sink.hbase.AsyncHBaseSink"},
		{"hive", flumePackage + "sink.hive.HiveSink"},
		{"irc", flumePackage + "sink.irc.IRCSink"},
		{"morphline_solr", flumePackage + "sink.solr.morphline.MorphlineSolrSink"},
		{"elasticsearch", flumePackage + "sink.elasticsearch.ElasticSearchSink"},
		{"kafka", flumePackage + "sink.kafka.KafkaSink"},
		{"", flumePackage + "sink.kudu.KuduSink"},
		{"", flumePackage + "sink.kite.DatasetSink"},
	},
	"selector": {
		{"replicating", flumePackage + "channel.ReplicatingChannelSelector"},
		{"multiplexing", flumePackage + "channel.MultiplexingChannelSelector"},
		{"load_balancing", flumePackage + "channel.LoadBalancingChannelSelector"},
	},
	"interceptor": {
		{"timestamp", flumePackage + "interceptor.TimestampInterceptor$Builder"},
		{"host", flumePackage + "interceptor.HostInterceptor$Builder"},
		{"static", flumePackage + "interceptor.StaticInterceptor$Builder"},
		{"remove_header", flumePackage + "interceptor.RemoveHeaderInterceptor$Builder"},
		{"regex_filter", flumePackage + "interceptor.RegexFilteringInterceptor$Builder"},
		{"search_replace", flumePackage + "interceptor.SearchAndReplaceInterceptor$Builder"},
		{"regex_extractor", flumePackage + "interceptor.RegexExtractorInterceptor$Builder"},
		{"", flumePackage + "sink.solr.morphline.UUIDInterceptor$Builder"},
		{"", flumePackage + "sink.solr.morphline.MorphlineInterceptor$Builder"},
	},
}

func (s *Section) reportUnknownType(kind string, v setting, supported []typeName) {
	if v.failure != "" || v.incomplete() {
		return // the reference is the cause, and is reported
	}
	s.report(v.place, Error, "%s", explainType(s.scope.file.speller, kind, v, supported))
}

// explainType tells apart a slip, a part of Flume that sluice lacks, and the user's own Java.
func explainType(sp *speller, kind string, v setting, supported []typeName) string {
	word, all := token(v.value), slices.Concat(supported, stockTypes[kind])
	var have, aliases, classes []string
	for _, n := range supported {
		have = append(have, n.alias)
	}
	for _, n := range all {
		aliases, classes = append(aliases, n.alias), append(classes, n.class)
	}
	offer := fmt.Sprintf("its %s types are %s", kind, enumerate(have))
	unknown := fmt.Sprintf("unknown %s type %s", kind, v.shown())

	if why := cause(v.value); why != "" {
		return unknown + ": " + why
	}
	for _, n := range all {
		if n.matches(word) {
			return fmt.Sprintf("this version of sluice does not support Flume's %s %s; %s", cmp.Or(n.alias, lastPart(n.class)), kind, offer)
		}
		if n.class == word+"$Builder" {
			return unknown + ": an interceptor's class name ends in $Builder" + didYouMean(n.class)
		}
	}
	if !strings.Contains(word, ".") {
		if meant := cmp.Or(sp.closest(word, aliases), sp.closest(word, classes)); meant != "" {
			return unknown + didYouMean(meant)
		}
		return fmt.Sprintf("%s; the %s types are %s", unknown, kind, enumerate(have))
	}
	meant := sp.closest(word, classes)
	if meant != "" && typos(strings.ToLower(word), strings.ToLower(meant), len(meant)) < unrelated {
		return unknown + didYouMean(meant)
	}
	custom := fmt.Sprintf("%s is a custom Java class, and sluice runs no Java; %s", v.shown(), offer)
	if strings.HasPrefix(word, flumePackage) && lastPart(word) == lastPart(meant) {
		return custom + didYouMean(meant)
	}
	return custom
}
