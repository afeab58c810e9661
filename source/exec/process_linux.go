package exec

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// processAttributes gives the command its own process group, and ends it if the
// agent is killed.
func processAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
}

// growPipe lets a fast command write a whole block ahead. The usual size works
// too, so a refusal does not matter.
func growPipe(pipe *os.File) {
	if raw, err := pipe.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _, _ = unix.FcntlInt(fd, unix.F_SETPIPE_SZ, readSize) })
	}
}
