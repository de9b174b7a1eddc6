package ncurep

import (
	"errors"
	"slices"
	"strings"

	"gpudiag/analysis/internal/kernel/ncudata"
	"gpudiag/internal/loader"
)

var errUnnamedMetric = errors.New("a metric's name is missing")

// metricNames is every block's string table, joined in file order. A metric's name id is an index into it.
type metricNames struct {
	text       []string
	isDuration []bool
	// rank is each name's place in alphabetical order, and the same for equal names.
	// With it, a launch's thousands of metrics are sorted as integers.
	rank      []uint32
	textBytes int
}

func (n *metricNames) add(name string) {
	n.text = append(n.text, name)
	n.isDuration = append(n.isDuration, slices.Contains(ncudata.Duration, name))
	n.textBytes += len(name)
}

func (n *metricNames) has(id uint64) bool { return id < uint64(len(n.text)) }

// computeRanks is called once all the names are known.
func (n *metricNames) computeRanks() {
	ids := make([]uint32, len(n.text))
	for id := range ids {
		ids[id] = uint32(id)
	}
	slices.SortFunc(ids, func(a, b uint32) int { return strings.Compare(n.text[a], n.text[b]) })

	n.rank = make([]uint32, len(ids))
	rank := uint32(0)
	for i, id := range ids {
		if i > 0 && n.text[id] != n.text[ids[i-1]] {
			rank++
		}
		n.rank[id] = rank
	}
}

func (n *metricNames) memoryBytes() int64 {
	lists := loader.SliceBytes(n.text) + loader.SliceBytes(n.isDuration) + loader.SliceBytes(n.rank)
	return lists + int64(n.textBytes)
}
