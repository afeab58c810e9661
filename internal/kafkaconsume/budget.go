package kafkaconsume

import "github.com/IBM/sarama"

const (
	// fetchMemory is what all fetches together should come to once decoded. A
	// broker always sends at least one of its batches, however large.
	fetchMemory = 3 << 20
	// smallestFetch is also the first.
	smallestFetch = 32 << 10
)

// A budget turns a limit on memory into the limits on the wire that a fetch takes.
// It learns how much records expand, and apart for compressed ones, which may
// expand a hundred times more than their neighbours.
type budget struct {
	memory                int
	isolation             sarama.IsolationLevel
	plainSize, packedSize int
	// plain holds the partitions whose last batches were not compressed, and
	// caughtUp those that had no more to read.
	plain, caughtUp map[place]bool

	// The rest is about the fetch under way.
	size                *int
	decoded             int
	sawPlain, sawPacked bool
}

func newBudget(memory int, isolation sarama.IsolationLevel) *budget {
	return &budget{memory: memory, isolation: isolation, plainSize: smallestFetch, packedSize: smallestFetch,
		plain: map[place]bool{}, caughtUp: map[place]bool{}}
}

// begin returns the limit for a fetch of the partitions, and that for each.
func (b *budget) begin(partitions []*partition) (total int, each func(place) int) {
	b.size, b.decoded, b.sawPlain, b.sawPacked = &b.plainSize, 0, false, false
	packed := 0
	for _, p := range partitions {
		if !b.plain[p.place] {
			if packed++; !b.caughtUp[p.place] {
				b.size = &b.packedSize
			}
		}
	}
	return *b.size, func(p place) int {
		if b.plain[p] || b.size == &b.packedSize {
			return *b.size
		}
		return max(b.packedSize/packed, 1) // enough to learn that it has fallen behind
	}
}

// note takes in a partition's part of the response, and the memory that it took up.
func (b *budget) note(p *partition, block *sarama.FetchResponseBlock, decoded int) {
	end := block.HighWaterMarkOffset
	if b.isolation == sarama.ReadCommitted {
		end = block.LastStableOffset
	}
	b.caughtUp[p.place] = p.next >= end
	if decoded == 0 {
		return
	}
	plain := !compressed(block)
	b.plain[p.place], b.decoded = plain, b.decoded+decoded
	b.sawPlain, b.sawPacked = b.sawPlain || plain, b.sawPacked || !plain
}

// end aims the next fetch of this kind at the memory. Only a fetch that was full,
// and of that kind alone, shows that there is room for more.
func (b *budget) end() {
	size, mixed := *b.size, b.size == &b.packedSize && b.sawPlain || b.size == &b.plainSize && b.sawPacked
	if b.decoded > b.memory || b.decoded > size/2 && !mixed {
		*b.size = max(min(size*b.memory/b.decoded, 2*size, b.memory), smallestFetch)
	}
}

func compressed(block *sarama.FetchResponseBlock) bool {
	for _, set := range block.RecordsSet {
		if set.RecordBatch != nil && set.RecordBatch.Codec != sarama.CompressionNone {
			return true
		}
		if set.MsgSet != nil {
			for _, m := range set.MsgSet.Messages {
				if m.Msg.Codec != sarama.CompressionNone {
					return true
				}
			}
		}
	}
	return false
}
