package occupancy

import (
	"regexp"
	"slices"
	"strings"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
)

const (
	// defaultBarriers is what a kernel has that uses only __syncthreads.
	defaultBarriers = 1
	// printedRounding is how far a size read from ncu's text can be off: it prints 32768 bytes as 32.77 Kbyte.
	printedRounding = 10
	// maxEchoed keeps an error short whatever was passed as the capability.
	maxEchoed = 40
)

// configure checks a launch and fills in its defaults.
func configure(launch Launch) (config, error) {
	sm, err := findMultiprocessor(launch.ComputeCapability)
	if err != nil {
		return config{}, err
	}
	c := config{
		sm: sm, threads: launch.ThreadsPerBlock, registers: launch.RegistersPerThread, shared: launch.SharedBytesPerBlock,
		carveOut: sm.shared.maxPerSM(), barriers: defaultBarriers,
	}
	if launch.SharedBytesPerSM != nil {
		c.carveOut = *launch.SharedBytesPerSM
	}
	if launch.BarriersPerBlock != nil {
		c.barriers = *launch.BarriersPerBlock
	}
	return c, c.check()
}

func (c config) check() error {
	switch {
	case c.threads < 1:
		return analysis.Errorf(analysis.InvalidArgument, "threads_per_block is %d, and a block has at least 1 thread. Pass the product of the block's three dimensions.", c.threads)
	case c.registers < 0:
		return analysis.Errorf(analysis.InvalidArgument, "registers_per_thread is %d, which is negative. Pass the count that nvcc --resource-usage prints.", c.registers)
	case c.shared < 0:
		return analysis.Errorf(analysis.InvalidArgument, "shared_bytes_per_block is %d, which is negative. Pass the static plus the dynamic bytes, or 0.", c.shared)
	case c.carveOut < 0 || c.carveOut > c.sm.shared.maxPerSM()+printedRounding:
		return analysis.Errorf(analysis.InvalidArgument, "shared_bytes_per_sm is %d, and compute capability %s has 0 to %d. Pass a size in that range, or leave it out for the largest.",
			c.carveOut, c.sm.capability, c.sm.shared.maxPerSM())
	case c.barriers < 0 || c.barriers > maxBarriersPerBlock:
		return analysis.Errorf(analysis.InvalidArgument, "barriers_per_block is %d, and a kernel has 0 to %d. Pass the count that nvcc --resource-usage prints, or leave it out for %d.",
			c.barriers, maxBarriersPerBlock, defaultBarriers)
	}
	return nil
}

// capabilitySpelling captures the prefix, the digits and the minor version of 9.0, 9,0, 90, sm_90a or compute_120.
var capabilitySpelling = regexp.MustCompile(`^(sm_?|compute_?)?(\d+)(?:[.,](\d))?[af]?$`)

// readings lists the capabilities that a text may mean. At most one of them is in the table.
func readings(text string) []string {
	match := capabilitySpelling.FindStringSubmatch(strings.ToLower(strings.TrimSpace(text)))
	if match == nil {
		return nil
	}
	prefix := match[1]
	digits := match[2]
	minor := match[3]
	if minor != "" {
		return []string{digits + "." + minor}
	}
	last := len(digits) - 1
	packed := digits[:last] + "." + digits[last:]
	if prefix != "" { // sm_12 is 1.2, never 12.0
		return []string{packed}
	}
	return []string{packed, digits + ".0"}
}

func findMultiprocessor(text string) (multiprocessor, error) {
	meant := readings(text)
	var known []string
	for _, sm := range multiprocessors {
		if slices.Contains(meant, sm.capability) {
			return sm, nil
		}
		known = append(known, sm.capability)
	}
	return multiprocessor{}, analysis.Errorf(analysis.InvalidArgument, "compute_capability %q is not known. Pass one of %s.",
		phrase.Shorten(text, maxEchoed), strings.Join(known, ", "))
}
