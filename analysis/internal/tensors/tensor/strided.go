package tensor

import (
	"cmp"
	"context"
	"io"
	"slices"

	"gpudiag/analysis/internal/input"
)

const (
	// windowBytes is how much of a strided tensor is put into C order at a time. Each window is one forward pass over the storage.
	windowBytes = 16 << 20
	// pageBytes is small, because a window may want only a short run from each part of the storage.
	pageBytes = 8 << 10
)

// A gatherer presents a strided tensor as bytes in C order.
type gatherer struct {
	tensor      *Tensor
	storage     io.ReaderAt
	ctx         context.Context
	width       int64
	window      []byte
	windowStart int64
	page        []byte
	pageStart   int64
}

// A run is one axis of a window.
type run struct{ size, storageStep, windowStep int64 }

func newGatherer(ctx context.Context, t *Tensor, storage io.ReaderAt) *gatherer {
	return &gatherer{tensor: t, storage: storage, ctx: ctx, width: int64(t.DType.Width()), page: make([]byte, 0, pageBytes)}
}

func (g *gatherer) ReadAt(buffer []byte, offset int64) (n int, err error) {
	for n < len(buffer) {
		at := offset + int64(n)
		if at < g.windowStart || at >= g.windowStart+int64(len(g.window)) {
			if err := g.gather(at / g.width); err != nil {
				g.window = nil
				return n, err
			}
		}
		n += copy(buffer[n:], g.window[at-g.windowStart:])
	}
	return n, nil
}

// gather fills the window with a box around an element: the inner axes whole, and a stretch of the next one.
func (g *gatherer) gather(index int64) error {
	shape := g.tensor.Shape
	if index >= shape.Count() {
		return io.EOF
	}
	position := shape.Position(index)
	cOrder := shape.Strides()
	var runs []run
	var storageStart, elements int64 = 0, 1
	g.windowStart = 0
	for axis, whole := len(shape)-1, true; axis >= 0; axis-- {
		size := int64(1)
		if whole {
			size = min(shape[axis], windowBytes/g.width/elements)
			whole = size == shape[axis]
		}
		first := position[axis] / size * size
		size = min(size, shape[axis]-first)
		storageStep := g.tensor.Strides[axis] * g.width
		windowStep := cOrder[axis] * g.width
		storageStart = storageStart + first*storageStep
		g.windowStart = g.windowStart + first*windowStep
		elements = elements * size
		if size > 1 {
			runs = append(runs, run{size, storageStep, windowStep})
		}
	}
	// Walking the largest stride outermost moves forward through the storage.
	slices.SortStableFunc(runs, func(a, b run) int { return cmp.Compare(b.storageStep, a.storageStep) })
	g.window = slices.Grow(g.window[:0], int(elements*g.width))[:elements*g.width]
	return g.copyRuns(runs, storageStart, 0)
}

func (g *gatherer) copyRuns(runs []run, from, to int64) error {
	if len(runs) == 0 {
		if from < g.pageStart || from+g.width > g.pageStart+int64(len(g.page)) {
			if err := g.turnPage(from); err != nil {
				return err
			}
		}
		copy(g.window[to:to+g.width], g.page[from-g.pageStart:])
		return nil
	}
	for i := range runs[0].size {
		if err := g.copyRuns(runs[1:], from+i*runs[0].storageStep, to+i*runs[0].windowStep); err != nil {
			return err
		}
	}
	return nil
}

func (g *gatherer) turnPage(from int64) error {
	g.page = g.page[:min(pageBytes, g.tensor.Data.Size-from)]
	g.pageStart = from
	if err := input.Cancelled(g.ctx); err != nil {
		return err
	}
	return input.ReadFull(g.storage, g.page, from)
}
