package tensor

import (
	"cmp"
	"context"
	"io"
	"slices"

	"gpudiag/analysis/internal/input"
)

const (
	// windowBytes of a strided tensor are put into C order at a time. Each window is one forward pass over the storage.
	windowBytes = 16 << 20
	// pageBytes is small, because a window may want only a short run from each part of the storage.
	pageBytes = 8 << 10
)

// A stridedReader presents a strided tensor as bytes in C order.
type stridedReader struct {
	ctx     context.Context
	tensor  *Tensor
	storage io.ReaderAt
	width   int64
	// window holds a part of the result, and page a part of the storage.
	window, page           []byte
	windowStart, pageStart int64
}

// A windowAxis is one axis of the window. The steps are in bytes.
type windowAxis struct{ size, storageStep, windowStep int64 }

func newStridedReader(ctx context.Context, t *Tensor, storage io.ReaderAt) *stridedReader {
	return &stridedReader{
		ctx:     ctx,
		tensor:  t,
		storage: storage,
		width:   int64(t.DType.Width()),
		page:    make([]byte, 0, pageBytes),
	}
}

func (r *stridedReader) ReadAt(buffer []byte, offset int64) (n int, err error) {
	for n < len(buffer) {
		at := offset + int64(n)
		if at < r.windowStart || at >= r.windowStart+int64(len(r.window)) {
			if err := r.fillWindow(at / r.width); err != nil {
				r.window = nil
				return n, err
			}
		}
		n += copy(buffer[n:], r.window[at-r.windowStart:])
	}
	return n, nil
}

// fillWindow reads a box around an element: the inner axes whole, and a stretch of the next one.
func (r *stridedReader) fillWindow(index int64) error {
	shape := r.tensor.Shape
	if index >= shape.Count() {
		return io.EOF
	}
	position := shape.Position(index)
	cOrder := shape.Strides()

	var axes []windowAxis
	var storageStart, windowStart int64
	size := r.width
	innerAxesAreWhole := true
	for axis := len(shape) - 1; axis >= 0; axis-- {
		stretch := int64(1)
		if innerAxesAreWhole {
			stretch = min(shape[axis], windowBytes/size)
			innerAxesAreWhole = stretch == shape[axis]
		}
		first := position[axis] / stretch * stretch
		next := windowAxis{
			size:        min(stretch, shape[axis]-first),
			storageStep: r.tensor.Strides[axis] * r.width,
			windowStep:  cOrder[axis] * r.width,
		}
		storageStart += first * next.storageStep
		windowStart += first * next.windowStep
		size *= next.size
		if next.size > 1 {
			axes = append(axes, next)
		}
	}

	// Walking the largest stride outermost moves forward through the storage.
	slices.SortStableFunc(axes, func(a, b windowAxis) int { return cmp.Compare(b.storageStep, a.storageStep) })
	r.windowStart = windowStart
	r.window = slices.Grow(r.window[:0], int(size))[:size]
	return r.copyBox(axes, storageStart, 0)
}

// copyBox copies from an offset in the storage to one in the window. Without axes, the box is one element.
func (r *stridedReader) copyBox(axes []windowAxis, from, to int64) error {
	if len(axes) == 0 {
		if from < r.pageStart || from+r.width > r.pageStart+int64(len(r.page)) {
			if err := r.fillPage(from); err != nil {
				return err
			}
		}
		copy(r.window[to:to+r.width], r.page[from-r.pageStart:])
		return nil
	}
	outer := axes[0]
	for i := range outer.size {
		if err := r.copyBox(axes[1:], from+i*outer.storageStep, to+i*outer.windowStep); err != nil {
			return err
		}
	}
	return nil
}

func (r *stridedReader) fillPage(from int64) error {
	if err := input.Cancelled(r.ctx); err != nil {
		return err
	}
	r.page = r.page[:min(pageBytes, r.tensor.Data.Size-from)]
	r.pageStart = from
	return input.ReadFull(r.storage, r.page, from)
}
