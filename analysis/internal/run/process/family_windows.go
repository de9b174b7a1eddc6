package process

import (
	"context"
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

// A family is a process and, through taskkill, its descendants.
type family struct{ root *os.Process }

func groupAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}

func groupOf(root *os.Process) family { return family{root} }

func familyOf(root *os.Process, _ string) family { return family{root} }

// alive is asked after terminate, which leaves nothing to wait for.
func (f family) alive() bool { return false }

// terminate is not gentle: Windows has no signal that asks a console program to stop.
func (f family) terminate() {
	ctx, cancel := context.WithTimeout(context.Background(), 2*gracePeriod)
	defer cancel()
	_ = exec.CommandContext(ctx, "taskkill", "/T", "/F", "/PID", strconv.Itoa(f.root.Pid)).Run() // kill follows
}

func (f family) kill() { _ = f.root.Kill() } // fails if it is already gone
