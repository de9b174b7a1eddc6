// Package occupancy works out how many blocks of a launch fit on one SM, what limits them, and how to fit one more.
package occupancy

import "gpudiag/analysis"

// Launch is what one block asks of an SM.
type Launch struct {
	ComputeCapability   string `json:"compute_capability" jsonschema_description:"Such as 9.0, 90 or sm_90a."`
	ThreadsPerBlock     int    `json:"threads_per_block"`
	RegistersPerThread  int    `json:"registers_per_thread"`
	SharedBytesPerBlock int    `json:"shared_bytes_per_block" jsonschema_description:"Static plus dynamic, without the bytes that the driver reserves."`
	SharedBytesPerSM    *int   `json:"shared_bytes_per_sm,omitempty" jsonschema_description:"The carve-out, as ncu's launch__shared_mem_config_size. Default: the largest."`
	BarriersPerBlock    *int   `json:"barriers_per_block,omitempty" jsonschema_description:"Default: 1, as in a kernel that uses only __syncthreads."`
}

// Answer is a launch's theoretical occupancy.
type Answer struct {
	Summary           string   `json:"summary"`
	ComputeCapability string   `json:"compute_capability"`
	BlocksPerSM       int      `json:"blocks_per_sm" jsonschema_description:"0 if the launch cannot fit."`
	WarpsPerSM        int      `json:"warps_per_sm"`
	MaxWarpsPerSM     int      `json:"max_warps_per_sm"`
	OccupancyPct      float64  `json:"occupancy_pct" jsonschema_description:"Theoretical: warps_per_sm as a share of max_warps_per_sm."`
	Limiters          []string `json:"limiters" jsonschema_description:"The resources that limit blocks_per_sm: registers, shared_memory, warps, blocks or barriers."`
	Limits            Limits   `json:"limits" jsonschema_description:"The blocks per SM that each resource alone would allow. Absent if it sets no limit; 0 if not even one block fits."`
	Changes           []Change `json:"changes" jsonschema_description:"The smallest changes that fit more blocks and raise occupancy. They are alternatives."`
	analysis.Notes
}

// Limits are the blocks per SM that each resource alone would allow. A resource that sets no limit is nil.
type Limits struct {
	Registers    *int `json:"registers,omitempty"`
	SharedMemory *int `json:"shared_memory,omitempty"`
	Warps        int  `json:"warps"`
	Blocks       int  `json:"blocks"`
	Barriers     *int `json:"barriers,omitempty"`
}

// Change is one way to gain a block. Only the values that change are set, and all of those are needed.
type Change struct {
	RegistersPerThread  *int    `json:"registers_per_thread,omitempty"`
	SharedBytesPerBlock *int    `json:"shared_bytes_per_block,omitempty"`
	ThreadsPerBlock     *int    `json:"threads_per_block,omitempty"`
	BlocksPerSM         int     `json:"blocks_per_sm" jsonschema_description:"After the change."`
	OccupancyPct        float64 `json:"occupancy_pct" jsonschema_description:"After the change."`
	Action              string  `json:"action"`
}

// Calculate answers for one launch. A launch that cannot fit is an answer with 0 blocks, not an error.
func Calculate(launch Launch) (Answer, error) {
	c, err := newConfig(launch)
	if err != nil {
		return Answer{}, err
	}
	answer := Answer{
		ComputeCapability: c.sm.capability,
		BlocksPerSM:       c.blocks(),
		WarpsPerSM:        c.warps(),
		MaxWarpsPerSM:     c.sm.warps,
		OccupancyPct:      c.occupancyPct(),
		Limiters:          c.limiters(),
		Limits: Limits{
			Registers:    optionalLimit(c.registerLimit()),
			SharedMemory: optionalLimit(c.sharedLimit()),
			Warps:        c.warpLimit(),
			Blocks:       c.sm.blocks,
			Barriers:     optionalLimit(c.barrierLimit()),
		},
	}
	for _, better := range c.improvements() {
		answer.Changes = append(answer.Changes, c.changeTo(better))
	}
	answer.Summary = c.summary(answer.Changes)
	answer.Warnings = append(c.launchWarnings(), c.changeWarnings(answer.Changes)...)
	answer.NextSteps = c.nextSteps(answer.Changes)
	return answer, nil
}

func optionalLimit(blocks int) *int {
	if blocks == unlimited {
		return nil
	}
	return &blocks
}
