package kafkaconsume

import (
	"crypto/rand"
	"fmt"
	"strconv"
	"strings"
)

// A stream is one pass through a partition. Cursors never move back, so each
// rewind is a new stream.
type stream struct {
	// token is random, and topicID that of the topic when the stream began.
	token, topicID string
}

func newStream(topicID string) stream {
	return stream{rand.Text()[:16], topicID}
}

// cursorPrefix is what the cursor ids of all streams of a partition start with.
func cursorPrefix(clusterID string, p place) string {
	return fmt.Sprintf("%s %s %d", clusterID, p.topic, p.number)
}

func (s stream) cursorID(clusterID string, p place) string {
	return cursorPrefix(clusterID, p) + " " + s.token + " " + s.topicID
}

func parseCursorID(id string) (prefix string, s stream, ok bool) {
	fields := strings.Split(id, " ")
	if len(fields) != 5 {
		return "", stream{}, false
	}
	return strings.Join(fields[:3], " "), stream{fields[3], fields[4]}, true
}

// at returns the group's offset for a position in the stream. The metadata
// repeats the offset, as some tools change the one and keep the other.
func (s stream) at(offset int64) groupOffset {
	return groupOffset{offset, "sluice " + s.token + " " + s.topicID + " " + strconv.FormatInt(offset, 10)}
}

// stream returns the stream whose reader committed g, if that was an agent.
func (g groupOffset) stream() (stream, bool) {
	fields := strings.Split(g.metadata, " ")
	if len(fields) != 4 {
		return stream{}, false
	}
	s := stream{fields[1], fields[2]}
	return s, s.at(g.offset) == g
}

// outlived reports whether the stream's topic has given way to another of its name.
func (s stream) outlived(topicID string) bool {
	return s.topicID != "" && topicID != "" && s.topicID != topicID
}
