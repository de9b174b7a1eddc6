package report

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"gpudiag/analysis"
)

func TestEvidenceGivesItsUnitOnceAndInTheRightNumber(t *testing.T) {
	for want, item := range map[string]analysis.Evidence{
		"blocking_copies 3,834":      {Name: "blocking_copies", Value: 3834, Unit: "copy"},
		"sm_count 80":                {Name: "sm_count", Value: 80, Unit: "SM"},
		"fp64_instructions 5":        {Name: "fp64_instructions", Value: 5, Unit: "inst"},
		"local_loads 5 instructions": {Name: "local_loads", Value: 5, Unit: "inst"},
		"moved 4,096 bytes":          {Name: "moved", Value: 4096, Unit: "byte"},
		"new_nan 1 element":          {Name: "new_nan", Value: 1, Unit: "element"},
		"fp32_speed_ratio 32x":       {Name: "fp32_speed_ratio", Value: 32, Unit: "x"},
		"device_debug_info 1":        {Name: "device_debug_info", Value: 1, Unit: "flag"},
		"busy_time 995 µs":           {Name: "busy_time", Value: 995, Unit: "us"},
		"idle_streams 2 ms":          {Name: "idle_streams", Value: 2, Unit: "ms"},
		"share 12.5%":                {Name: "share", Value: 12.5, Unit: "%"},
		"factor 2":                   {Name: "factor", Value: 2},
	} {
		assert.Equal(t, want, evidenceText([]analysis.Evidence{item}))
	}
}
