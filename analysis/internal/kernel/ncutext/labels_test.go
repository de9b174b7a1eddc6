package ncutext

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	fixture "gpudiag/internal/ncufixture"
)

func TestTheRealNcuKnowsTheMetricBehindEachLabel(t *testing.T) {
	ncu := fixture.Real(t, "ncu")
	// Counters have a suffix. The rest are launch attributes and the like, which the stock sections list.
	names := slices.Sorted(maps.Values(metricOfLabel))
	counters := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !strings.Contains(name, ".") })
	inSections := strings.Fields(fixture.Output(t, ncu, "--list-metrics", "--set", "full"))
	known := slices.Concat(fixture.MetricNames(t, ncu, "gh100", counters), inSections)
	for _, name := range names {
		assert.True(t, slices.Contains(known, name), name)
	}
}
