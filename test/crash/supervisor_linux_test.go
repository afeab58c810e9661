package crash

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/sluice-agent/sluice/test/rig"
)

// The supervisor runs the unmodified binary under a seccomp filter that holds
// each call that changes a disk until the test has answered it. It needs Linux
// 5.8, and no privileges.

// A call describes a system call that changes a disk.
type call struct {
	name string
	// byPath says that its second argument is a path; otherwise the first is a descriptor.
	byPath bool
}

var calls = map[int32]call{
	unix.SYS_WRITE: {"write", false}, unix.SYS_PWRITE64: {"write", false}, unix.SYS_WRITEV: {"write", false},
	unix.SYS_FSYNC: {"sync", false}, unix.SYS_FDATASYNC: {"sync", false},
	unix.SYS_FTRUNCATE: {"truncate", false}, unix.SYS_FALLOCATE: {"allocate", false},
	unix.SYS_OPENAT: {"create", true}, unix.SYS_MKDIRAT: {"mkdir", true}, unix.SYS_UNLINKAT: {"unlink", true},
	unix.SYS_RENAMEAT: {"rename", true}, unix.SYS_RENAMEAT2: {"rename", true}, unix.SYS_LINKAT: {"link", true},
}

// A step is a call that the agent is about to make on a path of the rig.
type step struct {
	call, path string
	onFolder   bool
}

// An answer is what becomes of a step: proceed, die, or the error that it fails with.
type answer syscall.Errno

const (
	proceed answer = 0
	die            = ^proceed
)

// launcherName, as its name, makes the test binary become the supervised program.
const launcherName = "supervised"

func init() {
	if os.Args[0] == launcherName {
		fmt.Fprintln(os.Stderr, "cannot start under seccomp:", launch(os.Args[1:]))
		os.Exit(1)
	}
}

// launch installs the filter, sends its listener over descriptor 3, and executes
// argv. A filter belongs to one thread, and init stays on one.
func launch(argv []string) error {
	filter := []unix.SockFilter{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}} // the call's number
	for number := range calls {
		filter = append(filter,
			unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: uint32(number), Jf: 1},
			unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_USER_NOTIF})
	}
	filter = append(filter, unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW})
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	listener, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER,
		uintptr(unsafe.Pointer(&unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]})))
	if errno != 0 {
		return errno
	}
	if err := unix.Sendmsg(3, []byte{0}, unix.UnixRights(int(listener)), nil, 0); err != nil {
		return errors.Join(err, unix.Close(int(listener)))
	}
	// Without signals from the runtime, no call is interrupted and made twice.
	return unix.Exec(argv[0], argv, append(os.Environ(), "GODEBUG=asyncpreemptoff=1"))
}

// These are struct seccomp_notif and struct seccomp_notif_resp.
type (
	notification struct {
		id     uint64
		pid, _ uint32
		number int32
		_      uint32
		_      uint64
		args   [6]uint64
	}
	response struct {
		id    uint64
		_     int64
		errno int32
		flags uint32
	}
)

// supervise runs the agent with --once until it ends, and asks decide about each
// step. Syncs go to the model d in place of the real disk.
func supervise(r *rig.Rig, d *disk, decide func(step) answer) *rig.Process {
	p, listener := startSupervised(r)
	defer func() { rig.Must(r.T, unix.Close(listener)) }()
	for {
		n, alive := receive(r, listener)
		if !alive {
			return p
		}
		reply := response{id: n.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
		if s, isStep := n.step(r.Dir); isStep {
			switch a := decide(s); {
			case a == die:
				p.Kill()
				return p
			case a != proceed:
				reply = response{id: n.id, errno: -int32(a)}
			case s.call == "sync":
				d.sync(s.path)
				reply = response{id: n.id}
			}
		}
		if err := ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_SEND, &reply); !errors.Is(err, unix.ENOENT) { // the thread is gone
			rig.Must(r.T, err)
		}
	}
}

func startSupervised(r *rig.Rig) (p *rig.Process, listener int) {
	self, err := os.Executable()
	rig.Must(r.T, err)
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	rig.Must(r.T, err)
	theirs := os.NewFile(uintptr(pair[1]), "socket")
	p = r.Launch(&exec.Cmd{Path: self, ExtraFiles: []*os.File{theirs},
		Args: []string{launcherName, rig.Binary(), "agent", "-n", "a1", "-f", "agent.conf", "--once"}})
	rig.Must(r.T, theirs.Close())

	control := make([]byte, unix.CmsgSpace(4))
	_, size, _, _, err := unix.Recvmsg(pair[0], []byte{0}, control, unix.MSG_CMSG_CLOEXEC)
	rig.Must(r.T, errors.Join(err, unix.Close(pair[0])))
	messages, err := unix.ParseSocketControlMessage(control[:size])
	if err != nil || len(messages) == 0 {
		r.T.Fatalf("the launcher sent no listener, and ended with status %d", p.Wait())
	}
	descriptors, err := unix.ParseUnixRights(&messages[0])
	rig.Must(r.T, err)
	// This only saves time, and older kernels refuse it.
	_ = unix.IoctlSetInt(descriptors[0], unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
	return p, descriptors[0]
}

// receive returns the next call, unless the process has ended.
func receive(r *rig.Rig, listener int) (n notification, alive bool) {
	for {
		poll := []unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}}
		ready, err := unix.Poll(poll, int(rig.Patience.Milliseconds()))
		if err == nil {
			if ready == 0 {
				r.T.Fatal("the agent hangs")
			} else if poll[0].Revents&unix.POLLIN == 0 {
				return n, false
			}
			err = ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_RECV, &n)
		}
		if !errors.Is(err, unix.EINTR) && !errors.Is(err, unix.ENOENT) {
			rig.Must(r.T, err)
			return n, true
		}
	}
}

func ioctl[T notification | response](fd int, request uintptr, arg *T) error {
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), request, uintptr(unsafe.Pointer(arg))); errno != 0 {
		return errno
	}
	return nil
}

// step reports whether the call changes something under root, the agent's
// working directory. The path of a call whose thread has gone is empty.
func (n *notification) step(root string) (step, bool) {
	var path string
	c := calls[n.number]
	if c.byPath {
		text := make([]byte, unix.PathMax)
		size, _ := unix.ProcessVMReadv(int(n.pid), []unix.Iovec{{Base: &text[0], Len: unix.PathMax}},
			[]unix.RemoteIovec{{Base: uintptr(n.args[1]), Len: unix.PathMax}}, 0)
		text, _, _ = bytes.Cut(text[:max(size, 0)], []byte{0})
		if path = string(text); path != "" && !filepath.IsAbs(path) {
			path = filepath.Join(root, path)
		}
	} else {
		path, _ = os.Readlink(fmt.Sprintf("/proc/%d/fd/%d", n.pid, n.args[0]))
	}
	onlyOpens := n.number == unix.SYS_OPENAT && n.args[2]&(unix.O_CREAT|unix.O_TRUNC) == 0
	if !strings.HasPrefix(path+"/", root+"/") || onlyOpens {
		return step{}, false
	}
	info, err := os.Stat(path)
	return step{c.name, filepath.Join(".", strings.TrimPrefix(path, root)), err == nil && info.IsDir()}, true
}
