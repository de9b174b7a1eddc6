package ncusource

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"gpudiag/analysis/internal/kernel/ncudata"
	fixture "gpudiag/internal/ncufixture"
)

func TestThresholdOfShownFolders(t *testing.T) {
	for other, want := range map[string]string{
		"/home/ada/a/b/other.cu": "k.cu",
		"/home/ada/a/x/k.cu":     "b/k.cu",
		"/home/ada/x/b/k.cu":     "a/b/k.cu",
		"/home/bob/a/b/k.cu":     "a/b/k.cu", // a third folder would name the user
	} {
		launch := kernelWith(inlined("/home/ada/a/b/k.cu"), inlined(other))
		assert.Equal(t, want, firstSite(t, launch).File, other)
	}
}

func TestThresholdOfStallReasons(t *testing.T) {
	for stored, want := range map[int]int{64: 64, 65: 64} {
		launch := kernelWith(nil)
		for i := range stored {
			launch = launch.At(fmt.Sprint(ncudata.StallSamplesPrefix, i), fixture.ByInstruction{0: 1})
		}
		listing := listingOf(t, launch)
		assert.Len(t, listing.Reasons, want)
		assert.Equal(t, float64(want), listing.Total.Samples)
	}
}

func TestThresholdsOfMemoryAccesses(t *testing.T) {
	for _, c := range []struct {
		name             string
		space, kind      uint64
		isStore, isLocal bool
	}{
		{"a global store", 4, 4, true, false},
		{"a global load", 4, 2, false, false},
		{"a local store", 8, 4, false, true},
		{"an asynchronous copy to shared memory", 4 | 16, 2 | 4, false, false},
	} {
		launch := kernelWith(nil).
			At("memory_type", fixture.ByInstruction{0: c.space}).
			At("memory_access_type", fixture.ByInstruction{0: c.kind})
		instruction := &listingOf(t, launch).Instructions[0]
		assert.Equal(t, c.isStore, instruction.IsGlobalStore(), c.name)
		assert.Equal(t, c.isLocal, instruction.IsLocal(), c.name)
	}
}

func TestThresholdOfExcess(t *testing.T) {
	measured := kernelWith(nil).
		At("memory_l2_theoretical_sectors_global", fixture.ByInstruction{0: 10}).
		At("memory_l1_wavefronts_shared", fixture.ByInstruction{0: 10})
	for ideal, want := range map[uint64]float64{9: 1, 10: 0, 11: 0} {
		launch := measured.
			At("memory_l2_theoretical_sectors_global_ideal", fixture.ByInstruction{0: ideal}).
			At("memory_l1_wavefronts_shared_ideal", fixture.ByInstruction{0: ideal})
		total := listingOf(t, launch).Total
		assert.Equal(t, want, total.ExcessSectors(), ideal)
		assert.Equal(t, want, total.ExcessWavefronts(), ideal)
	}

	withoutIdeal := listingOf(t, measured).Total
	assert.Zero(t, withoutIdeal.ExcessSectors())
	assert.Zero(t, withoutIdeal.ExcessWavefronts())
}

func TestThresholdOfTheKernelsSizeAmongUnnamedFunctions(t *testing.T) {
	// The kernel has four instructions, of which three ran. A callee starts 100 instructions after it.
	const calleeEntry = fixture.Entry + 100*16
	for lastOfCallee, want := range map[int]uint64{
		101: fixture.Entry, // it fills less of the kernel's size
		103: calleeEntry,   // it fills all of it
		104: fixture.Entry, // it is too long to be the kernel
	} {
		launch := kernelWith(nil, nil, nil, nil).At("inst_executed", fixture.ByInstruction{2: 1, lastOfCallee: 1})
		launch.Module.Addresses = nil
		launch.Metrics = append(
			launch.Metrics,
			fixture.Metric{Name: "launch__function_pcs", Instances: [][2]fixture.Value{
				{fixture.Uint64(0), fixture.Uint64(calleeEntry)},
				{fixture.Uint64(1), fixture.Uint64(fixture.Entry)},
			}},
		)
		assert.Equal(t, want, listingOf(t, launch).Entry, lastOfCallee)
	}
}
