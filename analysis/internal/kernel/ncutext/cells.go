package ncutext

import (
	"encoding/binary"
	"iter"
	"slices"
	"strings"

	"gpudiag/analysis/internal/kernel/ncudata"
)

// maxWrappedBytes bounds a value that goes on over several lines.
const maxWrappedBytes = 4000

// A headingKey is a metric's name and unit as they are printed.
type headingKey struct{ name, unit string }

// A heading is a printed name and unit with what they mean. All the cells under it share one.
type heading struct {
	headingKey
	metric   string
	label    string
	baseUnit string
	// exponent is the power of ten that converts a printed value to baseUnit.
	exponent   int
	isDuration bool
}

// A headingID is an index into a file's headings.
type headingID int

func (r *reader) headingOf(name, unit string) headingID {
	if id, known := r.headingIDs[headingKey{name, unit}]; known {
		return id
	}
	h := heading{headingKey: headingKey{r.intern(name), r.intern(unit)}}
	h.baseUnit, h.exponent = baseUnit(h.unit)
	h.metric, h.label = nameOf(h.name, h.baseUnit)
	h.isDuration = slices.Contains(ncudata.Duration, h.metric)

	id := headingID(len(r.headings))
	r.headings = append(r.headings, h)
	r.headingIDs[h.headingKey] = id
	return id
}

// packedCells are the metrics of one launch, with their values still as text. Each is a heading's id and
// the value's length, as varints, and then the value. That is about the size of a raw CSV's row,
// and a tenth of the size of the decoded metrics.
type packedCells string

// all yields each cell's heading and value.
func (c packedCells) all() iter.Seq2[headingID, string] {
	return func(yield func(headingID, string) bool) {
		for rest := string(c); rest != ""; {
			id, afterID := cutVarint(rest)
			size, afterSize := cutVarint(afterID)
			if !yield(headingID(id), afterSize[:size]) {
				return
			}
			rest = afterSize[size:]
		}
	}
}

// cutVarint is binary.Uvarint for a string that a cellBuffer wrote.
func cutVarint(text string) (value int, rest string) {
	const (
		bitsPerByte = 7
		moreBit     = 1 << bitsPerByte
	)
	for i := 0; ; i++ {
		value |= int(text[i]&^moreBit) << (bitsPerByte * i)
		if text[i]&moreBit == 0 {
			return value, text[i+1:]
		}
	}
}

// A cellBuffer gathers a launch's cells.
type cellBuffer struct {
	data      []byte
	lastStart int // where the last cell begins
}

func (b *cellBuffer) isEmpty() bool { return len(b.data) == 0 }

func (b *cellBuffer) packed() packedCells { return packedCells(b.data) }

func (b *cellBuffer) add(id headingID, value string) {
	b.lastStart = len(b.data)
	b.data = binary.AppendUvarint(b.data, uint64(id))
	b.data = binary.AppendUvarint(b.data, uint64(len(value)))
	b.data = append(b.data, value...)
}

// extendLast adds the next line of a wrapped value. A list of instances is not kept.
func (b *cellBuffer) extendLast(rest string) {
	if len(b.data)-b.lastStart > maxWrappedBytes {
		return
	}
	for id, value := range packedCells(b.data[b.lastStart:]).all() {
		if listsInstances(value) {
			return
		}
		if strings.HasPrefix(rest, "(") {
			value += " "
		}
		b.data = b.data[:b.lastStart]
		b.add(id, value+rest)
	}
}

// listsInstances recognises a value such as "9 (3; 6)".
func listsInstances(value string) bool { return strings.Contains(value, " (") }
