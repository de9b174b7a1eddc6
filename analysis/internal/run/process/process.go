// Package process runs outside programs so that they can always be stopped, with all that
// they started, and so that nothing they print reaches our own standard streams.
package process

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"time"

	"gpudiag/analysis"
	"gpudiag/internal/guard"
)

const (
	// gracePeriod lets ncu unlock the GPU's clocks, and a launcher pass the signal on to its ranks.
	// MCP clients kill a server a few seconds after closing its input, so it cannot be longer.
	gracePeriod = 1500 * time.Millisecond
	// pollInterval is how often the grace period checks whether the processes have ended.
	pollInterval = 10 * time.Millisecond
	// drainPeriod bounds the wait for the end of the output, which a detached process can hold open.
	drainPeriod = time.Second
	// markerName is an environment variable that identifies a descendant whose parent is gone.
	markerName = "GPUDIAG_RUN_ID"
)

// Command is a program to run.
type Command struct {
	Argv []string
	Dir  string
	// Env holds NAME=VALUE entries that are added to our own environment.
	Env []string
	// Output receives standard output and standard error together.
	Output io.Writer
}

// Run returns the exit status, which is -1 after a signal. If ctx ends first,
// Run stops the program and its descendants and returns ctx's error.
func Run(ctx context.Context, command Command) (status int, err error) {
	if err := ctx.Err(); err != nil {
		return -1, err
	}
	reader, writer, err := os.Pipe()
	if err != nil {
		return -1, err
	}
	defer func() { _ = reader.Close() }()

	marker := markerName + "=" + rand.Text()
	//nolint:noctx // a context would kill only the first process
	cmd := exec.Command(command.Argv[0], command.Argv[1:]...)
	cmd.Dir = command.Dir
	cmd.Env = slices.Concat(cmd.Environ(), command.Env, []string{marker})
	cmd.Stdout = writer
	cmd.Stderr = writer
	cmd.SysProcAttr = groupAttributes()

	// Linux sends the parent-death signal when the starting thread ends, so keep that thread.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	err = cmd.Start()
	_ = writer.Close() // the child has its own copy
	if err != nil {
		return -1, startError(command.Argv[0], err)
	}
	copied := guard.Go(func() error {
		_, err := io.Copy(command.Output, reader)
		return err
	})

	status, err = supervise(ctx, cmd, marker)
	return status, errors.Join(err, drain(reader, copied))
}

// supervise waits for the program to exit, or stops it when ctx ends.
func supervise(ctx context.Context, cmd *exec.Cmd, marker string) (status int, err error) {
	exited := guard.Go(cmd.Wait)
	select {
	case err := <-exited:
		groupOf(cmd.Process).kill() // whatever it left running would hold the GPU
		if _, failed := errors.AsType[*exec.ExitError](err); failed {
			err = nil // the status reports it
		}
		return cmd.ProcessState.ExitCode(), err
	case <-ctx.Done():
	}
	stop(treeOf(cmd.Process, marker))
	if !exitsWithin(gracePeriod, exited) {
		return -1, &StillRunningError{PID: cmd.Process.Pid, cause: ctx.Err()}
	}
	return -1, ctx.Err()
}

// stop asks the processes to end, and kills those that are left after the grace period.
// It waits for all of them: a wrapper script dies at once, while ncu behind it still has to clean up.
func stop(tree processTree) {
	tree.terminate()
	deadline := time.Now().Add(gracePeriod)
	for tree.alive() && time.Now().Before(deadline) {
		time.Sleep(pollInterval)
	}
	tree.kill()
}

// StillRunningError means that the program could not be signalled, as with a root process under sudo.
type StillRunningError struct {
	PID   int
	cause error
}

func (e *StillRunningError) Error() string {
	return fmt.Sprintf("%v, and process %d still runs", e.cause, e.PID)
}

func (e *StillRunningError) Unwrap() error { return e.cause }

// StillRunningNote tells the user how to stop the process of a StillRunningError. For other errors it is "".
// It ends with a space, so that it can stand before another sentence.
func StillRunningNote(err error) string {
	running, ok := errors.AsType[*StillRunningError](err)
	if !ok {
		return ""
	}
	return fmt.Sprintf(
		"Process %[1]d is STILL RUNNING, because this user may not signal it. "+
			"Stop it with `sudo kill %[1]d`. ", running.PID)
}

// drain waits for the copy of the output to finish, for at most drainPeriod.
func drain(reader *os.File, copied <-chan error) error {
	select {
	case err := <-copied:
		return err
	case <-time.After(drainPeriod):
		_ = reader.Close() // ends the copy
		if err := <-copied; !errors.Is(err, os.ErrClosed) {
			return err
		}
		return nil
	}
}

func exitsWithin(limit time.Duration, done <-chan error) bool {
	select {
	case <-done: //nolint:errcheck // how a stopped program ended does not matter
		return true
	case <-time.After(limit):
		return false
	}
}

func startError(program string, err error) error {
	switch {
	case errors.Is(err, exec.ErrNotFound), errors.Is(err, exec.ErrDot), errors.Is(err, fs.ErrNotExist):
		return analysis.Errorf(analysis.NotFound, "the program %q was not found. Give its full path.", program)
	case errors.Is(err, fs.ErrPermission):
		return analysis.Errorf(analysis.PermissionDenied,
			"this user may not run %q. Check that it is an executable file.", program)
	}
	return analysis.Errorf(analysis.ProgramFailed,
		"%q could not be started: %v. Check that it is a program for this machine.", program, err)
}
