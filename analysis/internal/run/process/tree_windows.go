package process

import (
	"context"
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

// A processTree is a process and, through taskkill, its descendants.
type processTree struct{ root *os.Process }

func groupAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}

func groupOf(root *os.Process) processTree { return processTree{root} }

func treeOf(root *os.Process, _ string) processTree { return processTree{root} }

// alive is asked after terminate, which leaves nothing to wait for.
func (t processTree) alive() bool { return false }

// terminate is forced, because Windows has no signal that asks a console program to stop.
func (t processTree) terminate() {
	ctx, cancel := context.WithTimeout(context.Background(), 2*gracePeriod)
	defer cancel()
	taskkill := exec.CommandContext(ctx, "taskkill", "/T", "/F", "/PID", strconv.Itoa(t.root.Pid))
	_ = taskkill.Run() // kill follows
}

func (t processTree) kill() { _ = t.root.Kill() } // fails if it is already gone
