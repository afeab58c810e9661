package main

import (
	"fmt"
	"strings"
)

const (
	blockSize = 128 << 20 // HDFS's default
	// rollSize counts no newlines. With them a file still fits one block.
	rollSize = 128_000_000
)

// plainConfig is the config that sluice and untuned Flume share: batch sizes and capacities are the defaults.
func plainConfig(t *trial) string {
	source := fmt.Sprintf(`a1.sources = r1
a1.sources.r1.type = TAILDIR
a1.sources.r1.positionFile = %s/position.json
a1.sources.r1.filegroups = f1
a1.sources.r1.filegroups.f1 = %s
`, t.dataDir(), t.inputPath)

	switch t.flow {
	case toLocal:
		return source + wiring(t, 1) + streamSink("file://"+t.outputDir())
	case throughKafka:
		return source + fmt.Sprintf(`a1.sources.r1.channels = c1
a1.channels = c1
a1.sinks = k1
a1.sinks.k1.channel = c1
a1.channels.c1.type = org.apache.flume.channel.kafka.KafkaChannel
a1.channels.c1.kafka.bootstrap.servers = %s
a1.channels.c1.kafka.topic = %s
a1.channels.c1.kafka.consumer.group.id = %[2]s
a1.channels.c1.parseAsFlumeEvent = false
`, t.brokers(), t.name) + streamSink("file://"+t.outputDir())
	case fromKafka:
		return kafkaSource(t) + wiring(t, 1) + streamSink(t.bench.hdfs.URL()+t.hdfsDir())
	case toHDFS:
		return source + wiring(t, 1) + streamSink(t.bench.hdfs.URL()+t.hdfsDir())
	case toHBase:
		return source + wiring(t, 1) + hbaseSink(t)
	case toKafka:
		return source + wiring(t, 1) + fmt.Sprintf(`
a1.sinks.k1.type = org.apache.flume.sink.kafka.KafkaSink
a1.sinks.k1.kafka.bootstrap.servers = %s
a1.sinks.k1.kafka.topic = %s
a1.sinks.k1.kafka.producer.acks = all
`, t.brokers(), t.name)
	default:
		return source + "a1.sources.r1.headers.f1.site = web\n" + wiring(t, 2) + fmt.Sprintf(`
a1.sinks.k1.type = hdfs
a1.sinks.k1.hdfs.path = %s/%%y-%%m-%%d
a1.sinks.k1.hdfs.filePrefix = access
a1.sinks.k1.hdfs.writeFormat = Text
a1.sinks.k1.hdfs.useLocalTimeStamp = true
a1.sinks.k1.hdfs.round = true
a1.sinks.k1.hdfs.roundUnit = minute
a1.sinks.k1.hdfs.roundValue = 10

a1.sinks.k2.type = org.apache.flume.sink.kafka.KafkaSink
a1.sinks.k2.brokerList = %s
a1.sinks.k2.topic = %s
a1.sinks.k2.requiredAcks = 1
a1.sinks.k2.batchSize = 20
`, t.bench.hdfs.URL()+t.hdfsDir(), t.brokers(), t.name)
	}
}

// wiring connects the source to sinks k1 to kN, each through a file channel of its own.
func wiring(t *trial, n int) string {
	var text, channels, sinks string
	for i := 1; i <= n; i++ {
		channels += fmt.Sprintf(" c%d", i)
		sinks += fmt.Sprintf(" k%d", i)
		text += fmt.Sprintf(`
a1.channels.c%[1]d.type = file
a1.channels.c%[1]d.checkpointDir = %[2]s/c%[1]d/checkpoint
a1.channels.c%[1]d.dataDirs = %[2]s/c%[1]d/data
a1.sinks.k%[1]d.channel = c%[1]d
`, i, t.dataDir())
	}
	return fmt.Sprintf("a1.sources.r1.channels =%s\na1.channels =%[1]s\na1.sinks =%s\n%s", channels, sinks, text)
}

func streamSink(url string) string {
	return fmt.Sprintf(`
a1.sinks.k1.type = hdfs
a1.sinks.k1.hdfs.path = %s
a1.sinks.k1.hdfs.fileType = DataStream
a1.sinks.k1.hdfs.rollSize = %d
a1.sinks.k1.hdfs.rollCount = 0
a1.sinks.k1.hdfs.rollInterval = 0
`, url, rollSize)
}

// tunedConfig adds large batches, and a channel that never makes the source back off.
func tunedConfig(t *trial) string {
	text := plainConfig(t) + fmt.Sprintf(`
a1.sources.r1.batchSize = 10000
a1.channels.c1.transactionCapacity = 10000
a1.channels.c1.capacity = %d
`, max(t.lines+10_000, 1_000_000))
	if t.flow == toHBase {
		return text + tunedHBaseSink
	}
	if t.flow == toKafka {
		return text + `a1.sinks.k1.flumeBatchSize = 10000
a1.sinks.k1.kafka.producer.batch.size = 524288
a1.sinks.k1.kafka.producer.linger.ms = 20
`
	}
	if t.flow == throughKafka {
		text += `a1.channels.c1.kafka.producer.batch.size = 524288
a1.channels.c1.kafka.producer.linger.ms = 20
a1.channels.c1.kafka.consumer.max.poll.records = 10000
a1.channels.c1.kafka.consumer.max.partition.fetch.bytes = 4194304
`
	}
	if t.flow == fromKafka {
		text += tunedKafkaSource
	}
	// The sink hands every event to a pool thread: keep that to one, with no timer.
	return text + `a1.sinks.k1.hdfs.batchSize = 10000
a1.sinks.k1.hdfs.callTimeout = 0
a1.sinks.k1.hdfs.threadsPoolSize = 1
a1.sinks.k1.hdfs.useRawLocalFileSystem = true
`
}

func (t *trial) brokers() string { return strings.Join(t.bench.kafka.Brokers(), ",") }
