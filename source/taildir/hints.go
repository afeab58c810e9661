package taildir

import (
	"errors"
	"io/fs"
	"log/slog"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/sluice-agent/sluice/component"
)

// hints collects the system's notifications. They only make the tailer look
// sooner: they can overflow, and network file systems give none.
type hints struct {
	env     *component.Env
	watcher *fsnotify.Watcher // nil if there are none
	wake    chan struct{}

	mu      sync.Mutex
	watched map[string]bool
	written map[string]bool
	moved   bool
}

func newHints(env *component.Env) *hints {
	h := &hints{env: env, wake: make(chan struct{}, 1), watched: map[string]bool{}}
	if env.Once {
		return h
	}
	var err error
	if h.watcher, err = fsnotify.NewWatcher(); err != nil {
		h.warn(err)
		return h
	}
	go h.collect()
	return h
}

func (h *hints) warn(err error) {
	h.env.Warn("cannot watch a folder, so its changes are found only by polling; raise the fs.inotify limits", slog.Any("error", err))
}

func (h *hints) watch(dir string) {
	h.mu.Lock()
	known := h.watched[dir]
	h.watched[dir] = true
	h.mu.Unlock()
	if h.watcher == nil || known {
		return
	}
	if err := h.watcher.Add(dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
		h.warn(err)
	}
}

func (h *hints) collect() {
	for {
		var e fsnotify.Event
		var open bool
		select {
		case e, open = <-h.watcher.Events:
		case _, open = <-h.watcher.Errors: // an overflow: anything may have happened
		}
		if !open {
			return
		}
		if h.add(e) {
			// The system merges a busy writer's notifications while they wait.
			time.Sleep(gatherTime / 2)
		}
	}
}

// add records a notification and reports whether it repeated the one before.
func (h *hints) add(e fsnotify.Event) (repeated bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if e.Op == fsnotify.Write || e.Op == fsnotify.Chmod {
		if h.written == nil {
			h.written = map[string]bool{}
		}
		repeated = h.written[e.Name] && len(h.written) == 1
		h.written[e.Name] = true
	} else {
		h.moved = true
		delete(h.watched, e.Name)
	}
	select {
	case h.wake <- struct{}{}:
	default:
	}
	return repeated
}

// take returns the paths written since the last call, and whether any name
// may have come or gone.
func (h *hints) take() (written map[string]bool, moved bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	written, moved = h.written, h.moved
	h.written, h.moved = nil, false
	return written, moved
}

func (h *hints) close() error {
	if h.watcher == nil {
		return nil
	}
	return h.watcher.Close()
}
