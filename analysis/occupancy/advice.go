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
	byWarps:     "max warps per SM",
	byBlocks:    "max blocks per SM",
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
	return c.verdict() + " No cut in registers, shared memory or block size raises both blocks per SM and occupancy."
}

func (c config) verdict() string {
	if c.blocks() == 0 {
		return fmt.Sprintf("Does not fit on compute capability %s: %s.",
			c.sm.capability, strings.Join(c.exceededLimits(), "; "))
	}
	verdict := phrase.Percent(c.occupancyPct()) + " theoretical occupancy"
	if !c.fillsSM() {
		var limiters []string
		for _, limiter := range c.limiters() {
			limiters = append(limiters, limiterWords[limiter])
		}
		verdict += ", limited by " + phrase.Series(limiters)
	}
	return fmt.Sprintf("%s: %s per SM, %d of %d warps (compute capability %s).",
		verdict, blockCount(c.blocks()), c.warps(), c.sm.warps, c.sm.capability)
}

// exceededLimits gives every reason why not even one block fits.
func (c config) exceededLimits() []string {
	var reasons []string
	if c.warpLimit() == 0 {
		reasons = append(reasons, fmt.Sprintf(
			"%d threads per block exceeds the maximum of %d", c.threads, maxThreadsPerBlock))
	}
	switch {
	case c.registers > maxRegistersPerThread:
		reasons = append(reasons, fmt.Sprintf(
			"%d registers per thread exceeds the maximum of %d", c.registers, maxRegistersPerThread))
	case c.registerLimit() == 0:
		reasons = append(reasons, fmt.Sprintf(
			"%d threads with %d registers each exceed the SM's %d registers after allocation rounding",
			c.threads, c.registers, registersPerSM))
	}
	if c.sharedLimit() == 0 {
		reasons = append(reasons, fmt.Sprintf(
			"%d bytes of shared memory per block exceeds the maximum of %d", c.shared, c.sm.shared.maxPerBlock()))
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
		warnings = append(warnings, "Shared memory over 48 KiB per block must be dynamic. "+
			"Opt in with cudaFuncSetAttribute and cudaFuncAttributeMaxDynamicSharedMemorySize.")
	}
	if lanes := c.threads % warpSize; lanes != 0 {
		warnings = append(warnings, fmt.Sprintf(
			"The block size is not a multiple of %d. The last warp uses %d of %d lanes but counts as a full warp.",
			warpSize, lanes, warpSize))
	}
	if c.registers == 0 {
		warnings = append(warnings,
			"registers_per_thread is 0, so registers set no limit. Get the real count from nvcc --resource-usage.")
	}
	if actual := c.actualCarveOut(); actual > c.carveOut+carveOutTolerance {
		warnings = append(warnings, fmt.Sprintf(
			"The carve-out was rounded up from %d to %d bytes. "+
				"The driver picks the next supported size that holds one block.",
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
		warnings = append(warnings, "A register cap can cause spills to local memory, "+
			"which may cost more than the occupancy gains. Check for spills with nvcc -Xptxas -v.")
	}
	if shrinksBlock && c.shared > 0 {
		warnings = append(warnings, "Shared memory per block was held constant. "+
			"It usually scales with the block size, so a smaller block may gain more.")
	}
	return warnings
}

func (c config) nextSteps(changes []Change) []string {
	switch {
	case c.blocks() == 0:
		return []string{"The launch will fail. Apply one of the changes."}
	case c.fillsSM():
		return []string{"This is theoretical occupancy. Measure the achieved occupancy with profile_ncu."}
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
		"Higher occupancy only helps a latency-bound kernel. Check its class with profile_ncu first.")
}

// carveOutStep is empty unless shared memory limits the launch only because the carve-out is small.
func (c config) carveOutStep() string {
	maximal := c
	maximal.carveOut = c.sm.shared.maxPerSM()
	switch {
	case maximal.blocks() > c.blocks():
		return fmt.Sprintf(
			"Raise the carve-out from %d to %d bytes (cudaFuncAttributePreferredSharedMemoryCarveout). "+
				"That gives %s, but a smaller L1 cache.",
			c.actualCarveOut(), maximal.carveOut, blocksAndOccupancy(maximal.blocks(), maximal.occupancyPct()))
	case c.sharedLimit() == c.blocks() && maximal.sharedLimit() > c.blocks():
		return fmt.Sprintf(
			"Address the other limits first: shared memory allows %d blocks with the largest carve-out, "+
				"and the driver may raise the carve-out itself.",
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
	step += ". That gives " + blocksAndOccupancy(larger.blocks(), larger.occupancyPct())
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
