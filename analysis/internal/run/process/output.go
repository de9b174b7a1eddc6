package process

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"time"
)

const (
	// keptBytes is how much of each end of a program's output is kept.
	keptBytes = 1 << 20
	// maxLineBytes is how much of one line Lines passes on.
	maxLineBytes = 8 << 10
	// queryTimeout is for programs asked about themselves. nvidia-smi can take many seconds to wake a GPU.
	queryTimeout = 20 * time.Second
)

// Bounded passes on the start of what is written to it, and the end when it is flushed.
type Bounded struct {
	To      io.Writer
	written int64
	tail    []byte
	err     error
}

// Write never fails, since a program whose output is no longer read would block. Flush reports the error.
func (b *Bounded) Write(data []byte) (int, error) {
	roomInHead := max(keptBytes-b.written, 0)
	head := min(roomInHead, int64(len(data)))
	b.pass(data[:head])
	b.written += int64(len(data))
	b.tail = append(b.tail, data[head:]...)
	if len(b.tail) > 2*keptBytes {
		b.tail = append(b.tail[:0], b.tail[len(b.tail)-keptBytes:]...)
	}
	return len(data), nil
}

// Flush writes the end of the output, after a line that says how much was left out.
func (b *Bounded) Flush() error {
	tail := b.tail[max(len(b.tail)-keptBytes, 0):]
	if dropped := b.written - keptBytes - int64(len(tail)); dropped > 0 {
		b.pass(fmt.Appendf(nil, "\n[gpudiag left out %d bytes here]\n", dropped))
	}
	b.pass(tail)
	b.tail = nil
	return b.err
}

func (b *Bounded) pass(data []byte) {
	if b.err == nil && len(data) > 0 {
		_, b.err = b.To.Write(data)
	}
}

// Lines calls Each with every line that is written to it. An overlong line arrives in pieces.
type Lines struct {
	Each    func(line string)
	pending []byte
}

func (l *Lines) Write(data []byte) (int, error) {
	for line := range bytes.Lines(data) {
		// A progress bar never ends its line, and a profiler's message may follow it.
		l.pending = append(l.pending, line...)
		if line[len(line)-1] == '\n' || len(l.pending) > maxLineBytes {
			l.Flush()
		}
	}
	return len(data), nil
}

// Flush passes on a last line that has no line end.
func (l *Lines) Flush() {
	if len(l.pending) > 0 {
		l.Each(string(bytes.TrimRight(l.pending, "\r\n")))
		l.pending = l.pending[:0]
	}
}

// Query runs a short command, such as `ncu --version`, and returns what it printed.
func Query(ctx context.Context, argv ...string) (output string, status int, err error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	var buffer bytes.Buffer
	bounded := &Bounded{To: &buffer}
	status, err = Run(ctx, Command{Argv: argv, Output: bounded})
	if err != nil {
		return "", status, err
	}
	err = bounded.Flush()
	return buffer.String(), status, err
}
