package main

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/sluice-agent/sluice/test/services"
)

// contender is a program in one configuration. Each runs until SIGTERM.
type contender struct {
	name    string
	program string // to be found on PATH, if not empty
	start   func(context.Context, *trial) (*services.Process, error)

	exitCode    int   // after SIGTERM
	localBuffer int64 // the most bytes of a local file that it holds back until the close
	jvm         bool  // starts cold in every run, and is slow to run
}

const jvmTerminated = 143

var (
	sluice = contender{name: "sluice", start: startSluice}

	// The heap is an ordinary one for a file channel, not the launcher's default of 20 MB.
	flume = contender{
		name:     "flume",
		start:    flumeStarter(plainConfig, "-Xmx512m"),
		exitCode: jvmTerminated, jvm: true,
		localBuffer: 16 << 10, // Hadoop's checksummed local file system ignores a flush
	}
	flumeTuned = contender{
		name:     "flume-tuned",
		start:    flumeStarter(tunedConfig, "-Xms1g", "-Xmx2g", "-XX:+UseParallelGC"),
		exitCode: jvmTerminated, jvm: true,
	}

	fluentBitMemory = fluentBit("fluent-bit-memory", memoryBuffer)
	fluentBitDisk   = fluentBit("fluent-bit-disk", diskBuffer)
	fluentBitSync   = fluentBit("fluent-bit-sync", syncedDiskBuffer)

	bareClient = contender{name: "bare-client", start: startBareClient}
	syncedCopy = contender{name: "synced-copy", start: startSyncedCopy}
)

func startSluice(_ context.Context, t *trial) (*services.Process, error) {
	conf, err := t.writeConfig(plainConfig(t))
	if err != nil {
		return nil, err
	}
	args := []string{"agent", "-n", "a1", "-f", conf, "--state-dir", filepath.Join(t.dataDir(), "state")}
	cmd := exec.Command(t.bench.sluice, append(args, t.bench.sluiceArgs...)...)
	cmd.Env = append(os.Environ(), t.bench.sluiceEnv...)
	if t.flow.usesHDFS() {
		cmd.Env = append(cmd.Env, "HADOOP_CONF_DIR="+t.bench.hdfs.ConfDir())
	}
	return t.startProcess(cmd)
}

func flumeStarter(config func(*trial) string, jvm ...string) func(context.Context, *trial) (*services.Process, error) {
	return func(ctx context.Context, t *trial) (*services.Process, error) {
		conf, err := t.writeConfig(config(t))
		if err != nil {
			return nil, err
		}
		options := services.FlumeOptions{Dir: t.dir, Name: "a1", ConfFile: conf, JVM: jvm}
		if t.flow.usesHDFS() {
			options.HadoopConfDir = t.bench.hdfs.ConfDir()
		}
		if t.flow == toHBase {
			options.HBaseConfDir, options.JVM = t.bench.hbase.ConfDir(), slices.Concat(jvm, services.HBaseOpens)
		}
		return services.StartFlume(ctx, options)
	}
}

func (t *trial) writeConfig(text string) (string, error) {
	path := filepath.Join(t.dir, "agent.conf")
	return path, os.WriteFile(path, []byte(text), 0o644)
}

func (t *trial) startProcess(cmd *exec.Cmd) (*services.Process, error) {
	cmd.Dir = t.dir
	return services.StartProcess(t.who.name, cmd, filepath.Join(t.dir, "agent.log"))
}
