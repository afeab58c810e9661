// Package checkpoint keeps a channel's small, often changed state in one file.
package checkpoint

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"time"

	"go.etcd.io/bbolt"

	"github.com/sluice-agent/sluice/channel/internal/boltfile"
	"github.com/sluice-agent/sluice/component"
)

const machineKey = "machine"

// reserve is the disk space that a checkpoint claims ahead, so that deliveries
// can still be recorded, and the channel drain, when the disk is full.
const reserve = 1 << 20

// machineIDFile is a variable for the tests.
var machineIDFile = "/etc/machine-id"

// A File is an open checkpoint. It is not safe for concurrent use.
type File struct {
	// State is what is stored. Only Update may change it.
	State boltfile.State

	path string
	db   *boltfile.DB // nil after a failure
}

// Open opens or creates the checkpoint at path, whose lock the caller holds. A
// damaged one is kept aside and replaced with an empty one.
func Open(path string, env *component.Env) (*File, error) {
	f := &File{path: path, State: boltfile.State{}}
	err := f.load()
	if errors.Is(err, boltfile.ErrDamaged) {
		kept := fmt.Sprintf("%s.%d.damaged", path, time.Now().UnixMilli())
		env.Log.Error("the checkpoint is damaged, so events may be repeated and open files keep their in-use names",
			"error", err, "kept", kept)
		err = os.Rename(path, kept)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if err := f.claim(env.AdoptState); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

func (f *File) load() error {
	db, err := boltfile.Open(f.path)
	if err != nil {
		return err
	}
	state, err := db.Load()
	if err != nil {
		return errors.Join(err, db.Close())
	}
	f.db, f.State = db, state
	return nil
}

// claim records this machine as the owner. Two machines that share a copied
// state would cut each other's files and reuse each other's producer ids.
func (f *File) claim(adopt bool) error {
	machine, _ := os.ReadFile(machineIDFile) // containers often have none
	machine = append([]byte{}, bytes.TrimSpace(machine)...)
	owner := f.State[machineKey]
	if f.db != nil && (len(machine) == 0 || bytes.Equal(owner, machine)) {
		return nil
	}
	if len(owner) > 0 && len(machine) > 0 && !bytes.Equal(owner, machine) && !adopt {
		return fmt.Errorf("%s was written on another machine: if that machine no longer uses it, start once with "+
			"--adopt-state; if this one is a clone, remove the channel's folders", f.path)
	}
	return f.Update(boltfile.State{machineKey: machine})
}

// Update durably applies changes, all or none.
func (f *File) Update(changes boltfile.State) error {
	if f.db == nil {
		return f.rewrite(changes)
	}
	err := f.db.Update(func(tx *bbolt.Tx) error { return boltfile.Put(tx, changes) })
	if errors.Is(err, boltfile.ErrDamaged) {
		_ = f.db.Close() // the file is written afresh
		f.db = nil
		return f.rewrite(changes)
	}
	if err != nil {
		return fmt.Errorf("update %s: %w", f.path, err)
	}
	f.State.Apply(changes)
	return nil
}

func (f *File) rewrite(changes boltfile.State) error {
	state := maps.Clone(f.State)
	state.Apply(changes)
	db, err := boltfile.Create(f.path, state, claimSpace)
	if err != nil {
		return err
	}
	f.db, f.State = db, state
	return nil
}

func claimSpace(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	_, err = file.Write(make([]byte, reserve))
	return errors.Join(err, file.Sync(), file.Close())
}

// Close closes the file.
func (f *File) Close() error {
	if f.db == nil {
		return nil
	}
	return f.db.Close()
}
