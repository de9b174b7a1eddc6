package occupancy

import "gpudiag/analysis"

const (
	// defaultBarriers is what a kernel has that uses only __syncthreads.
	defaultBarriers = 1
	// carveOutTolerance is how many bytes a size from ncu's text can be off: it prints 32768 bytes as 32.77 Kbyte.
	carveOutTolerance = 10
)

// A config is a validated launch on a known SM. Threads, registers and shared bytes may be far beyond what fits,
// so each is compared with its maximum before it is added to or multiplied.
type config struct {
	sm        multiprocessor
	threads   int // per block
	registers int // per thread
	shared    int // bytes per block
	barriers  int // per block
	carveOut  int // bytes per SM, as requested
}

// newConfig validates a launch and fills in its defaults.
func newConfig(launch Launch) (config, error) {
	sm, err := findMultiprocessor(launch.ComputeCapability)
	if err != nil {
		return config{}, err
	}
	c := config{
		sm:        sm,
		threads:   launch.ThreadsPerBlock,
		registers: launch.RegistersPerThread,
		shared:    launch.SharedBytesPerBlock,
		barriers:  defaultBarriers,
		carveOut:  sm.shared.maxPerSM(),
	}
	if launch.SharedBytesPerSM != nil {
		c.carveOut = *launch.SharedBytesPerSM
	}
	if launch.BarriersPerBlock != nil {
		c.barriers = *launch.BarriersPerBlock
	}
	return c, c.validate()
}

func (c config) validate() error {
	switch {
	case c.threads < 1:
		return analysis.Errorf(analysis.InvalidArgument,
			"threads_per_block is %d; the minimum is 1. Pass the product of the block's three dimensions.",
			c.threads)
	case c.registers < 0:
		return analysis.Errorf(analysis.InvalidArgument,
			"registers_per_thread is %d; it cannot be negative. Pass the count from nvcc --resource-usage.",
			c.registers)
	case c.shared < 0:
		return analysis.Errorf(analysis.InvalidArgument,
			"shared_bytes_per_block is %d; it cannot be negative. Pass static plus dynamic bytes, or 0.",
			c.shared)
	case c.carveOut < 0 || c.carveOut > c.sm.shared.maxPerSM()+carveOutTolerance:
		return analysis.Errorf(analysis.InvalidArgument,
			"shared_bytes_per_sm is %d; compute capability %s allows 0 to %d. "+
				"Pass a size in that range, or omit it to use the largest.",
			c.carveOut, c.sm.capability, c.sm.shared.maxPerSM())
	case c.barriers < 0 || c.barriers > maxBarriersPerBlock:
		return analysis.Errorf(analysis.InvalidArgument,
			"barriers_per_block is %d; the range is 0 to %d. "+
				"Pass the count from nvcc --resource-usage, or omit it to use %d.",
			c.barriers, maxBarriersPerBlock, defaultBarriers)
	}
	return nil
}
