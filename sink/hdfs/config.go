// Package hdfs is the sink that writes rolling files, on HDFS or the local
// disk, under Flume's names.
package hdfs

import (
	"errors"
	"strings"
	"time"

	"github.com/sluice-agent/sluice/channel"
	"github.com/sluice-agent/sluice/component"
	"github.com/sluice-agent/sluice/conf"
	"github.com/sluice-agent/sluice/internal/filesink"
	"github.com/sluice-agent/sluice/internal/filesystem"
	"github.com/sluice-agent/sluice/internal/format"
	"github.com/sluice-agent/sluice/internal/hadoop"
	"github.com/sluice-agent/sluice/internal/pathtemplate"
	"github.com/sluice-agent/sluice/sink"
)

func init() {
	sink.Types.Register(conf.Type[sink.Open]{
		Name:      "hdfs",
		Class:     "org.apache.flume.sink.hdfs.HDFSEventSink",
		Help:      "Writes rolling files to HDFS or the local disk.",
		Configure: configure,
	})
}

// The values of hdfs.fileType.
const sequence, plain, compressed = "SequenceFile", "DataStream", "CompressedStream"

func configure(s *conf.Section) sink.Open {
	var c filesink.Config
	var l layout
	dir := configureLocation(s, &c)
	l.template = configureTemplate(s, dir)
	fileType := s.Choice("hdfs.fileType", sequence, []string{sequence, plain, compressed}, "Kind of file. `DataStream` is plain text.")
	c.Format = configureFormat(s, fileType)
	configureNames(s, &l, fileType, c.Format.Extension())
	configureRolls(s, &c, &l)

	s.Refused("this version of sluice does not support Kerberos", "hdfs.kerberosPrincipal", "hdfs.kerberosKeytab")
	s.Unused("Events are written a block at a time.", "hdfs.batchSize", "hdfs.txnEventMax")
	s.Unused("Files are worked on in parallel as needed.", "hdfs.threadsPoolSize", "hdfs.rollTimerPoolSize")
	s.Unused("Closing and renaming are tried until they succeed.", "hdfs.closeTries", "hdfs.retryInterval")
	s.Unused("Files never roll for lack of replicas.", "hdfs.minBlockReplicas")
	s.Unused("Local files never get a `.crc` companion.", "hdfs.useRawLocalFileSystem")

	return func(env *component.Env, in *channel.Taker) (sink.Sink, error) {
		env.Log.Info("writing files", "to", c.Root+dir)
		c, l := c, l
		l.env, c.Layout = env, &l
		return filesink.New(c, env, in)
	}
}

// configureLocation finds the file system, and returns the folder on it.
func configureLocation(s *conf.Section, c *filesink.Config) string {
	path := s.String("hdfs.path", "", "Folder of the files, with escapes: `hdfs://host:port/dir`, `file:///dir`, or a path on `fs.defaultFS`.", conf.Required())
	c.Access.User = s.String("hdfs.proxyUser", "", "User to act as. Otherwise `HADOOP_USER_NAME`, or the user that runs the agent.")
	c.Access.Timeout = s.Duration("hdfs.callTimeout", 30000, time.Millisecond, "Longest wait for a server; 0 is no limit.")
	if path == "" {
		return "/"
	}
	var err error
	if c.Access.Hadoop, err = hadoop.Load(s.Host.ConfDir, s.Host.Properties); err != nil {
		s.HostErrorf("hdfs.path", "%v", err)
	}
	root, dir, err := filesystem.Resolve(path, c.Access.Hadoop, c.Access.User)
	if errors.Is(err, filesystem.ErrNoDefaultFS) {
		s.HostErrorf("hdfs.path", "hdfs.path: %v", err)
		return path
	} else if err != nil {
		s.Errorf("hdfs.path", "hdfs.path: %v", err)
		return "/"
	}
	c.Root = root
	return dir
}

func configureTemplate(s *conf.Section, dir string) *pathtemplate.Template {
	prefix := s.String("hdfs.filePrefix", "FlumeData", "Start of the file names, with escapes.")
	o := pathtemplate.Options{Path: true}
	o.LocalTime = s.Bool("hdfs.useLocalTimeStamp", false, "Take the time for escapes from the clock, and not from the `timestamp` header.")
	var err error
	if o.Zone, err = pathtemplate.LoadZone(s.String("hdfs.timeZone", s.Host.Properties["user.timezone"],
		"Zone of the time escapes, such as `Asia/Shanghai`. Otherwise `-Duser.timezone`, or the machine's.")); err != nil {
		s.Warnf("hdfs.timeZone", "hdfs.timeZone: %v", err)
	}

	round := s.Bool("hdfs.round", false, "Round the time down.")
	unit := s.String("hdfs.roundUnit", "second", "The field that is rounded: `second`, `minute` or `hour`.")
	o.RoundValue = s.Int("hdfs.roundValue", 1, "It is rounded to a multiple of this.")
	if round {
		most := 60
		switch strings.ToLower(unit) {
		case "second":
			o.RoundUnit = time.Second
		case "minute":
			o.RoundUnit = time.Minute
		case "hour":
			o.RoundUnit, most = time.Hour, 24
		default:
			s.Warnf("hdfs.roundUnit", "hdfs.roundUnit %s turns rounding off; write second, minute or hour", unit)
		}
		if o.RoundUnit != 0 && (o.RoundValue < 1 || o.RoundValue > most) {
			s.Errorf("hdfs.roundValue", "hdfs.roundValue is %d; with the unit %s, write 1 to %d", o.RoundValue, unit, most)
			o.RoundValue = 1
		}
	}

	template, warnings, err := pathtemplate.Compile(dir+"/"+prefix, o)
	if err != nil {
		s.Errorf("hdfs.path", "hdfs.path with hdfs.filePrefix: %v", err)
	}
	for _, warning := range warnings {
		s.Warnf("hdfs.path", "hdfs.path with hdfs.filePrefix: %s", warning)
	}
	return template
}

func configureFormat(s *conf.Section, fileType string) format.Format {
	values := s.String("hdfs.writeFormat", "Writable", "Class of a SequenceFile's values: `Writable` (BytesWritable) or `Text`.")
	codecName := s.String("hdfs.codeC", "", "Compression: `gzip` or `deflate`.")
	stream := filesink.Serializer(s, "serializer")

	var codec *format.Codec
	if codecName != "" && (fileType != sequence || !strings.EqualFold(codecName, "none")) {
		var err error
		if codec, err = format.LookupCodec(codecName); err != nil {
			s.Errorf("hdfs.codeC", "hdfs.codeC: %v", err)
			return stream
		}
	}
	switch {
	case fileType == plain && codec != nil:
		s.Errorf("hdfs.codeC", "a DataStream is not compressed; set hdfs.fileType = CompressedStream, or remove hdfs.codeC")
	case fileType == compressed && codec == nil:
		s.Errorf("hdfs.fileType", "a CompressedStream needs a codec; set hdfs.codeC = gzip (with a capital C)")
	case fileType == compressed:
		return format.Compressed(stream, codec)
	case fileType == sequence:
		text := strings.EqualFold(values, "Text")
		if !text && !strings.EqualFold(values, "Writable") {
			s.Errorf("hdfs.writeFormat", "hdfs.writeFormat is %s; write Text or Writable", values)
		} else if text && !s.Has("hdfs.fileType") {
			s.Warnf("hdfs.writeFormat", "the files will be binary SequenceFiles of Text values; for plain text set hdfs.fileType = DataStream")
		}
		return format.SequenceFile(text, codec)
	}
	return stream
}

func configureNames(s *conf.Section, l *layout, fileType, codecExtension string) {
	l.extension = s.String("hdfs.fileSuffix", "", "End of the file names, in place of the codec's extension.")
	l.inUsePrefix = s.String("hdfs.inUsePrefix", "", "Put before the name of an open file. Hadoop jobs skip names that start with `_` or `.`.")
	l.inUseSuffix = s.String("hdfs.inUseSuffix", ".tmp", "Put after the name of an open file.")
	if s.Bool("hdfs.emptyInUseSuffix", false, "Put nothing after it.") {
		l.inUseSuffix = ""
	}
	if l.extension == "" {
		l.extension = codecExtension
	} else if !strings.HasSuffix(l.extension, codecExtension) && fileType == compressed {
		s.Warnf("hdfs.fileSuffix", "hdfs.fileSuffix replaces the extension %s, by which readers know the codec; end it with that", codecExtension)
	}
}

func configureRolls(s *conf.Section, c *filesink.Config, l *layout) {
	l.rollInterval = s.Duration("hdfs.rollInterval", 30, time.Second, "Age at which a file is closed; 0 is never.")
	c.RollSize = s.Int("hdfs.rollSize", 1024, "Bytes of bodies, before compression, at which a file is full; 0 is no limit.")
	c.RollCount = s.Int("hdfs.rollCount", 10, "Events at which a file is full; 0 is no limit.")
	c.IdleTimeout = s.Duration("hdfs.idleTimeout", 0, time.Second, "Time without events after which a file is closed; 0 is never.")
	c.MaxOpenFiles = s.Int("hdfs.maxOpenFiles", 5000, "Beyond this many open files, the least recently used is closed.", conf.AtLeast(1))
	switch {
	case !s.Has("hdfs.rollCount"):
		s.Warnf("hdfs.rollCount", "by default a file holds at most 10 events; for larger files set hdfs.rollCount = 0 and hdfs.rollSize = 134217728")
	case !s.Has("hdfs.rollSize"):
		s.Warnf("hdfs.rollSize", "by default a file is full at 1024 bytes; for larger files set hdfs.rollSize = 134217728")
	}
	if l.rollInterval <= 0 && c.IdleTimeout <= 0 {
		s.Warnf("hdfs.rollInterval", "a file that gets no more events keeps its in-use name until the agent stops; set hdfs.idleTimeout or hdfs.rollInterval")
	}
}
