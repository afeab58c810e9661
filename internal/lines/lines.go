// Package lines cuts bytes into events, one per line.
package lines

import (
	"bytes"

	"github.com/sluice-agent/sluice/conf"
	"github.com/sluice-agent/sluice/event"
)

// MaxLength declares and reads the key that limits a line, for any source.
func MaxLength(s *conf.Section) int {
	return s.Int("maxLineBytes", 8<<20, "Longest line that is one event. A longer one is set aside.", conf.Range(1, 64<<20))
}

// maxEvents bounds a batch of very short lines, whose bounds and positions
// would outweigh its bytes.
const maxEvents = 1 << 16

// Split returns the leading complete lines of data, without their LF or CRLF,
// and how many bytes they took. It stops before a line that is longer than
// limit. The batch takes over those bytes and may rearrange them. Its positions
// count from start.
func Split(data []byte, start int64, limit int) (*event.Batch, int) {
	const lineFeed = "\n"
	n := min(bytes.Count(data, []byte(lineFeed)), maxEvents)
	bounds, positions := make([]uint32, 1, n+1), make([]int64, 0, n)
	read, kept := 0, 0 // apart by the carriage returns that were dropped
	for range n {
		line := data[read:]
		length := bytes.IndexByte(line, '\n')
		body := length
		if body > 0 && line[body-1] == '\r' {
			body--
		}
		if body > limit {
			break
		}
		if kept != read {
			copy(data[kept:], line[:body])
		}
		kept += body + 1
		data[kept-1] = '\n'
		read += length + 1
		bounds, positions = append(bounds, uint32(kept)), append(positions, start+int64(read))
	}
	return &event.Batch{Data: data[:kept], Bounds: bounds, Positions: positions}, read
}
