package hbase

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"strconv"
)

// ids makes the generated part of row keys from an event's number in its
// channel. They differ between events and between channels, and are the same
// whenever an event is sent. Changing how they are made would give a second row
// to the events that are under way during an upgrade.
//
// A machine that is rolled back to a snapshot gives old numbers to new events.
// So where there is room, the time that is stored with the event goes in too.
type ids struct {
	cipher cipher.Block
	offset uint64
	tag    string // ten letters and digits
	block  [aes.BlockSize]byte
}

// newIDs takes a name that no other channel has had.
func newIDs(channel string) *ids {
	const alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
	seed := sha256.Sum256([]byte(channel))
	block, _ := aes.NewCipher(seed[:16]) // fails only for another length
	tag := make([]byte, 10)
	for i := range tag {
		tag[i] = alphabet[int(seed[16+i])%len(alphabet)]
	}
	return &ids{cipher: block, offset: binary.BigEndian.Uint64(seed[24:]), tag: string(tag)}
}

// appendUUID appends what passes for a random UUID, and so spreads over regions as one.
func (g *ids) appendUUID(key []byte, time int64, n uint64) []byte {
	u := g.block[:]
	binary.BigEndian.PutUint64(u, n)
	binary.BigEndian.PutUint64(u[8:], uint64(time))
	g.cipher.Encrypt(u, u)
	u[6], u[8] = u[6]&0x0f|0x40, u[8]&0x3f|0x80
	for _, part := range [][]byte{u[:4], u[4:6], u[6:8], u[8:10]} {
		key = append(hex.AppendEncode(key, part), '-')
	}
	return hex.AppendEncode(key, u[10:])
}

// appendLong appends what passes for a random signed number. Drawn at random, 64
// bits would repeat within billions of events, so each step here can be undone.
func (g *ids) appendLong(key []byte, n uint64) []byte {
	const odd = 0x9e3779b97f4a7c15
	n += g.offset
	for range 3 {
		n = (n ^ n>>32) * odd
	}
	return strconv.AppendInt(key, int64(n), 10)
}

// appendTimed appends time-tag-number, the form of the regex serializer's keys in Flume.
func (g *ids) appendTimed(key []byte, time int64, n uint64) []byte {
	key = append(append(append(strconv.AppendInt(key, time, 10), '-'), g.tag...), '-')
	return strconv.AppendUint(key, n, 10)
}
