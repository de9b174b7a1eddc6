package tensorfixture

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// A Threshold is a decision that one number flips. Holds must be true for Inside, and false for Outside.
type Threshold struct {
	Name            string
	Inside, Outside float64
	Holds           func(t *testing.T, value float64) bool
}

// CheckThresholds tests each decision on both sides.
func CheckThresholds(t *testing.T, thresholds []Threshold) {
	for _, threshold := range thresholds {
		t.Run(threshold.Name, func(t *testing.T) {
			assert.True(t, threshold.Holds(t, threshold.Inside), "at %v", threshold.Inside)
			assert.False(t, threshold.Holds(t, threshold.Outside), "at %v", threshold.Outside)
		})
	}
}
