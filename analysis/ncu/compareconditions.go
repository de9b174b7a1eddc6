package ncu

import (
	"bytes"
	"fmt"
	"math"
	"strings"

	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/kernel/ncudata"
)

const (
	// sameClockShare allows for the clock's being worked out from one pass's cycles and another's time.
	// That holds from steadyClockNS on; in shorter launches the allowance grows, up to maxClockShare.
	sameClockShare, steadyClockNS, maxClockShare = 0.03, 50_000, 0.25
	// boostVersion is the ncu from which clocks are locked to boost, and not to base, by default.
	boostVersion = "2026.1"
)

// The conditions that a summary mentions.
const otherGPU, otherShape = "GPU", "launch shape"

// A difference is something besides the code that could explain a comparison's result.
type difference struct{ what, warning string }

func (c comparison) differences() (found []difference) {
	note := func(holds bool, what, warning string) {
		if holds {
			found = append(found, difference{what: what, warning: warning})
		}
	}
	against := func(before, after string) string { return " (" + before + " against " + after + ")" }
	a := c.before
	b := c.after
	sameGPU := !c.differentGPUs()
	note(!sameGPU, otherGPU, "The GPUs differ"+against(a.describeGPU(), b.describeGPU())+", so the speed-up is not the code's alone, and percentages are of different peaks.")
	tolerance := min(sameClockShare*max(1, steadyClockNS/max(min(a.launch.DurationNS.Value, b.launch.DurationNS.Value), 1)), maxClockShare)
	for i, clock := range []ncudata.Quantity{ncudata.SMClock, ncudata.DRAMClock} {
		name := []string{"SM", "DRAM"}[i]
		was := a.number(clock)
		is := b.number(clock)
		note(sameGPU && is.Over(was).Known && math.Abs(is.Value/was.Value-1) > tolerance, name+" clock",
			"The "+name+" clocks differ"+against(phrase.Number(was.Value/1e6)+" MHz", phrase.Number(is.Value/1e6))+", which alone changes the time. Capture both with the same --clock-control.")
	}
	was := a.report.ToolVersion
	is := b.report.ToolVersion
	note(was != "" && is != "" && (was < boostVersion) != (is < boostVersion), "ncu version",
		"The versions of ncu"+against(firstWord(was), firstWord(is))+" lock the clocks differently by default: to base before 2026.1, and to boost since.")
	note(a.results.ClockLockFailed || b.results.ClockLockFailed, "unlocked clocks", "ncu could not lock the clocks in one of the captures, so its time may vary from run to run.")
	note(a.launch.Grid[0] > 0 && b.launch.Grid[0] > 0 && !sameShape(a.launch, b.launch), otherShape,
		"The launch shapes differ"+against(describeLaunchShape(a.launch), describeLaunchShape(b.launch))+". Check that both process the same input.")
	note(a.launch.Kind != b.launch.Kind, "kind of result", "The results are of different kinds"+against(string(a.launch.Kind), string(b.launch.Kind))+".")
	if a.listing.HasCode && b.listing.HasCode {
		note(a.listing.Debug != b.listing.Debug, "-G", "The builds differ"+against(a.describeBuild(), b.describeBuild())+", which outweighs any change in the source.")
		note(sameGPU && a.listing.Architecture != b.listing.Architecture, "architecture",
			"The builds are for different architectures"+against(fmt.Sprint("sm_", a.listing.Architecture), fmt.Sprint("sm_", b.listing.Architecture))+".")
	}
	return found
}

func (c comparison) sameCode() bool {
	return c.before.listing.HasCode && c.after.listing.HasCode && bytes.Equal(c.before.listing.Code, c.after.listing.Code)
}

func (c comparison) differentGPUs() bool {
	a := c.before.gpu
	b := c.after.gpu
	return (a.name != "" && b.name != "" && a.name != b.name) || (a.capability > 0 && b.capability > 0 && a.capability != b.capability) ||
		(c.before.sms.Known && c.after.sms.Known && c.before.sms != c.after.sms)
}

func (s side) describeGPU() string {
	described := phrase.Shorten(s.gpu.name, maxShortText)
	if described == "" {
		described = "compute capability " + s.gpu.capabilityText()
	}
	if s.sms.Known {
		described += " with " + phrase.Number(s.sms.Value) + " SMs"
	}
	return described
}

func (s side) describeBuild() string {
	if s.listing.Debug {
		return "-G"
	}
	return "optimised"
}

func describeLaunchShape(launch *ncudata.Launch) string {
	grid := launch.Grid
	block := launch.Block
	return fmt.Sprintf("%dx%dx%d blocks of %dx%dx%d", grid[0], grid[1], grid[2], block[0], block[1], block[2])
}

func firstWord(text string) string {
	word, _, _ := strings.Cut(phrase.Shorten(text, maxShortText), " ")
	return word
}
