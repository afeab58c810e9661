package taildir

import (
	"context"
	"log/slog"
	"time"
)

// sweep closes files that are quiet and forgets those that are gone.
func (t *tailer) sweep(now time.Time) {
	var heldBytes int64
	for _, f := range t.files {
		quiet := now.Sub(f.changed)
		done := !f.unread && f.due.IsZero() && f != t.putting
		switch {
		case f.forgotten:
		case !f.lost.IsZero():
			if now.Sub(f.lost) > graceTime && f != t.putting && !f.family.mayHaveHeir() {
				t.forget(f)
			}
		case f.fd == nil:
			// Its turn may be long in coming, and reports any failure.
			if f.unread && f.remaining() > 0 && f.Packed == 0 && t.held < t.maxHeld {
				_ = t.acquire(f, now)
			}
		case f.deleted && !done:
			heldBytes += f.remaining()
		case done && (f.Packed != 0 || quiet > t.idleTimeout || quiet > graceTime && t.held > t.maxHeld/2 || !f.deleted && t.held >= t.maxHeld):
			t.close(f)
		}
	}
	if heldBytes > maxBlock {
		t.env.Warn("deleted files are held open until the channels have room for the rest of them", slog.Int64("unread_bytes", heldBytes))
	}
}

// forget drops a file that is gone for good.
func (t *tailer) forget(f *file) {
	if f.remaining() > 0 {
		t.reportUnread(f)
	} else if f.scan == 0 || f.extent == 0 && f.Seen > 0 { // this run has not met what was read
		// An old rotation is expected to go.
		level := slog.LevelInfo
		if f.Path == f.family.name {
			level = slog.LevelWarn
		}
		t.env.Log.Log(context.Background(), level, "a file went while the agent was stopped; if it had grown meanwhile, that was not read",
			"file", f.Path, "position", f.position)
	}
	t.drop(f)
	// Should it be unpacked or restored one day, it is no new rotation.
	if y := f.family; len(y.files) > 0 && len(t.problems) == 0 && !f.modified.IsZero() && !f.Truncated {
		y.since = max(y.since, min(f.modified.UnixNano()+1, f.lost.UnixNano()))
		t.save(y.files[len(y.files)-1])
	}
}
