package file

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
)

// A witness tells how far the checkpoint had come. It is kept in the state
// directory, and so shows when all of the channel's folders were restored from
// one backup. It is written after the checkpoint and needs no sync: one that is
// behind or missing only shows nothing.
type witness struct {
	ID             [idLength]byte
	End, Delivered uint64
}

func (s *store) witnessPath() string {
	return filepath.Join(s.env.StateDir, "channels", fmt.Sprintf("%.8x.witness", sha256.Sum256([]byte(s.checkpointDir))))
}

func (s *store) readWitness() (w witness) {
	data, _ := os.ReadFile(s.witnessPath()) // without data it does not decode
	if _, err := binary.Decode(data, binary.BigEndian, &w); err != nil || string(w.ID[:]) != s.id {
		return witness{}
	}
	return w
}

func (s *store) writeWitness() {
	s.checkpointMu.Lock()
	defer s.checkpointMu.Unlock()
	s.mu.Lock()
	w := witness{[idLength]byte([]byte(s.id)), s.savedEnd, uint64(s.delivered.Len())}
	s.mu.Unlock()
	if err := w.write(s.witnessPath()); err != nil {
		s.env.Warn("cannot note the channel's progress in the state directory, so a restored backup might go unnoticed", slog.Any("error", err))
	}
}

func (w witness) write(path string) error {
	// Writing in place needs no free space.
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	if errors.Is(err, fs.ErrNotExist) {
		if err = os.MkdirAll(filepath.Dir(path), 0o700); err == nil {
			f, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
		}
	}
	if err != nil {
		return err
	}
	return errors.Join(binary.Write(f, binary.BigEndian, w), f.Close())
}
