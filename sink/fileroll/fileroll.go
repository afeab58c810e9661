// Package fileroll is the sink that writes a new local file at fixed intervals.
package fileroll

import (
	"fmt"
	"path/filepath"
	"time"

	"github.com/sluice-agent/sluice/channel"
	"github.com/sluice-agent/sluice/component"
	"github.com/sluice-agent/sluice/conf"
	"github.com/sluice-agent/sluice/event"
	"github.com/sluice-agent/sluice/internal/filesink"
	"github.com/sluice-agent/sluice/sink"
)

func init() {
	sink.Types.Register(conf.Type[sink.Open]{
		Name:      "file_roll",
		Class:     "org.apache.flume.sink.RollingFileSink",
		Help:      "Writes a new local file at fixed intervals. An open file already has its final name.",
		Configure: configure,
	})
}

func configure(s *conf.Section) sink.Open {
	l := layout{
		dir:      s.Path("sink.directory", "", "Folder of the files; created if needed.", conf.Required()),
		interval: s.Duration("sink.rollInterval", 30, time.Second, "Time from one file to the next; 0 is never."),
		byRollTime: s.Choice("sink.pathManager", "DEFAULT", []string{"DEFAULT", "ROLLTIME"},
			"Names are `<prefix><start in epoch ms>-<n>`, or with `ROLLTIME` `<prefix><yyyyMMddHHmmss>-<n>`.") == "ROLLTIME",
		prefix:    s.String("sink.pathManager.prefix", "", "Start of the file names."),
		extension: s.String("sink.pathManager.extension", "", "End of the file names, after a dot."),
	}
	if l.extension != "" {
		l.extension = "." + l.extension
	}
	format := filesink.Serializer(s, "sink.serializer")
	s.Unused("Events are written a block at a time.", "sink.batchSize")
	return func(env *component.Env, in *channel.Taker) (sink.Sink, error) {
		l := l
		l.start = time.Now()
		return filesink.New(filesink.Config{Root: "file://", Layout: &l, Format: format}, env, in)
	}
}

// layout has one bucket, the folder.
type layout struct {
	dir, prefix, extension string
	interval               time.Duration
	byRollTime             bool

	start  time.Time
	series string
	number int
}

func (l *layout) Bucket(b *event.Batch, _ int, _ time.Time) (string, int, error) {
	return l.dir, b.Len(), nil
}

func (l *layout) NewFile(_ string, _ bool, now time.Time) filesink.Name {
	series := fmt.Sprint(l.start.UnixMilli())
	if l.byRollTime {
		series = now.Format("20060102150405")
	}
	if series != l.series {
		l.series, l.number = series, 0
	}
	l.number++
	name := filesink.Name{Stem: filepath.Join(l.dir, fmt.Sprintf("%s%s-%d", l.prefix, series, l.number)), Extension: l.extension}
	name.InUse = name.Stem + name.Extension
	if l.interval > 0 {
		name.Until = now.Add(l.interval - now.Sub(l.start)%l.interval)
	}
	return name
}

// Taken needs no jump: files are too rare for two writers to keep clashing.
func (l *layout) Taken() {}
