package occupancy

import "sort"

// improvements lists the nearest launches that fit more blocks and more warps than c.
func (c config) improvements() []config {
	var found []config
	if reduced := c.reducedToFit(c.blocks() + 1); reduced.improvesOn(c) {
		found = append(found, reduced)
	}
	for _, smaller := range c.smallerBlocks() {
		if smaller.improvesOn(c) {
			found = append(found, smaller)
			break
		}
	}
	if len(found) > 0 {
		return found
	}

	// Neither works alone when the warp limit ties with registers or shared memory.
	for _, smaller := range c.smallerBlocks() {
		if combined := smaller.reducedToExceed(c.warps()); combined.improvesOn(c) {
			return []config{combined}
		}
	}
	return nil
}

// improvesOn asks for more warps too, because two blocks of half the size gain nothing.
func (c config) improvesOn(other config) bool {
	return c.blocks() > other.blocks() && c.warps() > other.warps()
}

// betterLargerBlock finds the nearest larger block that raises the resident warps.
// It reduces registers or shared memory only if no block size is enough alone.
// This gains no block, so it is not a Change, but it is the remedy when the SM runs out of block slots or barriers.
func (c config) betterLargerBlock() (config, bool) {
	for _, larger := range c.largerBlocks() {
		if larger.warps() > c.warps() {
			return larger, true
		}
	}
	for _, larger := range c.largerBlocks() {
		if combined := larger.reducedToExceed(c.warps()); combined.warps() > c.warps() {
			return combined, true
		}
	}
	return config{}, false
}

// smallerBlocks lists c with each valid block of fewer whole warps, nearest first.
func (c config) smallerBlocks() []config {
	var smaller []config
	for warps := min(c.warpsPerBlock()-1, maxWarpsPerBlock); warps >= 1; warps-- {
		smaller = append(smaller, c.withWarpsPerBlock(warps))
	}
	return smaller
}

// largerBlocks lists c with each valid block of more whole warps, nearest first.
func (c config) largerBlocks() []config {
	var larger []config
	for warps := c.warpsPerBlock() + 1; warps <= maxWarpsPerBlock; warps++ {
		larger = append(larger, c.withWarpsPerBlock(warps))
	}
	return larger
}

func (c config) withWarpsPerBlock(warps int) config {
	c.threads = warps * warpSize
	return c
}

// reducedToFit lowers registers and shared memory just far enough for each to allow that many blocks.
// Another resource may still allow fewer.
func (c config) reducedToFit(blocks int) config {
	c.registers = largestThatFits(min(c.registers, maxRegistersPerThread), func(registers int) bool {
		trial := c
		trial.registers = registers
		return trial.registerLimit() >= blocks
	})
	c.shared = largestThatFits(min(c.shared, c.sm.shared.maxPerBlock()), func(shared int) bool {
		trial := c
		trial.shared = shared
		return trial.sharedLimit() >= blocks
	})
	return c
}

// reducedToExceed is reducedToFit for the fewest blocks that hold more than that many warps.
func (c config) reducedToExceed(warps int) config {
	return c.reducedToFit(warps/c.warpsPerBlock() + 1)
}

// largestThatFits searches from 1 to most, and returns 0 if nothing fits.
// Every value below one that fits must fit too.
func largestThatFits(most int, fits func(int) bool) int {
	return sort.Search(most, func(value int) bool { return !fits(value + 1) })
}

func (c config) changeTo(better config) Change {
	change := Change{
		BlocksPerSM:  better.blocks(),
		OccupancyPct: better.occupancyPct(),
		Action:       c.action(better),
	}
	if better.registers != c.registers {
		change.RegistersPerThread = &better.registers
	}
	if better.shared != c.shared {
		change.SharedBytesPerBlock = &better.shared
	}
	if better.threads != c.threads {
		change.ThreadsPerBlock = &better.threads
	}
	return change
}
