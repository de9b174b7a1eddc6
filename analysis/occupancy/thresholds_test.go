package occupancy

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestThresholdsOfAdvice(t *testing.T) {
	small := launchOf("9.0", 256, 32, 0)
	for _, test := range []struct {
		advice        string
		without, with Launch
	}{
		{
			advice:  "cudaFuncAttributeMaxDynamicSharedMemorySize",
			without: launchOf("9.0", 256, 32, 49152),
			with:    launchOf("9.0", 256, 32, 49153),
		},
		{
			advice:  "last warp",
			without: launchOf("9.0", 96, 32, 0),
			with:    launchOf("9.0", 97, 32, 0),
		},
		{
			advice:  "registers set no limit",
			without: launchOf("9.0", 256, 1, 0),
			with:    launchOf("9.0", 256, 0, 0),
		},
		{
			advice:  "to 32768 bytes",
			without: small.withCarveOut(32758),
			with:    small.withCarveOut(32757),
		},
		{
			advice:  "to 65536 bytes",
			without: small.withCarveOut(32778),
			with:    small.withCarveOut(32779),
		},
		{
			advice:  "fewer named barriers",
			without: launchOf("12.0", 32, 32, 0).withBarriers(1),
			with:    launchOf("12.0", 32, 32, 0).withBarriers(2),
		},
		{
			advice:  "scales with the block size",
			without: launchOf("8.6", 1024, 32, 0),
			with:    launchOf("8.6", 1024, 32, 1),
		},
	} {
		assert.NotContains(t, notesOf(t, test.without), test.advice)
		assert.Contains(t, notesOf(t, test.with), test.advice)
	}
}

func TestThresholdsOfBlocksPerSM(t *testing.T) {
	for name, test := range map[string]struct {
		launch Launch
		blocks int
	}{
		"the largest block":              {launchOf("9.0", 1024, 32, 0), 2},
		"one thread more":                {launchOf("9.0", 1025, 32, 0), 0},
		"the most registers":             {launchOf("9.0", 32, 255, 0), 8},
		"one register more":              {launchOf("9.0", 32, 256, 0), 0},
		"all of the SM's registers":      {launchOf("9.0", 1024, 64, 0), 1},
		"more than the SM's registers":   {launchOf("9.0", 1024, 65, 0), 0},
		"whole units of registers":       {launchOf("9.0", 32, 96, 0), 20},
		"into the next unit":             {launchOf("9.0", 32, 97, 0), 16},
		"the most shared memory":         {launchOf("9.0", 32, 32, 232448), 1},
		"one byte more":                  {launchOf("9.0", 32, 32, 232449), 0},
		"one barrier unless given":       {launchOf("12.0", 32, 32, 0), 24},
		"two barriers":                   {launchOf("12.0", 32, 32, 0).withBarriers(2), 12},
		"a carve-out within ncu's error": {launchOf("9.0", 32, 32, 7168).withCarveOut(32778), 4},
		"a carve-out beyond it":          {launchOf("9.0", 32, 32, 7168).withCarveOut(32779), 8},
	} {
		assert.Equal(t, test.blocks, calculate(t, test.launch).BlocksPerSM, name)
	}
	assert.Equal(t, new(24), calculate(t, launchOf("12.0", 32, 32, 0)).Limits.Barriers)
}

func TestThresholdsOfValidArguments(t *testing.T) {
	launch := launchOf("8.6", 32, 32, 0)
	for name, test := range map[string]struct{ valid, invalid Launch }{
		"threads":   {launchOf("8.6", 1, 32, 0), launchOf("8.6", 0, 32, 0)},
		"barriers":  {launch.withBarriers(16), launch.withBarriers(17)},
		"carve-out": {launch.withCarveOut(102410), launch.withCarveOut(102411)},
	} {
		_, err := Calculate(test.valid)
		assert.NoError(t, err, name)
		_, err = Calculate(test.invalid)
		assert.Error(t, err, name)
	}
}

func TestThresholdOfTheLargestSuggestedBlock(t *testing.T) {
	changes := calculate(t, launchOf("9.0", 2000, 32, 0)).Changes
	assert.Equal(t, new(1024), changes[0].ThreadsPerBlock)
}
