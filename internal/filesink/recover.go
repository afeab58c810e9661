package filesink

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"

	"github.com/sluice-agent/sluice/channel"
	"github.com/sluice-agent/sluice/component"
	"github.com/sluice-agent/sluice/internal/filesystem"
	"github.com/sluice-agent/sluice/internal/hadoop"
	"github.com/sluice-agent/sluice/sink"
)

func init() {
	sink.Settlers[noteKind] = settle
}

// settle recovers the files that an earlier run left open.
func settle(ctx context.Context, l sink.Leftovers) (err error) {
	config, configErr := hadoop.Load(l.Host.ConfDir, l.Host.Properties)
	type access struct{ root, user string }
	finishers := map[access]*finisher{}
	defer func() {
		for _, f := range finishers {
			err = errors.Join(err, f.close(ctx), f.fs.Close())
		}
	}()
	for key, note := range l.Notes {
		r := record{key: key, inDoubt: note.InDoubt}
		if err := json.Unmarshal(note.Data, &r); err != nil {
			return fmt.Errorf("the note of an open file: %w", err)
		}
		a := access{r.Root, r.User}
		if configErr != nil && r.Root != "file://" {
			err = configErr
			continue
		}
		if finishers[a] == nil {
			system, err := filesystem.Open(r.Root, filesystem.Options{Hadoop: config, User: r.User, Timeout: r.Timeout, Log: l.Env.Log})
			if err != nil {
				return err
			}
			finishers[a] = newFinisher(system, l.Env, l.In)
		}
		finishers[a].recover(r)
	}
	return err
}

// recoverFile leaves exactly the committed part of a file under its final name.
// It may be stopped at any step and run again.
func (f *finisher) recoverFile(r *record) error {
	info, err := f.fs.Stat(r.InUse)
	if errors.Is(err, fs.ErrNotExist) || err == nil && r.ID != 0 && r.ID != info.ID && !r.Cutting {
		return f.checkPublished(r)
	}
	if err != nil || r.ID == 0 && info.Size > 0 { // not ours, as we had not begun to write
		return err
	}
	size, err := f.fs.Seal(f.ctx, r.InUse)
	var cut int64
	switch {
	case err != nil || r.ID == 0 && size > 0:
		return err
	case size < r.Length:
		f.reportLoss(r, fmt.Sprintf("it has %d bytes", size))
	case size > r.Length && r.inDoubt:
		f.env.Log.Warn("keeping the end of a file that the checkpoint does not know as delivered, as the channel "+
			"may no longer have it; it may repeat events or end in a torn one", "file", r.Root+r.final())
	case r.Length == 0:
		size = 0
	case size > r.Length:
		r.Cutting, cut = true, size-r.Length
		if err := f.in.SaveNotes(map[string]*channel.Note{r.key: r.note()}); err != nil {
			return err
		}
		if err := f.fs.Truncate(f.ctx, r.InUse, r.Length); err != nil {
			return err
		}
	}
	if size == 0 {
		return f.fs.Remove(r.InUse)
	}
	if err := f.publish(r); err != nil {
		return err
	}
	f.env.Log.Info("recovered a file", "file", r.Root+r.final(), "bytes", size-cut, "cut_bytes", cut)
	return nil
}

// checkPublished deals with a file that is not under its in-use name. Its note
// may go only once a power cut could not bring that name back.
func (f *finisher) checkPublished(r *record) error {
	if err := f.fs.SyncName(r.InUse); err != nil || r.Length == 0 {
		return err
	}
	_, err := f.fs.Stat(r.final())
	if errors.Is(err, fs.ErrNotExist) {
		f.reportLoss(r, "it was moved or deleted")
		return nil
	} else if err != nil {
		return err
	}
	return f.fs.SyncName(r.final())
}

func (f *finisher) reportLoss(r *record, cause string) {
	f.env.Count(component.HarmedFiles, 1)
	f.env.Log.Error("events that were delivered to a file may be lost: "+cause, "file", r.Root+r.InUse, "committed_bytes", r.Length)
}

// publish gives a closed file its final name, or a variant if another writer
// has taken that since the file was created.
func (f *finisher) publish(r *record) error {
	if r.InUse == r.final() { // no rename will tell whether it is still there
		if _, err := f.fs.Stat(r.InUse); err != nil {
			return err
		}
	}
	for r.InUse != r.final() {
		err := f.fs.Rename(r.InUse, r.final())
		if err == nil {
			break
		} else if !errors.Is(err, fs.ErrExist) {
			return err
		}
		r.Stem += "-1"
		if err := f.in.SaveNotes(map[string]*channel.Note{r.key: r.note()}); err != nil {
			return err
		}
	}
	f.env.Count("files closed", 1)
	return nil
}
