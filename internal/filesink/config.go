// Package filesink writes a channel's events into rolling files, exactly once,
// on any file system.
//
// Each file has a note in the channel from before it is created until it has
// its final name. The note holds the file's identity and its committed length,
// which changes in the same transaction that acknowledges the events. So after
// any failure a file can be cut back to just what was acknowledged.
package filesink

import (
	"strings"
	"time"

	"github.com/sluice-agent/sluice/conf"
	"github.com/sluice-agent/sluice/event"
	"github.com/sluice-agent/sluice/internal/filesystem"
	"github.com/sluice-agent/sluice/internal/format"
)

// Config says where and how files are written. A limit of 0 or less is off.
type Config struct {
	// Root and Access open the file system.
	Root   string
	Access filesystem.Options
	Layout Layout
	Format format.Format

	// RollSize counts body bytes. Like RollCount it is tested before each event.
	RollSize, RollCount int
	IdleTimeout         time.Duration
	MaxOpenFiles        int
}

// A Layout decides which file an event goes to. A bucket has one open file.
type Layout interface {
	// Bucket returns the bucket of event from, and the end of the run of events
	// that share it.
	Bucket(b *event.Batch, from int, now time.Time) (bucket string, end int, err error)
	// NewFile names a bucket's next file. rolled says that the one before it has
	// just become full.
	NewFile(bucket string, rolled bool, now time.Time) Name
	// Taken reports that a name was in use, so the next should be well clear of it.
	Taken()
}

// A Name says what a file is called, and for how long it may be written.
type Name struct {
	// InUse is the path while the file is open; Stem+Extension is the final one.
	InUse, Stem, Extension string
	// Until is when the file rolls, unless it is zero.
	Until time.Time
}

// Serializer declares and reads the keys, named by key, that say how events
// become a stream of bytes.
func Serializer(s *conf.Section, key string) format.Format {
	const class = "org.apache.flume.serialization.BodyTextEventSerializer$Builder"
	if name := s.String(key, "text", "How events are written. `text` is the body and a line feed."); !strings.EqualFold(name, "text") && name != class {
		s.Errorf(key, "%s %s is not supported; use text", key, name)
	}
	return format.Text(s.Bool(key+".appendNewline", true, "End each event with a line feed."))
}
