package file

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/sluice-agent/sluice/component"
	"github.com/sluice-agent/sluice/internal/disk"
)

const (
	maxSpares = 2
	// spareLife is how long after filling a segment a channel counts as busy.
	spareLife = time.Second
)

// spares are delivered segments that a busy channel is about to write over.
// Syncing blocks that a file already has is much cheaper than syncing new ones.
// They have the names of unfinished segments, which a start removes.
type spares struct {
	env *component.Env

	mu    sync.Mutex
	paths []string
	// busy is set for spareLife after a segment has filled, and then drops the spares.
	busy *time.Timer
}

// noteFull is called when a segment has filled.
func (p *spares) noteFull() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.busy != nil {
		p.busy.Stop()
	}
	p.busy = time.AfterFunc(spareLife, p.drop)
}

// discard removes a delivered segment, or keeps it as a spare.
func (p *spares) discard(path string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	// One with a second name is damaged, or part of a backup.
	if info, err := os.Stat(path); err != nil || info.Sys().(*syscall.Stat_t).Nlink > 1 || p.busy == nil || len(p.paths) == maxSpares {
		return disk.Remove(path)
	}
	spare := path + disk.TempSuffix
	if err := os.Rename(path, spare); err != nil {
		return err
	}
	p.paths = append(p.paths, spare)
	return nil
}

// reuse moves the content of the new, small file at path into a spare in the
// same folder, if there is one, which then takes its name.
func (p *spares) reuse(path string) error {
	p.mu.Lock()
	i := slices.IndexFunc(p.paths, func(spare string) bool { return filepath.Dir(spare) == filepath.Dir(path) })
	if i < 0 {
		p.mu.Unlock()
		return nil
	}
	spare := p.paths[i]
	p.paths = slices.Delete(p.paths, i, i+1)
	p.mu.Unlock()

	content, err := os.ReadFile(path)
	// A power cut must not bring the new content back under the old segment's name.
	if err = errors.Join(err, disk.SyncDir(filepath.Dir(path))); err == nil {
		err = overwrite(spare, content)
	}
	if err != nil {
		return errors.Join(err, disk.Remove(spare))
	}
	return os.Rename(spare, path)
}

func overwrite(path string, content []byte) error {
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = f.Write(content)
	return errors.Join(err, f.Sync(), f.Close())
}

// drop gives the spares' space back.
func (p *spares) drop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.busy != nil {
		p.busy.Stop()
	}
	for _, path := range p.paths {
		if err := disk.Remove(path); err != nil {
			p.env.Warn("cannot remove a delivered data file", slog.Any("error", err))
		}
	}
	p.paths, p.busy = nil, nil
}
