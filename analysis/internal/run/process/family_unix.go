//go:build unix

package process

import (
	"errors"
	"os"
	"slices"
	"syscall"
)

// A family is the targets of a signal: a process group as a negative number, and single processes.
type family []int

func groupOf(leader *os.Process) family { return family{-leader.Pid} }

// familyOf adds the descendants that left the group, as the workers of torchrun and mpirun do.
func familyOf(leader *os.Process, marker string) family {
	members := groupOf(leader)
	for _, pid := range descendants(leader.Pid, marker) {
		if group, err := syscall.Getpgid(pid); err == nil && group != leader.Pid {
			members = append(members, pid)
		}
	}
	return members
}

func (f family) alive() bool {
	return slices.ContainsFunc(f, func(target int) bool { return !errors.Is(syscall.Kill(target, 0), syscall.ESRCH) })
}

func (f family) terminate() { f.signal(syscall.SIGTERM) }

func (f family) kill() { f.signal(syscall.SIGKILL) }

func (f family) signal(signal syscall.Signal) {
	for _, target := range f {
		_ = syscall.Kill(target, signal) // fails for those that are already gone
	}
}
