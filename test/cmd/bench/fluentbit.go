package main

import (
	"context"
	"fmt"
	"os/exec"

	"github.com/sluice-agent/sluice/test/services"
)

const fluentBitProgram = "fluent-bit"

// buffering is a Fluent Bit storage mode.
type buffering struct {
	service, input string // lines for those sections; paths are relative to the trial's folder
	readSize       string // the synced mode gains from large reads, and the memory mode loses
}

var (
	memoryBuffer = buffering{readSize: "1M"}
	diskBuffer   = buffering{
		service:  "    storage.path data/buffer\n",
		input:    "    storage.type filesystem\n    db data/position.db\n    db.locking on\n    db.sync off\n",
		readSize: "4M",
	}
	syncedDiskBuffer = buffering{
		service:  "    storage.path data/buffer\n    storage.sync full\n    storage.checksum on\n",
		input:    "    storage.type filesystem\n    db data/position.db\n    db.locking on\n    db.sync full\n",
		readSize: "16M",
	}
)

func fluentBit(name string, mode buffering) contender {
	start := func(_ context.Context, t *trial) (*services.Process, error) {
		conf, err := t.writeConfig(fluentBitConfig(t, mode))
		if err != nil {
			return nil, err
		}
		return t.startProcess(exec.Command(fluentBitProgram, "--config", conf))
	}
	return contender{name: name, program: fluentBitProgram, start: start}
}

func fluentBitConfig(t *trial, mode buffering) string {
	// file_cache_advise would drop the shared input from the page cache.
	text := fmt.Sprintf(`[SERVICE]
    flush %g
    grace 1
%s
[INPUT]
    name tail
    path %s
    read_from_head on
    buffer_chunk_size %s
    buffer_max_size %[4]s
    file_cache_advise off
%s
[OUTPUT]
    match *
    workers 1
`, t.flush.Seconds(), mode.service, t.inputPath, mode.readSize, mode.input)

	if t.flow == toLocal {
		return text + fmt.Sprintf(`    name file
    path %s
    file access.log
    format template
    template {log}
`, t.outputDir())
	}
	// The output sleeps for a second when its queue is full, so give it room for everything.
	return text + fmt.Sprintf(`    name kafka
    brokers %s
    topics %s
    format raw
    raw_log_key log
    rdkafka.acks all
    rdkafka.queue.buffering.max.messages 10000000
    rdkafka.queue.buffering.max.kbytes 2097151
`, t.brokers(), t.name)
}
