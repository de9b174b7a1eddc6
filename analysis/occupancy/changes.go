package occupancy

import (
	"slices"
	"sort"
)

// gains lists the nearest launches that hold more blocks and more warps than c.
func (c config) gains() []config {
	var found []config
	if leaner := c.trimmedFor(c.blocks() + 1); leaner.beats(c) {
		found = append(found, leaner)
	}
	smaller := c.resized(min(c.warpsPerBlock()-1, maxWarpsPerBlock), -1)
	if i := slices.IndexFunc(smaller, func(other config) bool { return other.beats(c) }); i >= 0 {
		found = append(found, smaller[i])
	}
	if len(found) > 0 {
		return found
	}
	// Neither works alone when the warp limit ties with registers or shared memory.
	for _, other := range smaller {
		if both := other.trimmedToExceed(c.warps()); both.beats(c) {
			return []config{both}
		}
	}
	return nil
}

// largerBlock finds the nearest larger block that raises the resident warps, with cuts only if none does so alone.
// It gains no block, so it is not a Change, but it is the way out when the SM runs out of block slots or barriers.
func (c config) largerBlock() (config, bool) {
	larger := c.resized(c.warpsPerBlock()+1, +1)
	for _, other := range larger {
		if other.warps() > c.warps() {
			return other, true
		}
	}
	for _, other := range larger {
		if both := other.trimmedToExceed(c.warps()); both.warps() > c.warps() {
			return both, true
		}
	}
	return config{}, false
}

// beats asks for more warps too, because two blocks of half the size gain nothing.
func (c config) beats(other config) bool {
	return c.blocks() > other.blocks() && c.warps() > other.warps()
}

// trimmedFor cuts registers and shared memory no further than each must go to allow that many blocks.
// The blocks may still not fit.
func (c config) trimmedFor(blocks int) config {
	c.registers = largest(min(c.registers, maxRegistersPerThread), func(registers int) bool {
		trial := c
		trial.registers = registers
		return trial.registerLimit() >= blocks
	})
	c.shared = largest(min(c.shared, c.sm.shared.maxPerBlock()), func(shared int) bool {
		trial := c
		trial.shared = shared
		return trial.sharedLimit() >= blocks
	})
	return c
}

func (c config) trimmedToExceed(warps int) config { return c.trimmedFor(warps/c.warpsPerBlock() + 1) }

// largest returns the largest value from 1 to most that fits, or 0. Whatever is below a value that fits must fit too.
func largest(most int, fits func(int) bool) int {
	return sort.Search(most, func(below int) bool { return !fits(below + 1) })
}

// resized lists c with each valid block of whole warps, from the first count of warps on.
func (c config) resized(first, step int) []config {
	var all []config
	for warps := first; 1 <= warps && warps <= maxWarpsPerBlock; warps += step {
		c.threads = warps * warpSize
		all = append(all, c)
	}
	return all
}

func (c config) changeTo(better config) Change {
	return Change{
		RegistersPerThread:  ifChanged(c.registers, better.registers),
		SharedBytesPerBlock: ifChanged(c.shared, better.shared),
		ThreadsPerBlock:     ifChanged(c.threads, better.threads),
		BlocksPerSM:         better.blocks(),
		OccupancyPct:        better.occupancyPct(),
		Action:              c.action(better),
	}
}

func ifChanged(before, after int) *int {
	if before == after {
		return nil
	}
	return &after
}
