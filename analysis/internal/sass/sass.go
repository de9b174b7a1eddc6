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

	"gpudiag/analysis/internal/phrase"
	"gpudiag/analysis/internal/process"
)

const (
	// timeLimit is many times what the largest library kernels take.
	timeLimit          = 30 * time.Second
	maxShownText       = 100
	maxShownComplaint  = 160
	instructionOpening = "/*"
)

// Disassemble returns the instructions of the section that a function starts, by their offsets.
// symbol is the function's index in the cubin's symbol table. The error is a phrase for a warning.
func Disassemble(ctx context.Context, nvdisasm string, cubin []byte, symbol int) (map[uint64]string, error) {
	folder, err := os.MkdirTemp("", "gpudiag-sass-")
	if err != nil {
		return nil, errors.New("no temporary file could be written for nvdisasm")
	}
	defer func() { _ = os.RemoveAll(folder) }()
	const name = "kernel.cubin"
	if os.WriteFile(filepath.Join(folder, name), cubin, 0o600) != nil {
		return nil, errors.New("no temporary file could be written for nvdisasm")
	}

	ctx, cancel := context.WithTimeout(ctx, timeLimit)
	defer cancel()
	var read listing
	lines := &process.Lines{Each: read.add}
	status, err := process.Run(ctx, process.Command{
		Argv: []string{nvdisasm, "--print-code", "--no-dataflow", "--cuda-function-index", strconv.Itoa(symbol), name}, Dir: folder, Output: lines,
	})
	lines.Flush()
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return nil, fmt.Errorf("nvdisasm did not finish in %v", timeLimit)
	case err != nil:
		return nil, errors.New("nvdisasm could not be run")
	case status != 0:
		return nil, fmt.Errorf("nvdisasm refused the code (%s)", read.complaint)
	}
	return read.instructions, nil
}

type listing struct {
	instructions map[uint64]string
	complaint    string
	sections     int
}

// add reads a line such as "/*0040*/  LDG.E R2, [R2.64] ;".
func (l *listing) add(line string) {
	line = strings.TrimSpace(line)
	switch {
	case strings.HasPrefix(line, ".section") && strings.Contains(line, ".text."):
		l.sections++
	case strings.HasPrefix(line, "nvdisasm"):
		l.complaint = strings.TrimSuffix(phrase.Shorten(line[strings.Index(line, ":")+1:], maxShownComplaint), ".")
	case strings.HasPrefix(line, instructionOpening) && l.sections <= 1:
		digits, text, _ := strings.Cut(line[len(instructionOpening):], "*/")
		text, _, _ = strings.Cut(text, ";")
		if offset, err := strconv.ParseUint(digits, 16, 64); err == nil {
			if l.instructions == nil {
				l.instructions = map[uint64]string{}
			}
			l.instructions[offset] = phrase.Shorten(text, maxShownText)
		}
	}
}
