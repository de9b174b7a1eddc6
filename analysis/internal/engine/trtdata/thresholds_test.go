package trtdata

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestThresholdsOfAProfilesConsistency(t *testing.T) {
	withTotal := func(totalMs float64) Profile {
		return Profile{Count: 100, Rows: []Row{{AverageMs: 1, TotalMs: &totalMs}}}
	}
	withPercent := func(percent float64) Profile {
		return Profile{Rows: []Row{{AverageMs: 1, Percent: &percent}}}
	}
	withStatedSum := func(sumMs float64) Profile {
		return Profile{Table: true, Rows: []Row{{AverageMs: sumMs}}, StatedSumMs: new(100.0)}
	}
	// In a table, an average of 0 stands for anything that rounds to it.
	inTable := func(count int, totalMs float64) Profile {
		return Profile{Table: true, Count: count, Rows: []Row{{TotalMs: &totalMs}}}
	}
	for name, c := range map[string]struct{ passes, fails Profile }{
		"total against count":      {withTotal(104.8), withTotal(105.2)},
		"percentages":              {withPercent(98.1), withPercent(97.9)},
		"a table's sum":            {withStatedSum(101.9), withStatedSum(102.1)},
		"rounding of the total":    {inTable(1, 0.0049), inTable(1, 0.0053)},
		"rounding of the averages": {inTable(100_000, 4.8), inTable(100_000, 5.2)},
	} {
		assert.Empty(t, c.passes.Inconsistencies(), name)
		assert.NotEmpty(t, c.fails.Inconsistencies(), name)
	}
}

func TestThresholdOfTensorCoreGPUs(t *testing.T) {
	assert.True(t, Setup{ComputeCapability: "6.2"}.PredatesTensorCores())
	assert.False(t, Setup{ComputeCapability: "7.0"}.PredatesTensorCores())
}

func TestThresholdOfASquareWeight(t *testing.T) {
	for width, want := range map[int64]bool{19_000: true, 21_000: false} {
		tensors := []Tensor{{Dims: []int64{8, width}}}
		_, known := finished(&Layer{Type: "gemm", Inputs: tensors, Outputs: tensors}).Layers[0].Work()
		assert.Equal(t, want, known, width)
	}
}

func TestThresholdsOfTheGraph(t *testing.T) {
	var layers []*Layer
	for range 70 {
		layers = append(layers, flow("slice", nil, []string{"concatenated"}))
	}
	reader := flow("reader", []string{"concatenated"}, nil)
	finished(append(layers, reader)...)
	assert.Len(t, reader.Before, 64)

	visited := 0
	reader.Walk(Upstream, func(_, _ *Layer) bool {
		visited++
		return true
	})
	assert.Equal(t, 32, visited)
}
