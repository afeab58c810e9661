package hbase

import (
	"time"

	"github.com/sluice-agent/sluice/channel"
	"github.com/sluice-agent/sluice/sink/hbase/internal/client"
)

// simpleSerializer stores the body in one column, and counts the events.
func simpleSerializer(k *serializerKeys, family string) func() format {
	const prefixKey, suffixKey = "serializer.rowPrefix", "serializer.suffix"
	column := []byte(k.text("serializer.payloadColumn", "pCol", "The column of the body."))
	prefix := k.text(prefixKey, "default", "Start of the row keys.")
	suffix := k.text(suffixKey, "uuid", "Rest of the row keys: `uuid`, `random`, `timestamp` or `nano`.")
	count := &counter{
		row: k.text("serializer.incrementRow", "incRow", "The row of the counter of events."), family: family,
		qualifier: k.text("serializer.incrementColumn", "iCol", "Its column."),
	}
	return func() format {
		switch suffix {
		case "uuid", "random":
		case "timestamp", "nano":
			k.Warnf(suffixKey, "events with the same time would overwrite each other, so the %s in a row key is followed by -<channel>-<number>", suffix)
		default:
			k.Warnf(suffixKey, "%s is %q, which is not uuid, random, timestamp or nano, so uuid applies", suffixKey, suffix)
		}
		if max(len(prefix), len(count.row)) > client.MaxKey-64 {
			k.Errorf(prefixKey, "HBase takes row keys of %d bytes; shorten %s or serializer.incrementRow", client.MaxKey, prefixKey)
		}
		return format{counter: count, serialize: func(r *draft, b channel.Block, i int) error {
			r.key = append(r.key, prefix...)
			switch n := b.First + uint64(i); suffix {
			case "random":
				r.key = r.ids.appendLong(r.key, n)
			case "timestamp":
				r.key = r.ids.appendTimed(r.key, b.Received, n)
			case "nano":
				r.key = r.ids.appendTimed(r.key, b.Received*int64(time.Millisecond), n)
			default:
				r.key = r.ids.appendUUID(r.key, b.Received, n)
			}
			r.add(family, column, b.Body(i))
			return nil
		}}
	}
}
