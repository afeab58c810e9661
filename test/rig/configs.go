package rig

// Parts of configs for agent a1. A later line overrides an earlier one.
const (
	// TailSource is source r1, which reads in/*.log into channel c1.
	TailSource = `
a1.sources = r1
a1.sources.r1.type = TAILDIR
a1.sources.r1.channels = c1
a1.sources.r1.positionFile = positions.json
a1.sources.r1.filegroups = g
a1.sources.r1.filegroups.g = in/.*\\.log`

	// FileChannel is channel c1, in the folders checkpoint and data.
	FileChannel = `
a1.channels = c1
a1.channels.c1.type = file
a1.channels.c1.checkpointDir = checkpoint
a1.channels.c1.dataDirs = data`

	// MemoryChannel is channel c1, with its default capacity.
	MemoryChannel = `
a1.channels = c1
a1.channels.c1.type = memory`

	// TextSink is sink k1, which writes c1 to one text file at a time in the folder out.
	TextSink = `
a1.sinks = k1
a1.sinks.k1.type = hdfs
a1.sinks.k1.channel = c1
a1.sinks.k1.hdfs.path = file://@DIR@/out
a1.sinks.k1.hdfs.fileType = DataStream
a1.sinks.k1.hdfs.rollInterval = 3600
a1.sinks.k1.hdfs.rollSize = 0
a1.sinks.k1.hdfs.rollCount = 0`
)
