package ncu

import (
	"gpudiag/analysis"
	"gpudiag/analysis/internal/kernel/ncudata"
)

// aboveAnyGain puts a debug build first: every other number describes code that will never be shipped.
const aboveAnyGain = 1000

// debugBuild reads the embedded code, since no counter shows how it was compiled.
var debugBuild = rule{
	id: "debug_build", effort: analysis.LowEffort,
	expectedWhen: "Only while stepping through the kernel in a debugger.",
	measured:     func(k *inspection) bool { return k.listing.HasCode },
	check: func(k *inspection) *lead {
		if !k.listing.Debug {
			return nil
		}
		return &lead{
			title:      "the kernel was compiled with -G, which turns optimisation off",
			evidence:   evidence{}.add("device_debug_info", ncudata.Measured(1), "flag").add("instructions", k.number(ncudata.Instructions), "inst"),
			action:     "Rebuild with -lineinfo in place of -G (in CMake or Visual Studio, a Release build) and profile again. The other findings may then vanish.",
			confidence: analysis.High, rank: ncudata.Measured(aboveAnyGain),
		}
	},
}
