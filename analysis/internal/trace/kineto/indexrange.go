package kineto

const (
	// minPresentShare of the host events have to be there. It allows for a trace without its Python stack.
	minPresentShare = 0.1
	// minIndexRange keeps a small trace's few missing events from counting.
	minIndexRange = 1000
)

// An indexRange tracks "Ev Idx", with which the profiler numbers its host events without a gap.
type indexRange struct {
	count   int64
	lowest  int64
	highest int64
}

func (r *indexRange) add(index int64) {
	if r.count == 0 {
		r.lowest = index
	}
	r.count++
	r.lowest = min(r.lowest, index)
	r.highest = max(r.highest, index)
}

func (r *indexRange) width() int64 { return r.highest - r.lowest + 1 }

// isSparse reports whether so many numbers are missing that the trace must have been filtered.
func (r *indexRange) isSparse() bool {
	return r.width() >= minIndexRange && float64(r.count) < minPresentShare*float64(r.width())
}
