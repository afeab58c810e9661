package client

import (
	"iter"

	"google.golang.org/protobuf/encoding/protowire"
)

// A message is an encoded protocol buffer. The field numbers in this package
// are those of the .proto files in HBase's hbase-protocol-shaded, and comments
// give the messages' names there.
//
// Reading copies nothing, and takes a damaged field as the end of the message.
// So a reply counts as a success only by a field that is present.
type message []byte

func (m message) with(field protowire.Number, value []byte) message {
	return protowire.AppendBytes(protowire.AppendTag(m, field, protowire.BytesType), value)
}

func (m message) withText(field protowire.Number, value string) message {
	return protowire.AppendString(protowire.AppendTag(m, field, protowire.BytesType), value)
}

func (m message) withNumber(field protowire.Number, value uint64) message {
	return protowire.AppendVarint(protowire.AppendTag(m, field, protowire.VarintType), value)
}

// next returns the first value of a field, still encoded, and what follows it.
// The value is nil if there is none.
func (m message) next(field protowire.Number, kind protowire.Type) (value []byte, rest message) {
	for len(m) > 0 {
		found, foundKind, tag := protowire.ConsumeTag(m)
		if tag < 0 {
			break
		}
		size := protowire.ConsumeFieldValue(found, foundKind, m[tag:])
		if size < 0 {
			break
		}
		if found == field && foundKind == kind {
			return m[tag : tag+size], m[tag+size:]
		}
		m = m[tag+size:]
	}
	return nil, nil
}

// all returns the values of a repeated field of bytes or messages.
func (m message) all(field protowire.Number) iter.Seq[message] {
	return func(yield func(message) bool) {
		for value, rest := m.next(field, protowire.BytesType); value != nil; value, rest = rest.next(field, protowire.BytesType) {
			if content, _ := protowire.ConsumeBytes(value); !yield(content) {
				return
			}
		}
	}
}

// get returns a field of bytes or a message. It is nil only if it is absent.
func (m message) get(field protowire.Number) message {
	value, _ := m.next(field, protowire.BytesType)
	content, _ := protowire.ConsumeBytes(value)
	return content
}

// number returns a numeric field, or 0.
func (m message) number(field protowire.Number) uint64 {
	value, _ := m.next(field, protowire.VarintType)
	n, _ := protowire.ConsumeVarint(value)
	return n
}
