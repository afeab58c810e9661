// Package event defines the batch, the unit of work that sources, channels and
// sinks pass around.
package event

import (
	"slices"
	"sort"
)

// MaxBatchBytes is the most that the bodies of one batch may add up to.
const MaxBatchBytes = 1 << 30

// A Batch is a run of events whose bodies share one slab of bytes.
//
// A batch belongs to its source, then to the interceptors. Once it has been put
// into a channel it is shared, and nobody may change it.
type Batch struct {
	// Data holds the bodies back to back, each followed by a line feed that is
	// not part of it, so that text output is a single write.
	Data []byte
	// Slab, if set, is the reusable memory that Data lies in.
	Slab *Slab
	// Bounds has one entry more than there are events. Event i and its line
	// feed are Data[Bounds[i]:Bounds[i+1]].
	Bounds []uint32
	// Received is when the agent read the events, in epoch milliseconds.
	Received int64
	// Headers are those that all events have in common.
	Headers []Header
	// Columns are the headers that differ between events. No name is both here
	// and in Headers.
	Columns []Column
	// Positions, from a replayable source, gives for each event the place in
	// its stream just past it. Channels do not store it.
	Positions []int64
}

// A Header is a name and its value.
type Header struct {
	Name, Value string
}

// A Column holds one header's value for each event of a batch.
type Column struct {
	Name   string
	Values []Value
}

// A Value is one event's entry in a Column. The zero Value is an absent header.
type Value struct {
	Text    string
	Present bool
}

// Of returns a batch that holds copies of the given bodies.
func Of(bodies ...string) *Batch {
	b := &Batch{}
	for _, body := range bodies {
		b.Append([]byte(body))
	}
	return b
}

// Append adds a copy of body to a batch that is being built. It does not
// extend Columns or Positions.
func (b *Batch) Append(body []byte) {
	if len(b.Bounds) == 0 {
		b.Bounds = append(b.Bounds, 0)
	}
	b.Data = append(append(b.Data, body...), '\n')
	b.Bounds = append(b.Bounds, uint32(len(b.Data)))
}

// Len returns the number of events.
func (b *Batch) Len() int {
	return max(len(b.Bounds)-1, 0)
}

// Body returns the body of event i.
func (b *Batch) Body(i int) []byte {
	return b.Data[b.Bounds[i] : b.Bounds[i+1]-1]
}

// Lines returns all bodies, each followed by a line feed.
func (b *Batch) Lines() []byte {
	if b.Len() == 0 {
		return nil
	}
	return b.Data[b.Bounds[0]:b.Bounds[b.Len()]]
}

// Size returns the bytes that the events cost in memory. Even an empty event
// has a cost, so a limit in bytes also limits the number of events.
func (b *Batch) Size() int {
	return b.sizeOf(b.Len())
}

// Fit returns how many leading events fit into size bytes, as Size counts them.
func (b *Batch) Fit(size int) int {
	if b.Size() <= size {
		return b.Len()
	}
	return sort.Search(b.Len(), func(i int) bool { return b.sizeOf(i+1) > size })
}

func (b *Batch) sizeOf(n int) int {
	if n == 0 {
		return 0
	}
	const bound, position, value = 4, 8, 32
	size := int(b.Bounds[n]-b.Bounds[0]) + n*(bound+position+value*len(b.Columns))
	for _, c := range b.Columns {
		for _, v := range c.Values[:n] {
			size += len(v.Text)
		}
	}
	return size
}

// Slice returns events from to to-1, sharing their bytes with b.
func (b *Batch) Slice(from, to int) *Batch {
	if from == 0 && to == b.Len() {
		return b
	}
	s := &Batch{Data: b.Data, Slab: b.Slab, Bounds: b.Bounds[from : to+1], Received: b.Received, Headers: b.Headers}
	for _, c := range b.Columns {
		s.Columns = append(s.Columns, Column{c.Name, c.Values[from:to]})
	}
	if b.Positions != nil {
		s.Positions = b.Positions[from:to]
	}
	return s
}

// Header returns the value that event i has for the named header.
func (b *Batch) Header(i int, name string) (string, bool) {
	for _, h := range b.Headers {
		if h.Name == name {
			return h.Value, true
		}
	}
	if values := b.Column(name); values != nil {
		return values[i].Text, values[i].Present
	}
	return "", false
}

// Column returns the named header's values, or nil if it is the same, or
// absent, for all events.
func (b *Batch) Column(name string) []Value {
	for _, c := range b.Columns {
		if c.Name == name {
			return c.Values
		}
	}
	return nil
}

// AppendHeaders appends all headers of event i to dst.
func (b *Batch) AppendHeaders(dst []Header, i int) []Header {
	dst = append(dst, b.Headers...)
	for _, c := range b.Columns {
		if v := c.Values[i]; v.Present {
			dst = append(dst, Header{c.Name, v.Text})
		}
	}
	return dst
}

// HeaderMap returns all headers of event i.
func (b *Batch) HeaderMap(i int) map[string]string {
	headers := map[string]string{}
	for _, h := range b.AppendHeaders(nil, i) {
		headers[h.Name] = h.Value
	}
	return headers
}

// SetHeader gives every event the header, replacing any value that it had.
func (b *Batch) SetHeader(name, value string) {
	b.removeHeader(name)
	b.Headers = append(b.Headers, Header{name, value})
}

// SetColumn gives each event its own value for the header.
func (b *Batch) SetColumn(name string, values []Value) {
	b.removeHeader(name)
	b.Columns = append(b.Columns, Column{name, values})
}

// FillHeader gives the header to the events that lack it.
func (b *Batch) FillHeader(name, value string) {
	if values := b.Column(name); values != nil {
		for i := range values {
			if !values[i].Present {
				values[i] = Value{value, true}
			}
		}
	} else if _, ok := b.Header(0, name); !ok {
		b.SetHeader(name, value)
	}
}

// removeHeader copies the lists first, because a source may give the same ones
// to many batches.
func (b *Batch) removeHeader(name string) {
	b.Headers = slices.DeleteFunc(slices.Clone(b.Headers), func(h Header) bool { return h.Name == name })
	b.Columns = slices.DeleteFunc(slices.Clone(b.Columns), func(c Column) bool { return c.Name == name })
}
