package hbase

import (
	"maps"
	"slices"
	"strings"

	"github.com/sluice-agent/sluice/channel"
	"github.com/sluice-agent/sluice/conf"
	"github.com/sluice-agent/sluice/sink/hbase/internal/client"
)

// A format says how events become rows.
type format struct {
	// serialize fills in the row of event i. An error is the reason why there is none.
	serialize func(r *draft, b channel.Block, i int) error
	// families are those that it writes to besides columnFamily.
	families []string
	// counter, unless nil, counts the stored events.
	counter *counter
}

type counter struct{ row, family, qualifier string }

// A draft is the row that is being made. It is reused from event to event.
type draft struct {
	ids   *ids
	key   []byte
	cells []client.Cell
}

func (r *draft) add(family string, qualifier, value []byte) {
	r.cells = append(r.cells, client.Cell{Family: family, Qualifier: qualifier, Value: value})
}

var serializerClasses = map[string]string{
	"org.apache.flume.sink.hbase.SimpleHbaseEventSerializer":      "simple",
	"org.apache.flume.sink.hbase.SimpleAsyncHbaseEventSerializer": "simple",
	"org.apache.flume.sink.hbase2.SimpleHBase2EventSerializer":    "simple",
	"org.apache.flume.sink.hbase.RegexHbaseEventSerializer":       "regex",
	"org.apache.flume.sink.hbase2.RegexHBase2EventSerializer":     "regex",
}

// A serializer declares its keys. It checks them only if build is called.
type serializer func(k *serializerKeys, family string) (build func() format)

// serializerKeys reads the keys of one serializer, and remembers their names.
type serializerKeys struct {
	*conf.Section
	serializer string
	names      []string
}

// declare returns a key's help, which names its serializer.
func (k *serializerKeys) declare(name, help string) string {
	k.names = append(k.names, name)
	return "`" + k.serializer + "`: " + help
}

func (k *serializerKeys) text(name, def, help string) string {
	return k.String(name, def, k.declare(name, help))
}

func (k *serializerKeys) flag(name, help string) bool {
	return k.Bool(name, false, k.declare(name, help))
}

func configureFormat(s *conf.Section, family string) (f format) {
	written := s.String("serializer", "simple", "`simple`, `regex`, `json`, or the class of one of Flume's.")
	chosen, isClass := serializerClasses[written]
	if !isClass {
		chosen = strings.ToLower(written)
	}
	serializers := map[string]serializer{"simple": simpleSerializer, "regex": regexSerializer, "json": jsonSerializer}
	if serializers[chosen] == nil {
		reportSerializer(s, written)
		s.Unused("They belong to an unknown serializer.", "serializer.")
		return f
	}
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(serializers))) {
		keys := &serializerKeys{Section: s, serializer: name}
		if build := serializers[name](keys, family); name == chosen {
			f = build()
			continue
		}
		for _, key := range keys.names {
			if s.Has(key) {
				s.Warnf(key, "%s has no effect, as the serializer is %s; remove it, or set serializer = %s", key, chosen, name)
			}
		}
	}
	return f
}

func reportSerializer(s *conf.Section, written string) {
	const offer = "the serializers are simple, regex and json"
	name := written[strings.LastIndexByte(written, '.')+1:]
	for _, class := range slices.Sorted(maps.Keys(serializerClasses)) {
		if strings.HasSuffix(strings.ToLower(class), "."+strings.ToLower(name)) {
			s.Errorf("serializer", "unknown serializer %q; did you mean %s?", written, class)
			return
		}
	}
	if name == written {
		s.Errorf("serializer", "unknown serializer %q; %s", written, offer)
		return
	}
	s.Errorf("serializer", "%q is a custom Java class, and sluice runs no Java; %s, of which the last two split an event into columns", written, offer)
}
