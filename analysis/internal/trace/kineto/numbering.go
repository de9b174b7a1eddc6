package kineto

const (
	// thinnedShare allows for a trace from which only the Python stack was removed.
	thinnedShare = 0.1
	// minNumbered keeps a small trace's few missing events from counting.
	minNumbered = 1000
)

// A numbering follows "Ev Idx", by which the profiler counts its host events without a gap.
type numbering struct{ count, least, most int64 }

func (n *numbering) add(index int64) {
	if n.count == 0 {
		n.least = index
	}
	n.count = n.count + 1
	n.least = min(n.least, index)
	n.most = max(n.most, index)
}

func (n *numbering) span() int64 { return n.most - n.least + 1 }

func (n *numbering) isThin() bool {
	return n.span() >= minNumbered && float64(n.count) < thinnedShare*float64(n.span())
}
