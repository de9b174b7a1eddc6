package ncusource

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ianlancetaylor/demangle"

	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/cuda/cubin"
)

const (
	maxShownSource = 160
	maxShownName   = 100
	// maxShownFolders is how far up a path is shown to tell two files apart. More would reach the user's home folder.
	maxShownFolders = 2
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

type sourceFile struct {
	owner owner
	shown string
	lines []string // nil until needed
}

// Site finds the instruction's source line.
func (l *Listing) Site(i *Instruction) Site {
	function, chain := i.frames()
	site := Site{Offset: i.place.Offset, HasOffset: i.module != nil}
	if function.Name != "" && function.Name != l.kernel {
		site.Function = shownFunction(function.Name)
	}
	if len(chain) == 0 {
		return site
	}
	m := i.module
	own := i.module.ownFrame(chain)
	file := m.fileOf(chain[own].Path)
	site.File, site.Line, site.Source, site.InLibrary = file.shown, chain[own].Line, m.text(chain[own]), file.owner != user
	if chain[0] != chain[own] {
		site.InlinedFrom = m.describe(chain[0])
	}
	if outermost := chain[len(chain)-1]; outermost != chain[own] {
		site.CalledAt = m.describe(outermost)
	}
	return site
}

func (i *Instruction) frames() (cubin.Function, []cubin.Frame) {
	if i.module == nil {
		return cubin.Function{}, nil
	}
	function, _ := i.module.file.FunctionAt(i.place)
	return function, i.module.lines.At(i.place, function)
}

func (m *module) describe(frame cubin.Frame) string {
	return fmt.Sprintf("%s:%d", m.fileOf(frame.Path).shown, frame.Line)
}

// fileOf shows a file by its name, with only the folders that tell it from a namesake: a full path names the user and their machine.
func (m *module) fileOf(path string) *sourceFile {
	if file, ok := m.files[path]; ok {
		return file
	}
	parts := 1
	hasNamesake := func(other string) bool {
		return other != path && phrase.PathEnd(slashed(other), parts) == phrase.PathEnd(slashed(path), parts)
	}
	for parts <= maxShownFolders && slices.ContainsFunc(m.paths, hasNamesake) {
		parts++
	}
	m.files[path] = &sourceFile{owner: ownerOf(path), shown: phrase.Shorten(phrase.PathEnd(slashed(path), parts), maxShownName)}
	return m.files[path]
}

// text returns the line as ncu imported it, or "".
func (m *module) text(frame cubin.Frame) string {
	file := m.fileOf(frame.Path)
	if file.lines == nil {
		file.lines = strings.Split(m.importedText(frame.Path), "\n")
	}
	if frame.Line > len(file.lines) {
		return ""
	}
	return phrase.Shorten(file.lines[frame.Line-1], maxShownSource)
}

func (m *module) importedText(path string) string {
	if text, ok := m.Sources[path]; ok {
		return text
	}
	// ncu tidies some paths, and stores a file that it found in --source-folders under that path.
	names := slices.DeleteFunc(slices.Collect(maps.Keys(m.Sources)), func(other string) bool {
		shown := m.fileOf(path).shown
		return phrase.PathEnd(slashed(other), strings.Count(shown, "/")+1) != shown
	})
	if len(names) == 1 {
		return m.Sources[names[0]]
	}
	return ""
}

// shownFunction drops the "$kernel$" before a helper that was copied into its caller.
func shownFunction(symbol string) string {
	name := symbol[strings.LastIndexByte(symbol, '$')+1:]
	return phrase.Shorten(demangle.Filter(name, demangle.NoParams, demangle.MaxLength(maxDemangledLog2)), maxShownName)
}

// Group is the instructions of one source line. Where there is no line, it is one helper function, or one instruction of the kernel.
type Group struct {
	Counts
	Weight float64
	// Heaviest is the instruction with the most weight.
	Heaviest *Instruction
	heaviest float64
}

// ByLine groups the instructions that keep accepts, and returns the groups with any weight, heaviest first. keep may be nil.
func (l *Listing) ByLine(weight func(*Instruction) float64, keep func(*Instruction) bool) []Group {
	return l.group(weight, keep, func(i *Instruction) groupKey {
		switch function, chain := i.frames(); {
		case len(chain) > 0:
			return groupKey{line: chain[i.module.ownFrame(chain)]}
		case function.Name != "" && function.Name != l.kernel:
			return groupKey{function: function.Name}
		}
		return groupKey{address: i.Address}
	})
}

// ByInstruction does the same with each instruction in a group of its own.
func (l *Listing) ByInstruction(weight func(*Instruction) float64, keep func(*Instruction) bool) []Group {
	return l.group(weight, keep, func(i *Instruction) groupKey { return groupKey{address: i.Address} })
}

type groupKey struct {
	line     cubin.Frame
	function string
	address  uint64
}

func (l *Listing) group(weight func(*Instruction) float64, keep func(*Instruction) bool, keyOf func(*Instruction) groupKey) (groups []Group) {
	indexOf := map[groupKey]int{}
	for index := range l.Instructions {
		i := &l.Instructions[index]
		if keep != nil && !keep(i) {
			continue
		}
		key := keyOf(i)
		if _, seen := indexOf[key]; !seen {
			indexOf[key] = len(groups)
			groups = append(groups, Group{})
		}
		group := &groups[indexOf[key]]
		own := weight(i)
		group.add(&i.Counts)
		group.Weight += own
		if own > group.heaviest {
			group.Heaviest = i
			group.heaviest = own
		}
	}
	groups = slices.DeleteFunc(groups, func(g Group) bool { return g.Heaviest == nil })
	slices.SortStableFunc(groups, func(a, b Group) int { return cmp.Compare(b.Weight, a.Weight) })
	return groups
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
