//go:build unix && !linux

package process

import "syscall"

func groupAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

// descendants needs /proc. Elsewhere the process group is all that is stopped.
func descendants(int, string) []int { return nil }
