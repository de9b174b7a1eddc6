// Command gpudiag explains why GPU code is slow: as an MCP server on standard input and output, or one tool at a time.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"gpudiag/tools"
)

const (
	exitAnswer          = 0
	exitNegativeVerdict = 1
	exitError           = 2
)

func main() {
	// Dying of any of these would leave a profiler running. SIGPIPE is how a client that crashed shows itself.
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE}
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	status := run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr)
	stop()
	os.Exit(status)
}

func run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) (status int) {
	switch err := tools.Run(ctx, args, stdin, stdout, stderr); {
	case err == nil:
		return exitAnswer
	case errors.Is(err, tools.ErrNegativeVerdict):
		return exitNegativeVerdict
	default:
		_, _ = fmt.Fprintln(stderr, err) // the exit status still tells
		return exitError
	}
}
