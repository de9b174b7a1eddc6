//go:build unix

package process

import (
	"errors"
	"os"
	"slices"
	"syscall"
)

// A processTree lists the targets of a signal: a process group as a negative number, and single processes.
type processTree []int

func groupOf(leader *os.Process) processTree { return processTree{-leader.Pid} }

// treeOf adds the descendants that left the group, as the workers of torchrun and mpirun do.
func treeOf(leader *os.Process, marker string) processTree {
	members := groupOf(leader)
	for _, pid := range descendants(leader.Pid, marker) {
		if group, err := syscall.Getpgid(pid); err == nil && group != leader.Pid {
			members = append(members, pid)
		}
	}
	return members
}

func (t processTree) alive() bool {
	return slices.ContainsFunc(t, func(target int) bool {
		return !errors.Is(syscall.Kill(target, 0), syscall.ESRCH)
	})
}

func (t processTree) terminate() { t.signal(syscall.SIGTERM) }

func (t processTree) kill() { t.signal(syscall.SIGKILL) }

func (t processTree) signal(signal syscall.Signal) {
	for _, target := range t {
		_ = syscall.Kill(target, signal) // fails for those that are already gone
	}
}
