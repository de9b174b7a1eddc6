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

// blocks is how many fit on one SM.
func (c config) blocks() int {
	return min(c.registerLimit(), c.sharedLimit(), c.warpLimit(), c.sm.blocks, c.barrierLimit())
}

// warps is how many are resident on one SM.
func (c config) warps() int {
	return c.blocks() * c.warpsPerBlock()
}

func (c config) fillsSM() bool {
	return c.warps() == c.sm.warps
}

func (c config) occupancyPct() float64 {
	return math.Round(100*pctScale*float64(c.warps())/float64(c.sm.warps)) / pctScale
}

func (c config) limiters() []string {
	resources := []struct {
		name  string
		limit int
	}{
		{byRegisters, c.registerLimit()},
		{byShared, c.sharedLimit()},
		{byWarps, c.warpLimit()},
		{byBlocks, c.sm.blocks},
		{byBarriers, c.barrierLimit()},
	}
	var names []string
	for _, resource := range resources {
		if resource.limit == c.blocks() {
			names = append(names, resource.name)
		}
	}
	return names
}

// warpsPerBlock rounds up in a way that cannot overflow.
func (c config) warpsPerBlock() int {
	return (c.threads-1)/warpSize + 1
}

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
	registersPerWarp := roundUp(c.registers*warpSize, registerUnit)
	// What is left over in one partition is of no use to another.
	warpsPerPartition := registersPerSM / partitionsPerSM / registersPerWarp
	return warpsPerPartition * partitionsPerSM / c.warpsPerBlock()
}

func (c config) sharedLimit() int {
	switch {
	case c.shared > c.sm.shared.maxPerBlock():
		return 0
	case c.allocatedShared() == 0:
		return unlimited
	}
	return c.actualCarveOut() / c.allocatedShared()
}

// allocatedShared is the bytes that a block really takes.
func (c config) allocatedShared() int {
	requested := min(c.shared, c.sm.shared.maxPerBlock())
	return roundUp(requested+c.sm.shared.reserved, c.sm.shared.unit)
}

// actualCarveOut follows the driver, which rounds the request up to a supported size that holds one block.
func (c config) actualCarveOut() int {
	return c.sm.shared.carveOutFor(max(c.carveOut-carveOutTolerance, c.allocatedShared()))
}

func (c config) barrierLimit() int {
	if c.barriers == 0 || c.sm.barriers == 0 {
		return unlimited
	}
	return c.sm.barriers / c.barriers
}

func roundUp(value, unit int) int {
	return (value + unit - 1) / unit * unit
}
