package channel

import (
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sluice-agent/sluice/internal/wire"
)

// setOf returns the set of the positions of the bits of mask.
func setOf(mask uint64) Set {
	var s Set
	for n := range uint64(64) {
		if mask>>n&1 == 0 {
			continue
		} else if last := len(s) - 1; last >= 0 && s[last].To == n {
			s[last].To++
		} else {
			s = append(s, Range{n, n + 1})
		}
	}
	return s
}

func TestSetAgreesWithBits(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	mask := func() uint64 {
		a, b, c := random.Uint64(), random.Uint64(), random.Uint64()
		return []uint64{0, a, a & b & c, a | b | c, 1<<(a%64) - 1}[random.IntN(5)]
	}
	for range 5000 {
		x, y := mask(), mask()
		a, b := setOf(x), setOf(y)
		from, to := random.Uint64N(64), random.Uint64N(64)
		span := (uint64(1)<<to - 1) &^ (1<<from - 1)
		r := wire.NewReader(a.Encode(nil))
		gap := min(uint64(bits.TrailingZeros64(^x)), 64)
		gapEnd := max(gap, min(to, gap+uint64(bits.TrailingZeros64(x>>gap))))
		for name, ok := range map[string]bool{
			"Union":     slices.Equal(Union(a, b), setOf(x|y)),
			"Minus":     slices.Equal(a.Minus(b), setOf(x&^y)),
			"Span":      slices.Equal(Span(from, to), setOf(span)),
			"Len":       a.Len() == bits.OnesCount64(x),
			"Covers":    a.Covers(from, to) == (span&^x == 0),
			"firstGap":  a.firstGap(to) == Range{gap, gapEnd},
			"DecodeSet": slices.Equal(DecodeSet(r), a) && r.Err() == nil,
			"operands":  slices.Equal(a, setOf(x)) && slices.Equal(b, setOf(y)),
		} {
			if !ok {
				t.Fatalf("%s is wrong for %v, %v, from %d, to %d", name, a, b, from, to)
			}
		}
	}
}

func FuzzDecodeSet(f *testing.F) {
	f.Add(setOf(0xF0F3).Encode(nil))
	f.Add(Span(1<<63, 1<<64-1).Encode(nil))
	f.Fuzz(func(t *testing.T, data []byte) {
		s := DecodeSet(wire.NewReader(data))
		for i, r := range s {
			if r.From >= r.To || i > 0 && s[i-1].To >= r.From {
				t.Fatalf("%v is not a set", s)
			}
		}
		if again := DecodeSet(wire.NewReader(s.Encode(nil))); !slices.Equal(again, s) {
			t.Fatalf("%v came back as %v", s, again)
		}
	})
}
