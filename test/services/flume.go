package services

import (
	"context"
	"os"
	"path/filepath"
)

var flumeJars = jarSet{"flume", []string{
	"org.apache.flume:flume-ng-node:" + FlumeVersion,
	"org.apache.flume.flume-ng-sources:flume-taildir-source:" + FlumeVersion,
	"org.apache.flume.flume-ng-sources:flume-kafka-source:" + FlumeVersion,
	"org.apache.flume.flume-ng-channels:flume-file-channel:" + FlumeVersion,
	"org.apache.flume.flume-ng-channels:flume-kafka-channel:" + FlumeVersion,
	"org.apache.flume.flume-ng-sinks:flume-hdfs-sink:" + FlumeVersion,
	"org.apache.flume.flume-ng-sinks:flume-ng-kafka-sink:" + FlumeVersion,
	"org.apache.hadoop:hadoop-client-api:" + HadoopVersion,
	"org.apache.hadoop:hadoop-client-runtime:" + HadoopVersion,
}}

// FlumeOptions describes an agent. Dir, Name and ConfFile are required.
type FlumeOptions struct {
	Dir           string   // the agent's working and home folder; its log is flume.log there
	Name          string   // the agent's name in the config
	ConfFile      string   // absolute, or relative to Dir
	HadoopConfDir string   // such as HDFS.ConfDir
	HBaseConfDir  string   // such as HBase.ConfDir; it gives the agent the hbase2 sink in place of those for HDFS and Kafka
	JVM           []string // replaces the small heap and quick-start options
}

// StartFlume starts an Apache Flume agent and returns at once. Process.Stop
// shuts it down in good order, with the JVM's exit code 143.
func StartFlume(ctx context.Context, options FlumeOptions) (*Process, error) {
	dir, err := makeDir(options.Dir)
	if err != nil {
		return nil, err
	}
	jars, confDir := flumeJars, options.HadoopConfDir
	if options.HBaseConfDir != "" {
		jars, confDir = flumeHBaseJars, options.HBaseConfDir
	}
	classPath, err := jars.classPath(ctx)
	if err != nil {
		return nil, err
	}
	if confDir != "" {
		classPath = confDir + string(os.PathListSeparator) + classPath
	}
	cmd := javaServer(classPath, options.JVM,
		"-Duser.home="+dir, // channels and position files default to ~/.flume
		"org.apache.flume.node.Application", "--no-reload-conf", "--name", options.Name, "--conf-file", options.ConfFile)
	cmd.Dir = dir
	return StartProcess("flume", cmd, filepath.Join(dir, "flume.log"))
}
