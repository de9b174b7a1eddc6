package occupancy

import (
	"fmt"
	"slices"
	"strings"

	"gpudiag/analysis/internal/answer/phrase"
)

var limiterWords = map[string]string{
	byRegisters: "registers",
	byShared:    "shared memory",
	byWarps:     "the SM's warp slots",
	byBlocks:    "the SM's block slots",
	byBarriers:  "barriers",
}

func (c config) summary(changes []Change) string {
	switch {
	case len(changes) > 0:
		first := changes[0]
		return fmt.Sprintf("%s %s That gives %s.", c.verdict(), first.Action, outcome(first.BlocksPerSM, first.OccupancyPct))
	case c.full():
		return c.verdict()
	}
	return c.verdict() + " No change in registers, shared memory or block size gains both a block and occupancy."
}

func (c config) full() bool { return c.warps() == c.sm.warps }

func (c config) verdict() string {
	if c.blocks() == 0 {
		return fmt.Sprintf("The launch cannot fit on compute capability %s: %s.", c.sm.capability, strings.Join(c.misfits(), "; "))
	}
	verdict := fmt.Sprintf("Occupancy is %s on compute capability %s: %s per SM, %d of %d warps",
		phrase.Percent(c.occupancyPct()), c.sm.capability, phrase.Count(c.blocks(), "block", "blocks"), c.warps(), c.sm.warps)
	if c.full() {
		return verdict + "."
	}
	var words []string
	for _, limiter := range c.limiters() {
		words = append(words, limiterWords[limiter])
	}
	return verdict + ", limited by " + joinWithAnd(words) + "."
}

// misfits gives every reason why not even one block fits.
func (c config) misfits() []string {
	var reasons []string
	if c.warpLimit() == 0 {
		reasons = append(reasons, fmt.Sprintf("%d threads per block is over the maximum of %d", c.threads, maxThreadsPerBlock))
	}
	if c.registers > maxRegistersPerThread {
		reasons = append(reasons, fmt.Sprintf("%d registers per thread is over the maximum of %d", c.registers, maxRegistersPerThread))
	} else if c.registerLimit() == 0 {
		reasons = append(reasons, fmt.Sprintf("%d threads of %d registers, rounded up as they are allocated, need more than the SM's %d", c.threads, c.registers, registersPerSM))
	}
	if c.sharedLimit() == 0 {
		reasons = append(reasons, fmt.Sprintf("%d bytes of shared memory per block is over the maximum of %d", c.shared, c.sm.shared.maxPerBlock()))
	}
	return reasons
}

func (c config) action(better config) string {
	return "Cut " + joinWithAnd(c.cuts(better)) + "."
}

// cuts names each value that is lower in the better launch.
func (c config) cuts(better config) []string {
	var cuts []string
	if better.threads < c.threads {
		cuts = append(cuts, fmt.Sprintf("the block from %d to %d threads", c.threads, better.threads))
	}
	if better.registers < c.registers {
		cuts = append(cuts, fmt.Sprintf("registers from %d to %d per thread (__launch_bounds__(%d, %d) or -maxrregcount=%[2]d)",
			c.registers, better.registers, better.threads, better.blocks()))
	}
	if better.shared < c.shared {
		cuts = append(cuts, fmt.Sprintf("shared memory from %d to %d bytes per block", c.shared, better.shared))
	}
	return cuts
}

func (c config) warnings(changes []Change) []string {
	var warnings []string
	if c.shared > sharedWithoutOptIn {
		warnings = append(warnings, "Over 48 KiB of shared memory per block must be dynamic, and needs cudaFuncSetAttribute with cudaFuncAttributeMaxDynamicSharedMemorySize.")
	}
	if used := c.threads % warpSize; used != 0 {
		warnings = append(warnings, fmt.Sprintf("The block size is not a multiple of %d: its last warp uses %d of %[1]d lanes, and counts as a whole one.", warpSize, used))
	}
	if c.registers == 0 {
		warnings = append(warnings, "With 0 registers per thread, registers set no limit. nvcc --resource-usage prints the real count.")
	}
	if used := c.usedCarveOut(); used > c.carveOut+printedRounding {
		warnings = append(warnings, fmt.Sprintf("The carve-out was rounded up from %d to %d bytes, as the driver does: to a size that the SM offers and that holds a block.", c.carveOut, used))
	}
	if slices.ContainsFunc(changes, func(change Change) bool { return change.RegistersPerThread != nil }) {
		warnings = append(warnings, "Capping registers can spill them to local memory, which may cost more than it gains. nvcc -Xptxas -v prints the spills.")
	}
	if c.shared > 0 && slices.ContainsFunc(changes, func(change Change) bool { return change.ThreadsPerBlock != nil }) {
		warnings = append(warnings, "Shared memory usually scales with the block size, and was not scaled here: a smaller block may gain more.")
	}
	return warnings
}

func (c config) nextSteps(changes []Change) []string {
	switch {
	case c.blocks() == 0:
		return []string{"Apply one of the changes: as it is, the launch fails."}
	case c.full():
		return []string{"This is the theoretical figure. profile_ncu measures what a run achieves."}
	}
	var steps []string
	if step := c.carveOutStep(); step != "" {
		steps = append(steps, step)
	}
	if larger, ok := c.largerBlock(); ok && len(changes) == 0 {
		steps = append(steps, c.largerBlockStep(larger))
	}
	if c.barriers > defaultBarriers && c.barrierLimit() == c.blocks() {
		steps = append(steps, fmt.Sprintf("Use fewer named barriers: each block takes %d of the SM's %d.", c.barriers, c.sm.barriers))
	}
	return append(steps, "Higher occupancy only helps a kernel that waits on latency. Check with profile_ncu that its class is latency.")
}

func (c config) largerBlockStep(larger config) string {
	step := fmt.Sprintf("Raise the block from %d to %d threads", c.threads, larger.threads)
	if cuts := c.cuts(larger); len(cuts) > 0 {
		step += " and cut " + joinWithAnd(cuts)
	}
	step += ", which gives " + outcome(larger.blocks(), larger.occupancyPct())
	if larger.shared > 0 {
		step += " if shared memory does not grow with the block"
	}
	return step + "."
}

// carveOutStep speaks up when shared memory limits the launch only because the carve-out is small.
func (c config) carveOutStep() string {
	roomy := c
	roomy.carveOut = c.sm.shared.maxPerSM()
	switch {
	case roomy.blocks() > c.blocks():
		return fmt.Sprintf("Raise the carve-out from %d to %d bytes (cudaFuncAttributePreferredSharedMemoryCarveout), which gives %s and a smaller L1.",
			c.usedCarveOut(), roomy.carveOut, outcome(roomy.blocks(), roomy.occupancyPct()))
	case c.sharedLimit() == c.blocks() && roomy.sharedLimit() > c.blocks():
		return fmt.Sprintf("Lift the other limits first: shared memory allows %d blocks with the largest carve-out, and the driver may choose a larger one itself.", roomy.sharedLimit())
	}
	return ""
}

func outcome(blocks int, pct float64) string {
	return fmt.Sprintf("%s per SM (%s)", phrase.Count(blocks, "block", "blocks"), phrase.Percent(pct))
}

func joinWithAnd(items []string) string {
	last := len(items) - 1
	if last < 1 {
		return strings.Join(items, "")
	}
	return strings.Join(items[:last], ", ") + " and " + items[last]
}
