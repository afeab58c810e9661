package channel_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-agent/sluice/channel"
	"github.com/sluice-agent/sluice/event"
)

var seeds = flag.Int("seeds", 6, "number of seeds for the tests against the model")

// The holder of a modelEvent is the index of a taker, or one of these.
const (
	free      = -1
	delivered = -2
)

type modelEvent struct {
	body     string
	headers  map[string]string
	stream   string // empty if it cannot be read again
	position int64
	holder   int
}

// A model says what a channel should do, and checks each step of a real one.
type model struct {
	*testing.T
	random    *rand.Rand
	dir, keys string
	capacity  int
	c         *opened
	takers    [2]*channel.Taker

	events    []modelEvent // by number
	positions map[string]int64
	notes     map[string]*channel.Note
}

func TestChannelAgreesWithModel(t *testing.T) {
	overStores(t, func(t *testing.T, keys string) {
		for seed := range uint64(*seeds) {
			t.Run(fmt.Sprint(seed), func(t *testing.T) {
				m := &model{
					T: t, random: rand.New(rand.NewPCG(seed, 0)), dir: t.TempDir(), keys: keys,
					positions: map[string]int64{}, notes: map[string]*channel.Note{},
				}
				m.open()
				m.mark() // as every source does first; without any data file, notes are in doubt
				m.check()
				steps := []func(){m.put, m.put, m.put, m.mark, m.take, m.take, m.take, m.take, m.commit, m.commit, m.commit, m.release}
				for range 200 {
					if m.random.IntN(40) == 0 {
						m.reopen()
					}
					steps[m.random.IntN(len(steps))]()
					m.check()
				}
				m.reopen()
				var want []string
				for _, n := range m.heldBy(free) {
					want = append(want, m.events[n].body)
				}
				if got := m.c.drain(); !slices.Equal(got, want) {
					t.Fatalf("the last %d events are not the %d that were left", len(got), len(want))
				}
			})
		}
	})
}

func (m *model) open() {
	m.capacity = 1 + m.random.IntN(60) // at times less than the backlog
	keys := fmt.Sprintf("%s capacity=%d", m.keys, m.capacity)
	if m.keys == fileKeys {
		keys += fmt.Sprintf(" dataDirs=@/data,@/more maxFileSize=%d", 1+m.random.IntN(100_000))
	}
	m.c = open(m.T, m.dir, keys)
	m.takers = [2]*channel.Taker{m.c.NewTaker(m.c.env), m.c.NewTaker(m.c.env)}
}

func (m *model) heldBy(holder int) (numbers []uint64) {
	for n, e := range m.events {
		if e.holder == holder {
			numbers = append(numbers, uint64(n))
		}
	}
	return numbers
}

func (m *model) size() int { return len(m.events) - len(m.heldBy(delivered)) }

func cursorAt(stream string, position int64) channel.Cursor {
	return channel.Cursor{Stream: channel.Stream{Owner: "owner", ID: stream}, Position: position, Data: []byte("of " + stream)}
}

// put offers a batch that may start with events that the channel has had.
func (m *model) put() {
	stream := []string{"", "x", "y"}[m.random.IntN(3)]
	from := max(m.positions[stream]-m.random.Int64N(4), 0)
	b := &event.Batch{Headers: []event.Header{{Name: "stream", Value: stream}}}
	var own []event.Value
	var offered []modelEvent
	for i := range 1 + m.random.Int64N(12) {
		e := modelEvent{stream: stream, position: from + i + 1, holder: free, headers: map[string]string{"stream": stream}}
		e.body = strings.Repeat(fmt.Sprint(m.random.Int(), "\n\xff"), []int{0, 1, 1, 300}[m.random.IntN(4)])
		v := []event.Value{{}, {Present: true}, {Text: fmt.Sprint(e.position), Present: true}}[m.random.IntN(3)]
		if v.Present {
			e.headers["own"] = v.Text
		}
		b.Append([]byte(e.body))
		b.Positions, own = append(b.Positions, e.position), append(own, v)
		if stream == "" || e.position > m.positions[stream] {
			offered = append(offered, e)
		}
	}
	b.SetColumn("own", own)
	var cursor *channel.Cursor
	if stream != "" {
		cursor = new(cursorAt(stream, b.Positions[b.Len()-1]))
	}
	fits := min(len(offered), max(m.capacity-m.size(), 0))
	if left := m.c.Put(ended(), b, cursor); left != len(offered)-fits {
		m.Fatalf("%d events were left out, want %d", left, len(offered)-fits)
	}
	m.events = append(m.events, offered[:fits]...)
	if fits > 0 && stream != "" {
		m.positions[stream] = offered[fits-1].position
	}
}

func (m *model) mark() {
	stream := []string{"x", "y"}[m.random.IntN(2)]
	position := m.positions[stream] + m.random.Int64N(5) - 2
	m.c.Mark([]channel.Cursor{cursorAt(stream, position)})
	if position >= m.positions[stream] {
		m.positions[stream] = position
	}
	// A stream that comes and goes must leave nothing behind.
	brief := cursorAt("brief", 1)
	m.c.Mark([]channel.Cursor{brief})
	m.c.Mark([]channel.Cursor{{Stream: brief.Stream, Forget: true}})
}

func (m *model) take() {
	who := m.random.IntN(2)
	block, err := m.takers[who].Take()
	must(m, err)
	want := m.heldBy(free)
	if (block.Batch == nil) != (len(want) == 0) || block.Batch != nil && (block.First != want[0] || block.Len() == 0) {
		m.Fatalf("took %d to %d, want the first of %v", block.First, block.End(), want)
	}
	for n := block.First; n < block.End(); n++ {
		if m.events[n].holder != free {
			m.Fatalf("event %d was taken twice", n)
		}
		m.events[n].holder = who
	}
	m.checkContent(block)
}

func (m *model) checkContent(block channel.Block) {
	for n := block.First; n < block.End(); n++ {
		e, i := m.events[n], int(n-block.First)
		if string(block.Body(i)) != e.body || !maps.Equal(block.HeaderMap(i), e.headers) {
			m.Fatalf("event %d is %.40q %v, want %.40q %v", n, block.Body(i), block.HeaderMap(i), e.body, e.headers)
		}
	}
}

// pass hands some of a taker's events, or all, to another holder.
func (m *model) pass(who, holder int) (events channel.Set) {
	all := m.random.IntN(2) == 0
	for _, n := range m.heldBy(who) {
		if all || m.random.IntN(2) == 0 {
			m.events[n].holder, events = holder, events.Append(n, n+1)
		}
	}
	return events
}

func (m *model) commit() {
	who := m.random.IntN(2)
	events := m.pass(who, delivered)
	key := fmt.Sprint("note", m.random.IntN(3))
	var notes map[string]*channel.Note
	switch m.random.IntN(3) {
	case 0:
		m.notes[key] = &channel.Note{Kind: "kind", Data: fmt.Append(nil, m.random.Int()), Holds: m.takers[who].Held().Minus(events)}
		notes = map[string]*channel.Note{key: m.notes[key]}
	case 1:
		delete(m.notes, key)
		notes = map[string]*channel.Note{key: nil}
	}
	must(m, m.takers[who].Commit(events, notes))
}

func (m *model) release() {
	who := m.random.IntN(2)
	m.takers[who].Release(m.pass(who, free))
	blocks, err := m.takers[who].ReadHeld()
	must(m, err)
	var read channel.Set
	for _, block := range blocks {
		m.checkContent(block)
		read = read.Append(block.First, block.End())
	}
	if held := m.takers[who].Held(); !slices.Equal(read, held) || held.Len() != len(m.heldBy(who)) {
		m.Fatalf("read %v and holds %v, want %v", read, held, m.heldBy(who))
	}
}

func (m *model) cursors() map[string]int64 {
	positions := map[string]int64{}
	for _, c := range m.c.Cursors("owner") {
		if positions[c.ID] = c.Position; string(c.Data) != "of "+c.ID {
			m.Fatalf("the cursor of %s has the data %q", c.ID, c.Data)
		}
	}
	return positions
}

func (m *model) check() {
	must(m, m.c.Sync(m.Context()))
	if m.c.Size() != m.size() {
		m.Fatalf("the size is %d, want %d", m.c.Size(), m.size())
	}
	got := m.cursors()
	if m.c.Durable() || m.size() == 0 {
		if !maps.Equal(got, m.positions) {
			m.Fatalf("the cursors are %v, want %v", got, m.positions)
		}
		return
	}
	for n, e := range m.events {
		if e.holder != delivered && got[e.stream] >= e.position {
			m.Fatalf("the cursors %v have passed event %d, which a crash would lose", got, n)
		}
	}
}

func (m *model) reopen() {
	cursors, lost := m.cursors(), 0
	m.c.close()
	for n, e := range m.events {
		if e.holder != delivered {
			m.events[n].holder = free
			if e.stream == "" && !m.c.Durable() {
				lost++
			}
		}
	}
	if m.c.lost() != lost || m.c.log.Len() > 0 {
		m.Fatalf("%d events were counted as lost, want %d; the log is %q", m.c.lost(), lost, m.c.log)
	}
	if !m.c.Durable() {
		m.events, m.positions = nil, cursors
		for _, note := range m.notes {
			note.Holds = nil
		}
	}
	m.open()
	if !reflect.DeepEqual(m.c.notes, m.notes) {
		m.Fatalf("the notes are %v, want %v", m.c.notes, m.notes)
	}
	m.check()
}
