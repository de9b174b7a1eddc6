package trtfile

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	fixture "gpudiag/internal/trtfixture"
)

// At 20 s a timestamp has steps of 0.1 ms.
func TestThresholdOfACoarseEnqueue(t *testing.T) {
	for medianMs, usesMean := range map[float64]bool{0.48: true, 0.52: false} {
		const format = `{"startEnqMs": 20000, "endEnqMs": %v, "computeMs": 1}`
		usual := fmt.Sprintf(format, 20000+medianMs)
		slow := fmt.Sprintf(format, 20010)
		enqueue := readText(t, "["+usual+","+usual+","+slow+"]").Timing.Enqueue
		assert.Equal(t, usesMean, enqueue.Median > 1, medianMs)
	}
}

// Where a table has two decimals, the total over the count is more exact, unless it contradicts the average.
func TestThresholdOfACoarseAverage(t *testing.T) {
	for total, wantMs := range map[string]float64{"9.50": 0.0095, "10.50": 0} {
		lines := []string{
			"=== Profile (1000 iterations ) ===",
			"Layer   Time (ms)   Avg. Time (ms)   Time %",
			"a   " + total + "   0.00   100.0",
			"Total   " + total + "   0.00   100.0",
		}
		profile := readText(t, fixture.Run{Version: 8601, Lines: lines}.Log()).Profile
		assert.InDelta(t, wantMs, profile.Rows[0].AverageMs, 1e-9, total)
	}
}
