package channel

import (
	"cmp"
	"slices"

	"github.com/sluice-agent/sluice/internal/wire"
)

// A Range is the event numbers from From up to, but not including, To.
type Range struct {
	From, To uint64
}

// A Set of event numbers is a sorted list of ranges that are not empty and do
// not touch.
type Set []Range

// Span returns the set of the numbers from from to to-1.
func Span(from, to uint64) Set {
	return Set(nil).Append(from, to)
}

// Append adds a range that starts at or after the start of the last one. Like
// the built-in append, it may reuse the memory of s.
func (s Set) Append(from, to uint64) Set {
	if from >= to {
		return s
	}
	if n := len(s); n > 0 && from <= s[n-1].To {
		s[n-1].To = max(s[n-1].To, to)
		return s
	}
	return append(s, Range{from, to})
}

// Union returns a new set of the numbers that are in any of the sets.
func Union(sets ...Set) Set {
	all := slices.Concat(sets...)
	slices.SortFunc(all, func(a, b Range) int { return cmp.Compare(a.From, b.From) })
	var out Set
	for _, r := range all {
		out = out.Append(r.From, r.To)
	}
	return out
}

// Minus returns a new set of the numbers in s that are not in other.
func (s Set) Minus(other Set) Set {
	var out Set
	for _, r := range s {
		for len(other) > 0 && other[0].From < r.To {
			out = out.Append(r.From, other[0].From)
			r.From = max(r.From, other[0].To)
			if other[0].To > r.To {
				break
			}
			other = other[1:]
		}
		out = out.Append(r.From, r.To)
	}
	return out
}

// Len returns how many numbers are in s.
func (s Set) Len() int {
	n := 0
	for _, r := range s {
		n += int(r.To - r.From)
	}
	return n
}

// Covers reports whether all numbers from from to to-1 are in s.
func (s Set) Covers(from, to uint64) bool {
	return from >= to || slices.ContainsFunc(s, func(r Range) bool { return r.From <= from && to <= r.To })
}

// firstGap returns the first range below end that s lacks. It is empty if
// there is none.
func (s Set) firstGap(end uint64) Range {
	var from uint64
	if len(s) > 0 && s[0].From == 0 {
		from, s = s[0].To, s[1:]
	}
	if len(s) > 0 {
		end = min(end, s[0].From)
	}
	return Range{from, max(from, end)}
}

// Encode appends the stored form of s to dst.
func (s Set) Encode(dst []byte) []byte {
	dst = wire.AppendUint(dst, uint64(len(s)))
	var at uint64
	for _, r := range s {
		dst = wire.AppendUint(wire.AppendUint(dst, r.From-at), r.To-r.From)
		at = r.To
	}
	return dst
}

// DecodeSet reads what Encode wrote.
func DecodeSet(r *wire.Reader) Set {
	var s Set
	var at uint64
	for range r.Count() {
		from := at + r.Uint()
		to := from + r.Uint()
		if from < at || to <= from {
			r.Fail()
			return nil
		}
		s, at = s.Append(from, to), to
	}
	return s
}
