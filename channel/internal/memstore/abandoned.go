package memstore

import (
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice-agent/sluice/channel"
	"github.com/sluice-agent/sluice/channel/internal/checkpoint"
	"github.com/sluice-agent/sluice/component"
)

// A channel's file is <state directory>/<folder>/<escaped name><suffix>.
const (
	folder = "channels"
	suffix = ".db"
)

func init() {
	channel.Abandoned = abandoned
}

func abandoned(env *component.Env, inUse []string) (map[string]channel.Config, error) {
	dir := filepath.Join(env.StateDir, folder)
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	found := map[string]channel.Config{}
	for _, entry := range entries {
		escaped, isChannel := strings.CutSuffix(entry.Name(), suffix)
		name, err := url.PathUnescape(escaped)
		if !isChannel || err != nil || slices.Contains(inUse, name) {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		file, err := checkpoint.Open(path, env)
		if err != nil {
			return nil, err
		}
		notes, err := file.State.Notes()
		if err = errors.Join(err, file.Close()); err != nil {
			return nil, err
		}
		if len(notes) > 0 {
			found[name] = channel.Config{Open: Open}
		} else if err := os.Remove(path); err != nil {
			return nil, err
		}
	}
	return found, nil
}
