package crash

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/sluice-agent/sluice/test/rig"
)

// A disk models what a power cut is sure to leave of a rig: each file's content
// as of its last sync, and each folder's entries as of its last sync.
type disk struct {
	rig      *rig.Rig
	folders  map[string]entries
	contents map[inode][]byte
	linked   map[inode]bool
}

type (
	inode   uint64
	entries map[string]inode
)

const (
	// isFolder is the inode of all folders. They are known by their paths, as none is renamed.
	isFolder inode = 0
	// linksDir has a link to each file that was ever seen, so that one can come
	// back from an unlink or a rename with its inode number.
	linksDir = "links"
	sector   = 512
)

// notTheAgents are the rig's entries that a power cut spares.
var notTheAgents = []string{"agent.conf", "in", linksDir}

func newDisk(r *rig.Rig) *disk {
	rig.Must(r.T, os.Mkdir(r.Path(linksDir), 0o700))
	return &disk{rig: r, folders: map[string]entries{}, contents: map[inode][]byte{}, linked: map[inode]bool{}}
}

func (d *disk) link(file inode) string { return d.rig.Path(fmt.Sprint(linksDir, "/", file)) }

// identify returns the inode at path, unless another thread has just moved it.
func (d *disk) identify(path string) (inode, bool) {
	info, err := os.Lstat(d.rig.Path(path))
	if err == nil && info.IsDir() {
		return isFolder, true
	} else if err == nil && d.linked[inodeOf(info)] {
		return inodeOf(info), true
	}
	fresh := d.rig.Path(linksDir + "/fresh")
	if err := os.Link(d.rig.Path(path), fresh); errors.Is(err, fs.ErrNotExist) {
		return 0, false
	}
	info, err = os.Lstat(fresh)
	rig.Must(d.rig.T, err)
	file := inodeOf(info)
	if d.linked[file] {
		rig.Must(d.rig.T, os.Remove(fresh))
	} else {
		rig.Must(d.rig.T, os.Rename(fresh, d.link(file)))
	}
	d.linked[file] = true
	return file, true
}

func inodeOf(info fs.FileInfo) inode { return inode(info.Sys().(*syscall.Stat_t).Ino) }

func (d *disk) list(dir string) entries {
	found, err := os.ReadDir(d.rig.Path(dir))
	rig.Must(d.rig.T, err)
	listed := entries{}
	for _, entry := range found {
		if dir == "." && slices.Contains(notTheAgents, entry.Name()) {
			continue
		}
		var there bool
		if listed[entry.Name()], there = d.identify(filepath.Join(dir, entry.Name())); !there {
			return d.list(dir)
		}
	}
	return listed
}

// read returns a file's content, in the memory of buffer if it fits.
func (d *disk) read(file inode, buffer []byte) []byte {
	f, err := os.Open(d.link(file))
	rig.Must(d.rig.T, err)
	info, err := f.Stat()
	rig.Must(d.rig.T, err)
	content := bytes.NewBuffer(slices.Grow(buffer[:0], int(info.Size())+bytes.MinRead))
	_, err = content.ReadFrom(f)
	rig.Must(d.rig.T, errors.Join(err, f.Close()))
	return content.Bytes()
}

// sync does what fsync promises, and no more.
func (d *disk) sync(path string) {
	if file, there := d.identify(path); there && file == isFolder {
		d.folders[path] = d.list(path)
	} else if there {
		d.contents[file] = d.read(file, d.contents[file])
	}
}

// A loss gives the chances that a power cut undoes a folder's unsynced changes,
// and those of a file's length or of one of its sectors.
type loss struct{ names, data float64 }

var (
	loseAll  = loss{1, 1}
	loseSome = loss{0.5, 0.5}
)

// cutPower changes the rig to what the next boot finds. No agent may be running.
func (d *disk) cutPower(l loss, random *rand.Rand) { d.restoreFolder(".", l, random) }

func (d *disk) restoreFolder(dir string, l loss, random *rand.Rand) {
	now := d.list(dir)
	if random.Float64() >= l.names {
		d.folders[dir] = now
	}
	kept := d.folders[dir]
	for name, file := range now {
		if was, ok := kept[name]; !ok || was != file {
			rig.Must(d.rig.T, os.RemoveAll(d.rig.Path(filepath.Join(dir, name))))
			d.forget(filepath.Join(dir, name))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(kept)) {
		path, file := filepath.Join(dir, name), kept[name]
		if file == isFolder {
			rig.Must(d.rig.T, os.MkdirAll(d.rig.Path(path), 0o700))
			d.restoreFolder(path, l, random)
			continue
		}
		if now[name] != file {
			rig.Must(d.rig.T, os.Link(d.link(file), d.rig.Path(path)))
		}
		d.restoreFile(file, l, random)
	}
}

// forget drops a folder that is lost, and those below it.
func (d *disk) forget(dir string) {
	for name := range d.folders[dir] {
		d.forget(filepath.Join(dir, name))
	}
	delete(d.folders, dir)
}

func (d *disk) restoreFile(file inode, l loss, random *rand.Rand) {
	synced, now := d.contents[file], d.read(file, nil)
	if bytes.Equal(synced, now) {
		return
	}
	length := len(now)
	if random.Float64() < l.data {
		length = len(synced)
	}
	kept := make([]byte, length)
	copy(kept, synced)
	for at := 0; at < min(length, len(now)); at += sector {
		if random.Float64() >= l.data {
			copy(kept[at:], now[at:min(at+sector, len(now))])
		}
	}
	rig.Must(d.rig.T, os.WriteFile(d.link(file), kept, 0o600))
	d.contents[file] = kept
}
