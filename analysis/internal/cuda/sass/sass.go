// Package sass gets the text of machine instructions from NVIDIA's nvdisasm, since reports do not store it.
package sass

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/run/process"
)

const (
	// timeLimit is many times what the largest library kernels take.
	timeLimit    = 15 * time.Second
	maxShownText = 100
	codeFile     = "kernel.bin"
)

var errNoTemporaryFile = errors.New("nvdisasm's temporary input file could not be written")

// Disassemble returns the instructions in machine code, by their offsets. The error is a phrase for a warning.
// It passes bare code and not the cubin, because nvdisasm refuses or hangs on the cubins that ncu 2020 stored.
func Disassemble(ctx context.Context, nvdisasm string, code []byte, architecture int) (map[uint64]string, error) {
	folder, err := os.MkdirTemp("", "gpudiag-sass-")
	if err != nil {
		return nil, errNoTemporaryFile
	}
	defer func() { _ = os.RemoveAll(folder) }()
	if err := os.WriteFile(filepath.Join(folder, codeFile), code, 0o600); err != nil {
		return nil, errNoTemporaryFile
	}

	ctx, cancel := context.WithTimeout(ctx, timeLimit)
	defer cancel()
	output := listing{instructions: map[uint64]string{}}
	lines := &process.Lines{Each: output.add}
	status, err := process.Run(ctx, process.Command{
		Argv:   []string{nvdisasm, "--binary", fmt.Sprint("SM", architecture), codeFile},
		Dir:    folder,
		Output: lines,
	})
	lines.Flush()
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return nil, fmt.Errorf("nvdisasm did not finish in %v", timeLimit)
	case err != nil:
		return nil, errors.New("nvdisasm could not be run")
	case status != 0 && strings.Contains(output.lastError, "is not defined for option"):
		return nil, fmt.Errorf("this nvdisasm does not support sm_%d (use one from a CUDA Toolkit that does)",
			architecture)
	case status != 0:
		return nil, fmt.Errorf("nvdisasm failed (%s)", output.lastError)
	}
	return output.instructions, nil
}

// A listing is what nvdisasm printed.
type listing struct {
	instructions map[uint64]string
	lastError    string
}

// add reads a line such as "/*0040*/  LDG.E R2, [R2.64] ;".
func (l *listing) add(line string) {
	if strings.HasPrefix(line, "nvdisasm") {
		l.lastError = phrase.Shorten(line, maxShownText)
	}
	rest, isInstruction := strings.CutPrefix(strings.TrimSpace(line), "/*")
	if !isInstruction {
		return
	}
	digits, text, _ := strings.Cut(rest, "*/")
	text, _, _ = strings.Cut(text, ";")
	if offset, err := strconv.ParseUint(digits, 16, 64); err == nil {
		l.instructions[offset] = phrase.Shorten(text, maxShownText)
	}
}
