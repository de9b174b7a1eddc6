package tools

import (
	"fmt"
	"io"
	"os"
	"sync"

	"golang.org/x/term"

	"gpudiag/tools/internal/answer"
)

func isTerminal(output io.Writer) bool {
	file, ok := output.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// statusLine rewrites one line of a terminal. It pads with spaces, since not every console knows escape codes.
type statusLine struct {
	terminal io.Writer
	lock     sync.Mutex
	width    int
}

// show replaces the line. An empty status clears it.
func (l *statusLine) show(status string) {
	l.lock.Lock()
	defer l.lock.Unlock()
	if status != "" || l.width > 0 {
		// A closed terminal is no reason to stop.
		_, _ = fmt.Fprintf(l.terminal, "\r%*s\r%s", l.width, "", answer.Printable(status))
		l.width = len(status)
	}
}
