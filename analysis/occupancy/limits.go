package occupancy

import "math"

// The names of the limiters.
const (
	byRegisters = "registers"
	byShared    = "shared_memory"
	byWarps     = "warps"
	byBlocks    = "blocks"
	byBarriers  = "barriers"
)

// unlimited is the limit of a resource that a block does not use.
const unlimited = math.MaxInt

// pctScale keeps four decimals, which write every 64th of 100% exactly.
const pctScale = 1e4

// config is a checked launch on a known SM. Threads, registers and shared bytes may be far beyond what fits,
// so each is compared with its maximum before it is added to or multiplied.
type config struct {
	sm        multiprocessor
	threads   int // per block
	registers int // per thread
	shared    int // bytes per block
	barriers  int // per block
	carveOut  int // bytes per SM, as asked for
}

func (c config) blocks() int {
	return min(c.registerLimit(), c.sharedLimit(), c.warpLimit(), c.sm.blocks, c.barrierLimit())
}

func (c config) warps() int { return c.blocks() * c.warpsPerBlock() }

func (c config) occupancyPct() float64 {
	return math.Round(100*pctScale*float64(c.warps())/float64(c.sm.warps)) / pctScale
}

func (c config) limiters() []string {
	var names []string
	for _, resource := range []struct {
		name  string
		limit int
	}{
		{byRegisters, c.registerLimit()},
		{byShared, c.sharedLimit()},
		{byWarps, c.warpLimit()},
		{byBlocks, c.sm.blocks},
		{byBarriers, c.barrierLimit()},
	} {
		if resource.limit == c.blocks() {
			names = append(names, resource.name)
		}
	}
	return names
}

func (c config) warpsPerBlock() int { return (c.threads-1)/warpSize + 1 }

func (c config) warpLimit() int {
	if c.threads > maxThreadsPerBlock {
		return 0
	}
	return c.sm.warps / c.warpsPerBlock()
}

func (c config) registerLimit() int {
	switch {
	case c.registers == 0:
		return unlimited
	case c.registers > maxRegistersPerThread:
		return 0
	}
	// What is left over in one partition is of no use to another.
	warpsPerPartition := registersPerSM / partitionsPerSM / roundUp(c.registers*warpSize, registerUnit)
	return warpsPerPartition * partitionsPerSM / c.warpsPerBlock()
}

func (c config) sharedLimit() int {
	switch {
	case c.shared > c.sm.shared.maxPerBlock():
		return 0
	case c.allocatedShared() == 0:
		return unlimited
	}
	return c.usedCarveOut() / c.allocatedShared()
}

func (c config) allocatedShared() int {
	return roundUp(min(c.shared, c.sm.shared.maxPerBlock())+c.sm.shared.reserved, c.sm.shared.unit)
}

// usedCarveOut follows the driver, which takes a carve-out as a wish and rounds it up to a real size that holds one block.
func (c config) usedCarveOut() int {
	return c.sm.shared.carveOutFor(max(c.carveOut-printedRounding, c.allocatedShared()))
}

func (c config) barrierLimit() int {
	if c.barriers == 0 || c.sm.barriers == 0 {
		return unlimited
	}
	return c.sm.barriers / c.barriers
}

func roundUp(value, unit int) int { return (value + unit - 1) / unit * unit }
