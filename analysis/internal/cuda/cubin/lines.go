package cubin

import (
	"cmp"
	"maps"
	"slices"
	"sort"
)

// maxInlineDepth is several times what CUTLASS reaches.
const maxInlineDepth = 256

// Frame is a line of source.
type Frame struct {
	Path string
	Line int
}

// Lines maps places in the code to source lines.
type Lines struct {
	rows  []row
	spans map[int][]span // by section, in the order of their offsets
}

type row struct {
	Frame
	// caller is the row of the call that this code was inlined into, or -1. It is always an earlier row.
	caller int
}

// A span is the code that one row describes.
type span struct {
	from, to uint64
	row      int
}

// ReadLines decodes the line table for the code in those sections. Without line info the table is empty.
// With an error, it holds what came before the damage.
func (f *File) ReadLines(sections map[int]bool) (*Lines, error) {
	lines := &Lines{spans: map[int][]span{}}
	program := lineProgram{file: f, wanted: sections, lines: lines}
	err := program.run()
	for _, spans := range lines.spans {
		slices.SortStableFunc(spans, func(a, b span) int { return cmp.Compare(a.from, b.from) })
	}
	return lines, err
}

// At returns the line of a place in a function and then each call that it was inlined into, outwards. It may be empty.
func (l *Lines) At(place Place, in Function) (chain []Frame) {
	spans := l.spans[place.Section]
	after := sort.Search(len(spans), func(i int) bool { return spans[i].from > place.Offset })
	if after == 0 {
		return nil
	}
	code := spans[after-1]
	// The compiler's helpers follow the kernel in its section and have no rows, so the kernel's last row covers them.
	if place.Offset >= code.to || code.from < in.Start.Offset {
		return nil
	}
	for at := code.row; at >= 0 && len(chain) < maxInlineDepth; at = l.rows[at].caller {
		if frame := l.rows[at].Frame; frame.Line > 0 && frame.Path != "" {
			chain = append(chain, frame)
		}
	}
	return chain
}

// Paths lists the files that the table refers to.
func (l *Lines) Paths() []string {
	paths := map[string]bool{}
	for _, r := range l.rows {
		paths[r.Path] = true
	}
	return slices.Sorted(maps.Keys(paths))
}
