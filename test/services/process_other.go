//go:build !linux

package services

import "syscall"

// Without a parent-death signal, children outlive a parent that is killed.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true}
}
