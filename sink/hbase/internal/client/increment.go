package client

import (
	"context"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
)

// The kinds of MutationProto.
const (
	mutationIncrement = 1
	mutationPut       = 2
)

// An Increment adds to a counter. However often it is sent, a server that
// remembers it, as one does for half an hour, counts it once.
type Increment struct {
	row, family, qualifier string
	amount                 int
	nonceGroup, nonce      uint64
}

// NewIncrement returns an increment that no server has seen.
func NewIncrement(row, family, qualifier string, amount int) *Increment {
	return &Increment{row, family, qualifier, amount, rand.Uint64() | 1, rand.Uint64() | 1} // 0 is no nonce
}

// Increment applies inc.
func (t *Table) Increment(ctx context.Context, inc *Increment) error {
	if err := t.Locate(ctx); err != nil {
		return err
	}
	r, err := t.regionOf([]byte(inc.row))
	if err == nil {
		value := message{}.withText(1, inc.qualifier).with(2, binary.BigEndian.AppendUint64(nil, uint64(inc.amount)))
		mutation := message{}.withText(1, inc.row).withNumber(2, mutationIncrement).
			with(3, message{}.withText(1, inc.family).with(2, value)).withNumber(6, t.durability).withNumber(9, inc.nonce)
		request := message{}.with(1, r.specifier).with(2, mutation).withNumber(4, inc.nonceGroup) // MutateRequest
		_, err = t.lane(laneID{addr: r.addr}).call(ctx, "Mutate", request, nil)
	}
	if err != nil {
		t.Close()
		return fmt.Errorf("add to the counter %s:%s in row %s of %s: %w", inc.family, inc.qualifier, inc.row, t, err)
	}
	return nil
}
