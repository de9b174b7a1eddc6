package trt

import (
	"fmt"
	"strings"
	"testing"

	fixture "gpudiag/internal/trtfixture"
)

// oneLayer is too few for drift, so a comparison of two gives its causes.
func oneLayer(ms float64) *fixture.Engine { return convolutions(1, ms) }

func TestThresholdsOfAComparisonsSummary(t *testing.T) {
	// namesReformat is whether the summary names a new reformat, beside a convolution of 100 ms that saves some.
	namesReformat := func(t *testing.T, savedMs, reformatMs float64) bool {
		candidate := oneLayer(100 - savedMs)
		candidate.Reformat("REFORMAT", reformatMs, fixture.FP32)
		return strings.Contains(compared(t, oneLayer(100), candidate).Summary, "in reformats")
	}
	checkThresholds(t, []threshold{
		{"noise", 1.029, 1.031, func(t *testing.T, speedup float64) bool {
			return strings.Contains(compared(t, oneLayer(speedup), oneLayer(1)).Summary, "noise")
		}},
		{"slowdown as a factor", 2.05, 1.95, func(t *testing.T, slowdown float64) bool {
			return strings.Contains(compared(t, oneLayer(1), oneLayer(slowdown)).Summary, "as long")
		}},
		{"cause beside the largest", 3.1, 2.9, func(t *testing.T, ms float64) bool { return namesReformat(t, 20, ms) }},
		{"cause beside the total", 0.52, 0.48, func(t *testing.T, ms float64) bool { return namesReformat(t, 0, ms) }},
	})
}

func TestThresholdsOfComparability(t *testing.T) {
	warns := func(t *testing.T, baseline, candidate *fixture.Engine, text string) bool {
		return mentions(compared(t, baseline, candidate).Warnings, text)
	}
	checkThresholds(t, []threshold{
		{"drift", 1.16, 1.14, func(t *testing.T, ms float64) bool {
			return warns(t, convolutions(10, 1), convolutions(10, ms), "different conditions")
		}},
		{"layers that show drift", 5, 4, func(t *testing.T, count float64) bool {
			return warns(t, convolutions(int(count), 1), convolutions(int(count), 2), "different conditions")
		}},
		{"more layers", 111, 109, func(t *testing.T, count float64) bool {
			return warns(t, convolutions(100, 1), convolutions(int(count), 1), "baseline_times")
		}},
		{"paired time", 48, 52, func(t *testing.T, pct float64) bool {
			candidate := oneLayer(pct / 2)
			candidate.Add("plugin", "PluginV2", 100-pct, fixture.FP16)
			return warns(t, oneLayer(pct/2), candidate, "different models")
		}},
	})
}

func TestThresholdsOfAlignment(t *testing.T) {
	checkThresholds(t, []threshold{
		{"names that agree, of 50", 26, 24, func(t *testing.T, agreeing float64) bool {
			candidate := convolutions(50, 1)
			for i, layer := range candidate.Layers[int(agreeing):] {
				layer.From(fmt.Sprint("Conv_", i))
			}
			return compared(t, convolutions(50, 1), candidate).AlignedBy == "source_nodes"
		}},
		{"layers that one fusion splits into", 8, 9, func(t *testing.T, count float64) bool {
			fused := convolutions(0, 0)
			split := convolutions(0, 0)
			nodes := []string{"Conv_0"}
			split.Conv("Conv_99", 1, fixture.FP16, 64)
			for i := 1; i < int(count); i++ {
				nodes = append(nodes, fmt.Sprint("Relu_", i))
				split.Add(fmt.Sprintf("PWN(Relu_%d)", 99+i), "PointWiseV2", 1, fixture.FP16)
			}
			fused.Conv(strings.Join(nodes, " + "), 1, fixture.FP16, 64)
			return compared(t, fused, split).Total == 1
		}},
	})
}
