package kafkaconsume

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"github.com/IBM/sarama"

	"github.com/sluice-agent/sluice/channel"
)

// A partition is one that the agent reads. While a fetcher runs, next, overrun
// and done are that fetcher's.
type partition struct {
	place
	stream stream
	cursor channel.Stream
	// next is the offset to read next.
	next int64
	// overrun says that next has turned out to lie beyond the partition's end.
	overrun bool
	// done says that a single pass has read all it will.
	done bool
}

func (p *partition) cursorAt(offset int64) channel.Cursor {
	return channel.Cursor{Stream: p.cursor, Position: offset}
}

// A reason explains in the log where reading starts.
type reason struct {
	level slog.Level
	text  string
}

var (
	fromCursor    = reason{slog.LevelInfo, "going on from the offsets in the channels"}
	fromGroup     = reason{slog.LevelInfo, "starting at the group's offsets"}
	fromZooKeeper = reason{slog.LevelInfo, "starting at the group's offsets in ZooKeeper"}
	fromEarliest  = reason{slog.LevelInfo, "the group has no offsets, so starting at the earliest"}
	fromLatest    = reason{slog.LevelInfo, "the group has no offsets, so starting at the end, as auto.offset.reset says"}
	wasReset      = reason{slog.LevelWarn, "the group's offsets were set by a tool or another kind of consumer, so starting from there"}
	wasDeleted    = reason{slog.LevelWarn, "the group's offsets were deleted or have expired, so reading again from the earliest"}
	wasRestored   = reason{slog.LevelWarn, "the group's offsets were deleted or have expired, so going on from those in the channels"}
	wasRecreated  = reason{slog.LevelWarn, "the topic was deleted and created again, so starting at the earliest; what was unread in the old one is gone"}
	wasTruncated  = reason{slog.LevelWarn, "the offset lies beyond the partition's end, as the topic was created again or cut back, so starting at the earliest"}
)

// evidence is all that bears on where to start a partition.
type evidence struct {
	topicID string
	// group is nil if the group has no offset.
	group *groupOffset
	// cursors are the positions of the partition's streams in the channels.
	cursors map[stream]int64
	// overrun is the stream, if any, that went beyond the partition's end.
	overrun stream
	reset   string
}

// A start is an offset, sarama.OffsetOldest or sarama.OffsetNewest. Its stream is
// zero unless an old one goes on.
type start struct {
	stream stream
	offset int64
	reason reason
}

// start reports false if nothing says where to start.
func (e evidence) start() (start, bool) {
	if e.group != nil {
		s, byAgent := e.group.stream()
		position, ours := e.cursors[s]
		switch {
		case !byAgent && len(e.cursors) > 0:
			return start{offset: e.group.offset, reason: wasReset}, true
		case byAgent && s.outlived(e.topicID):
			return start{offset: sarama.OffsetOldest, reason: wasRecreated}, true
		case byAgent && s == e.overrun:
			return start{offset: sarama.OffsetOldest, reason: wasTruncated}, true
		case byAgent && ours:
			return start{s, position, fromCursor}, true
		}
		return start{offset: e.group.offset, reason: fromGroup}, true
	}
	if len(e.cursors) == 0 {
		if e.reset == Latest {
			return start{offset: sarama.OffsetNewest, reason: fromLatest}, true
		}
		return start{offset: sarama.OffsetOldest, reason: fromEarliest}, e.reset == Earliest
	}
	s := slices.MinFunc(slices.Collect(maps.Keys(e.cursors)), func(a, b stream) int { return int(e.cursors[a] - e.cursors[b]) })
	switch {
	case s.outlived(e.topicID):
		return start{offset: sarama.OffsetOldest, reason: wasRecreated}, true
	case s == e.overrun:
		return start{offset: sarama.OffsetOldest, reason: wasTruncated}, true
	case e.reset == Earliest:
		return start{offset: sarama.OffsetOldest, reason: wasDeleted}, true
	}
	// Expiry looks the same as deletion, and must not skip to the end.
	return start{s, e.cursors[s], wasRestored}, true
}

// claim finds where to read each of a member's partitions. Before it returns, each
// stream is in the channels, and after that in the group's offsets.
func (c *Consumer) claim(ctx context.Context, m *member, l *layout) (map[place]*partition, error) {
	cursors := map[string]map[stream]int64{}
	for _, cursor := range c.out.Safe(c.owner) {
		if prefix, s, ok := parseCursorID(cursor.ID); ok {
			if cursors[prefix] == nil {
				cursors[prefix] = map[stream]int64{}
			}
			cursors[prefix][s] = cursor.Position
		}
	}
	starts, err := c.findStarts(ctx, m, l, cursors)
	if err != nil {
		return nil, err
	}
	partitions, offsets, told := map[place]*partition{}, map[place]groupOffset{}, map[reason][]string{}
	var marks []channel.Cursor
	for _, at := range sorted(starts) {
		start := starts[at]
		p := &partition{place: at, stream: start.stream, next: start.offset}
		if start.stream == (stream{}) {
			p.stream = newStream(l.topics[at.topic].id)
		}
		p.cursor = channel.Stream{Owner: c.owner, ID: p.stream.cursorID(l.clusterID, at)}
		marks = append(marks, p.cursorAt(start.offset))
		for s := range cursors[cursorPrefix(l.clusterID, at)] {
			if s != p.stream {
				marks = append(marks, channel.Cursor{Stream: channel.Stream{Owner: c.owner, ID: s.cursorID(l.clusterID, at)}, Forget: true})
			}
		}
		partitions[at], offsets[at] = p, p.stream.at(start.offset)
		if before := c.partitions[at]; before != nil && before.stream == p.stream {
			p.next = max(p.next, before.next) // what lies between waits in a memory channel
		} else {
			told[start.reason] = append(told[start.reason], fmt.Sprintf("%s@%d", at, start.offset))
		}
	}
	c.out.Mark(marks...)
	if err := c.out.Sync(ctx); err != nil {
		return nil, err
	}
	for r, list := range told {
		c.env.Log.Log(ctx, r.level, r.text, "group", c.config.Group, "offsets", strings.Join(list, " "))
	}
	return partitions, m.commit(ctx, offsets)
}

// findStarts returns a real offset for each assigned partition that still exists.
func (c *Consumer) findStarts(ctx context.Context, m *member, l *layout, cursors map[string]map[stream]int64) (map[place]start, error) {
	places := slices.DeleteFunc(slices.Clone(m.assigned), func(p place) bool { _, exists := l.leaders[p]; return !exists })
	group, err := m.committed(ctx, places)
	if err != nil {
		return nil, err
	}
	all := map[place]evidence{}
	var uncommitted []place
	for _, at := range places {
		e := evidence{topicID: l.topics[at.topic].id, cursors: cursors[cursorPrefix(l.clusterID, at)], reset: c.config.OffsetReset}
		if g, ok := group[at]; ok {
			e.group = &g
		} else {
			uncommitted = append(uncommitted, at)
		}
		if before := c.partitions[at]; before != nil && before.overrun {
			e.overrun = before.stream
		}
		if _, ok := c.first.leaders[at]; !ok {
			e.reset = Earliest // all that it holds has come since the agent started
		}
		all[at] = e
	}
	var migrated map[place]int64
	if c.config.ZooKeeper != "" && c.config.MigrateOffsets && len(uncommitted) > 0 {
		migrated, err = call(ctx, func() (map[place]int64, error) {
			return zooKeeperOffsets(c.config.ZooKeeper, c.config.Group, uncommitted)
		})
		if err != nil {
			return nil, fmt.Errorf("look for the group's old offsets (set migrateZookeeperOffsets = false if there are none): %w", err)
		}
	}
	starts, atBound := map[place]start{}, map[int64][]place{}
	for _, at := range places {
		s, ok := all[at].start()
		// A cursor that is still at ZooKeeper's offset is that of a migration which
		// was cut short before the group had it. Any other has superseded it.
		positions := slices.Collect(maps.Values(all[at].cursors))
		if offset, found := migrated[at]; found && (len(positions) == 0 || slices.Contains(positions, offset)) {
			s = start{offset: offset, reason: fromZooKeeper}
		} else if !ok {
			return nil, fmt.Errorf("group %s has no offset for %s, and auto.offset.reset is none: set one with kafka-consumer-groups", c.config.Group, at)
		}
		if starts[at] = s; s.offset < 0 {
			atBound[s.offset] = append(atBound[s.offset], at)
		}
	}
	for which, places := range atBound {
		offsets, err := m.bounds(ctx, l, places, which)
		if err != nil {
			return nil, err
		}
		for at, offset := range offsets {
			starts[at] = start{offset: offset, reason: starts[at].reason}
		}
	}
	return starts, nil
}
