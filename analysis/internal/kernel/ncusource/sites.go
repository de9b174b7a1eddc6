package ncusource

import (
	"fmt"
	"strings"

	"github.com/ianlancetaylor/demangle"

	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/cuda/cubin"
)

const (
	maxShownSource = 160
	maxShownName   = 100
	// maxDemangledLog2 caps a demangled name at 4 KiB.
	maxDemangledLog2 = 12
)

// Site is where an instruction is, ready to be shown. Any field may be empty.
type Site struct {
	// File and Line are the innermost frame that lies in the user's own file.
	File   string
	Line   int
	Source string
	// InLibrary is set when no frame lies in the user's files, so File is a library's or the toolchain's.
	InLibrary bool
	// InlinedFrom is the innermost frame and CalledAt the outermost, as file:line, where they are not the one above.
	InlinedFrom, CalledAt string
	// Function is set for code outside the kernel's own body.
	Function string
	// Offset counts from the start of the function's code, as a disassembly does.
	Offset    uint64
	HasOffset bool
}

// Site finds the instruction's source line.
func (l *Listing) Site(i *Instruction) Site {
	function, chain := i.frames()
	site := Site{Offset: i.place.Offset, HasOffset: i.module != nil}
	if l.isCallee(function) {
		site.Function = shownFunction(function.Name)
	}
	if len(chain) == 0 {
		return site
	}

	m := i.module
	frame := m.userFrame(chain)
	file := m.fileOf(frame.Path)
	site.File = file.shown
	site.Line = frame.Line
	site.Source = m.lineText(frame)
	site.InLibrary = file.owner != user
	if innermost := chain[0]; innermost != frame {
		site.InlinedFrom = m.describe(innermost)
	}
	if outermost := chain[len(chain)-1]; outermost != frame {
		site.CalledAt = m.describe(outermost)
	}
	return site
}

// HasLines reports whether any instruction has a source line.
func (l *Listing) HasLines() bool {
	for index := range l.Instructions {
		if _, chain := l.Instructions[index].frames(); len(chain) > 0 {
			return true
		}
	}
	return false
}

// frames returns the instruction's function, and its line followed by the calls that it was inlined into.
func (i *Instruction) frames() (cubin.Function, []cubin.Frame) {
	if i.module == nil {
		return cubin.Function{}, nil
	}
	function, _ := i.module.file.FunctionAt(i.place)
	return function, i.module.lines.At(i.place, function)
}

// isCallee reports whether the function is known and is not the kernel.
func (l *Listing) isCallee(function cubin.Function) bool {
	return function.Name != "" && function.Name != l.kernelSymbol
}

func (m *module) describe(frame cubin.Frame) string {
	return fmt.Sprintf("%s:%d", m.fileOf(frame.Path).shown, frame.Line)
}

// shownFunction drops the "$kernel$" before a helper that was copied into its caller.
func shownFunction(symbol string) string {
	name := symbol[strings.LastIndexByte(symbol, '$')+1:]
	return phrase.Shorten(demangle.Filter(name, demangle.NoParams, demangle.MaxLength(maxDemangledLog2)), maxShownName)
}
