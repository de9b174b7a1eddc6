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
		result := blocksAndOccupancy(first.BlocksPerSM, first.OccupancyPct)
		return fmt.Sprintf("%s %s That gives %s.", c.verdict(), first.Action, result)
	case c.fillsSM():
		return c.verdict()
	}
	return c.verdict() + " No change in registers, shared memory or block size gains both a block and occupancy."
}

func (c config) verdict() string {
	if c.blocks() == 0 {
		return fmt.Sprintf("The launch cannot fit on compute capability %s: %s.",
			c.sm.capability, strings.Join(c.exceededLimits(), "; "))
	}
	verdict := fmt.Sprintf("Occupancy is %s on compute capability %s: %s per SM, %d of %d warps",
		phrase.Percent(c.occupancyPct()), c.sm.capability, blockCount(c.blocks()), c.warps(), c.sm.warps)
	if c.fillsSM() {
		return verdict + "."
	}
	var limiters []string
	for _, limiter := range c.limiters() {
		limiters = append(limiters, limiterWords[limiter])
	}
	return fmt.Sprintf("%s, limited by %s.", verdict, phrase.Series(limiters))
}

// exceededLimits gives every reason why not even one block fits.
func (c config) exceededLimits() []string {
	var reasons []string
	if c.warpLimit() == 0 {
		reasons = append(reasons, fmt.Sprintf(
			"%d threads per block is over the maximum of %d", c.threads, maxThreadsPerBlock))
	}
	switch {
	case c.registers > maxRegistersPerThread:
		reasons = append(reasons, fmt.Sprintf(
			"%d registers per thread is over the maximum of %d", c.registers, maxRegistersPerThread))
	case c.registerLimit() == 0:
		reasons = append(reasons, fmt.Sprintf(
			"%d threads of %d registers, rounded up as they are allocated, need more than the SM's %d",
			c.threads, c.registers, registersPerSM))
	}
	if c.sharedLimit() == 0 {
		reasons = append(reasons, fmt.Sprintf(
			"%d bytes of shared memory per block is over the maximum of %d", c.shared, c.sm.shared.maxPerBlock()))
	}
	return reasons
}

func (c config) action(better config) string {
	return fmt.Sprintf("Cut %s.", phrase.Series(c.reductions(better)))
}

// reductions names each value that is lower in the better launch.
func (c config) reductions(better config) []string {
	var reductions []string
	if better.threads < c.threads {
		reductions = append(reductions, fmt.Sprintf("the block from %d to %d threads", c.threads, better.threads))
	}
	if better.registers < c.registers {
		reductions = append(reductions, fmt.Sprintf(
			"registers from %d to %d per thread (__launch_bounds__(%d, %d) or -maxrregcount=%d)",
			c.registers, better.registers, better.threads, better.blocks(), better.registers))
	}
	if better.shared < c.shared {
		reductions = append(reductions, fmt.Sprintf(
			"shared memory from %d to %d bytes per block", c.shared, better.shared))
	}
	return reductions
}

// launchWarnings are about the launch as it was given.
func (c config) launchWarnings() []string {
	var warnings []string
	if c.shared > maxSharedWithoutOptIn {
		warnings = append(warnings, "Over 48 KiB of shared memory per block must be dynamic, "+
			"and needs cudaFuncSetAttribute with cudaFuncAttributeMaxDynamicSharedMemorySize.")
	}
	if lanes := c.threads % warpSize; lanes != 0 {
		warnings = append(warnings, fmt.Sprintf(
			"The block size is not a multiple of %d: its last warp uses %d of %d lanes, and counts as a whole one.",
			warpSize, lanes, warpSize))
	}
	if c.registers == 0 {
		warnings = append(warnings,
			"With 0 registers per thread, registers set no limit. nvcc --resource-usage prints the real count.")
	}
	if actual := c.actualCarveOut(); actual > c.carveOut+carveOutTolerance {
		warnings = append(warnings, fmt.Sprintf(
			"The carve-out was rounded up from %d to %d bytes, as the driver does: "+
				"to a size that the SM offers and that holds a block.",
			c.carveOut, actual))
	}
	return warnings
}

// changeWarnings are about the side effects of the changes.
func (c config) changeWarnings(changes []Change) []string {
	capsRegisters := slices.ContainsFunc(changes, func(change Change) bool { return change.RegistersPerThread != nil })
	shrinksBlock := slices.ContainsFunc(changes, func(change Change) bool { return change.ThreadsPerBlock != nil })
	var warnings []string
	if capsRegisters {
		warnings = append(warnings, "Capping registers can spill them to local memory, "+
			"which may cost more than it gains. nvcc -Xptxas -v prints the spills.")
	}
	if shrinksBlock && c.shared > 0 {
		warnings = append(warnings,
			"Shared memory usually scales with the block size, and was not scaled here: a smaller block may gain more.")
	}
	return warnings
}

func (c config) nextSteps(changes []Change) []string {
	switch {
	case c.blocks() == 0:
		return []string{"Apply one of the changes: as it is, the launch fails."}
	case c.fillsSM():
		return []string{"This is the theoretical figure. profile_ncu measures what a run achieves."}
	}
	var steps []string
	if step := c.carveOutStep(); step != "" {
		steps = append(steps, step)
	}
	if step := c.largerBlockStep(); step != "" && len(changes) == 0 {
		steps = append(steps, step)
	}
	if c.barriers > defaultBarriers && c.barrierLimit() == c.blocks() {
		steps = append(steps, fmt.Sprintf(
			"Use fewer named barriers: each block takes %d of the SM's %d.", c.barriers, c.sm.barriers))
	}
	return append(steps,
		"Higher occupancy only helps a kernel that waits on latency. Check with profile_ncu that its class is latency.")
}

// carveOutStep is empty unless shared memory limits the launch only because the carve-out is small.
func (c config) carveOutStep() string {
	maximal := c
	maximal.carveOut = c.sm.shared.maxPerSM()
	switch {
	case maximal.blocks() > c.blocks():
		return fmt.Sprintf(
			"Raise the carve-out from %d to %d bytes (cudaFuncAttributePreferredSharedMemoryCarveout), "+
				"which gives %s and a smaller L1.",
			c.actualCarveOut(), maximal.carveOut, blocksAndOccupancy(maximal.blocks(), maximal.occupancyPct()))
	case c.sharedLimit() == c.blocks() && maximal.sharedLimit() > c.blocks():
		return fmt.Sprintf(
			"Lift the other limits first: shared memory allows %d blocks with the largest carve-out, "+
				"and the driver may choose a larger one itself.",
			maximal.sharedLimit())
	}
	return ""
}

// largerBlockStep is empty if no larger block raises the occupancy.
func (c config) largerBlockStep() string {
	larger, found := c.betterLargerBlock()
	if !found {
		return ""
	}
	step := fmt.Sprintf("Raise the block from %d to %d threads", c.threads, larger.threads)
	if reductions := c.reductions(larger); len(reductions) > 0 {
		step += " and cut " + phrase.Series(reductions)
	}
	step += ", which gives " + blocksAndOccupancy(larger.blocks(), larger.occupancyPct())
	if larger.shared > 0 {
		step += " if shared memory does not grow with the block"
	}
	return step + "."
}

func blocksAndOccupancy(blocks int, pct float64) string {
	return fmt.Sprintf("%s per SM (%s)", blockCount(blocks), phrase.Percent(pct))
}

func blockCount(blocks int) string {
	return phrase.Count(blocks, "block", "blocks")
}
