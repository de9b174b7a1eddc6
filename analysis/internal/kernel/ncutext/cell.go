package ncutext

import (
	"slices"
	"strings"

	"gpudiag/analysis/internal/kernel/ncudata"
)

// A printed is one metric as it stands in the text.
type printed struct{ name, unit, value string }

// A heading is a printed name and unit with what they mean. All the cells under it share one.
type heading struct {
	name, unit              string
	metric, label, baseUnit string
	exponent                int
	isDuration              bool
}

// A cell is one metric of one launch, with its value still as text.
type cell struct {
	*heading
	value string
}

func (r *reader) addCell(d *draft, name, unit, value string) {
	h, known := r.headings[[2]string{name, unit}]
	if !known {
		h = &heading{name: r.word(name), unit: r.word(unit)}
		h.baseUnit, h.exponent = baseUnit(h.unit)
		h.metric, h.label = nameOf(h.name, h.baseUnit)
		h.isDuration = slices.Contains(ncudata.Duration, h.metric)
		r.headings[[2]string{h.name, h.unit}] = h
	}
	d.cells = append(d.cells, cell{h, strings.Clone(value)})
	r.values++
}

// extend adds the next line of a wrapped value. A list of instances is not kept.
func (c *cell) extend(rest string) {
	const maxValueBytes = 4000
	switch {
	case strings.Contains(c.value, " (") || len(c.value) > maxValueBytes:
	case strings.HasPrefix(rest, "("):
		c.value += " " + rest
	default:
		c.value += rest
	}
}
