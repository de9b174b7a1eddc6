package ncu

import (
	"fmt"
	"math"

	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/kernel/ncudata"
)

// OccupancyDimension says how the launch fills the GPU.
type OccupancyDimension struct {
	Dimension
	Waves               *float64 `json:"waves,omitempty"`
	LastWavePct         *float64 `json:"last_wave_pct,omitempty" jsonschema_description:"How full the last wave of blocks is. Absent from four waves on, where it hardly matters."`
	TheoreticalPct      *float64 `json:"theoretical_pct,omitempty"`
	AchievedPct         *float64 `json:"achieved_pct,omitempty"`
	BlocksPerSM         *float64 `json:"blocks_per_sm,omitempty"`
	Limiters            []string `json:"limiters,omitempty" jsonschema_description:"What keeps the theoretical occupancy under 100%."`
	RegistersPerThread  *float64 `json:"registers_per_thread,omitempty"`
	SharedBytesPerBlock *float64 `json:"shared_bytes_per_block,omitempty" jsonschema_description:"Static plus dynamic."`
}

func (k *inspection) occupancyDimension() OccupancyDimension {
	theoretical := k.number(ncudata.TheoreticalOccupancy)
	achieved := k.number(ncudata.AchievedOccupancy)
	blocksPerSM, limiters := k.blockLimit()
	d := OccupancyDimension{
		Waves: rounded(k.waves), LastWavePct: rounded(k.lastWavePct()), TheoreticalPct: rounded(theoretical), AchievedPct: rounded(achieved),
		BlocksPerSM: rounded(blocksPerSM), RegistersPerThread: rounded(k.number(ncudata.Registers)), SharedBytesPerBlock: rounded(k.sharedBytes()),
	}
	if theoretical.Below(100) {
		d.Limiters = limiters
	}
	switch {
	case k.gridIsSmall():
		d.Reading = "The grid is less than one wave, so it and not the SM's resources sets the occupancy."
	case !theoretical.Known && !achieved.Known:
		d.Dimension = k.missing("Occupancy")
	case achieved.Or(theoretical).AtLeast(lowOccupancyPct):
		d.Reading = "There is room for enough warps."
		if achieved.Known {
			d.Reading = "Enough warps are resident."
		}
	case k.busiestPct().AtLeast(wellUsedPct):
		d.Reading = "Occupancy is low, and need not be higher: a unit is well used already."
	case theoretical.Below(lowOccupancyPct):
		d.Reading = "Occupancy is capped" + k.limitedByPhrase() + "."
	default:
		d.Reading = "Few warps are resident, although more would fit."
	}
	switch {
	case !theoretical.Known || !achieved.Known:
		d.MissingSection = "Occupancy"
	case !k.waves.Known:
		d.MissingSection = "LaunchStats"
	}
	return d
}

func (k *inspection) sharedBytes() ncudata.Number {
	return k.number(ncudata.StaticShared).Plus(k.number(ncudata.DynamicShared))
}

// blockLimit returns how many blocks fit on an SM, and the resources that allow no more, under calc_occupancy's names.
func (k *inspection) blockLimit() (blocks ncudata.Number, limiters []string) {
	for _, limit := range []struct {
		name     string
		quantity ncudata.Quantity
		optional bool
	}{
		{"registers", ncudata.BlocksByRegisters, false}, {"shared_memory", ncudata.BlocksByShared, false}, {"warps", ncudata.BlocksByWarps, false},
		{"blocks", ncudata.BlocksBySlots, false}, {"barriers", ncudata.BlocksByBarriers, true},
	} {
		switch allowed := k.number(limit.quantity); {
		case !allowed.Known && !limit.optional:
			return ncudata.Number{}, nil
		case !allowed.Known, blocks.Below(allowed.Value):
		case allowed == blocks:
			limiters = append(limiters, limit.name)
		default:
			blocks = allowed
			limiters = []string{limit.name}
		}
	}
	return blocks, limiters
}

// blocksPerWave is how many blocks the whole GPU holds at once.
func (k *inspection) blocksPerWave() ncudata.Number {
	perSM, _ := k.blockLimit()
	perWave := ifPositive(perSM.Times(k.sms).Value)
	if k.report.FromText && k.waves.Below(1) {
		return perWave // an export rounds the waves too much to divide by
	}
	return k.blocks.Over(k.waves).Or(perWave)
}

func (k *inspection) lastWavePct() ncudata.Number {
	if !k.waves.Below(manyWaves) || k.waves.Value == 0 {
		return ncudata.Number{}
	}
	// ncu stores exactly one wave as a hair more or less.
	const slack = 1e-6
	return ncudata.Measured(100 * min(k.waves.Value-math.Ceil(k.waves.Value-slack)+1, 1))
}

// BalanceDimension says how evenly the work is spread over the SMs.
type BalanceDimension struct {
	Dimension
	SMIdlePct           *float64 `json:"sm_idle_pct,omitempty" jsonschema_description:"The share of the launch in which the average SM had no block."`
	AverageActiveCycles *float64 `json:"average_active_cycles,omitempty"`
	MaxActiveCycles     *float64 `json:"max_active_cycles,omitempty"`
	MinActiveCycles     *float64 `json:"min_active_cycles,omitempty"`
}

// idlePct measures against the busiest SM. Reports before ncu 2024.1 lack that. There the launch's length stands in,
// if it is long enough for its start and drain, which vary, not to pass for idle time.
func (k *inspection) idlePct() ncudata.Number {
	const longEnoughNS = 50_000
	longest := k.number(ncudata.BusiestSMCycles)
	if !longest.Known && k.launch.DurationNS.AtLeast(longEnoughNS) {
		longest = k.number(ncudata.ElapsedCycles).Scaled(k.variableShare())
	}
	return ncudata.Measured(100).Minus(k.number(ncudata.SMActiveCycles).PercentOf(longest))
}

func (k *inspection) balanceDimension() BalanceDimension {
	idle := k.idlePct()
	longest := k.number(ncudata.BusiestSMCycles)
	shortest := k.number(ncudata.IdlestSMCycles)
	d := BalanceDimension{
		SMIdlePct: rounded(idle), AverageActiveCycles: rounded(k.number(ncudata.SMActiveCycles)), MaxActiveCycles: rounded(longest), MinActiveCycles: rounded(shortest),
	}
	switch withoutBlocks := k.sms.Minus(k.blocks); {
	case withoutBlocks.Value > 0:
		d.Reading = fmt.Sprintf("%s of the %s SMs get no block.", phrase.Number(withoutBlocks.Value), phrase.Number(k.sms.Value))
	case !idle.Known:
		d.Dimension = k.missing("WorkloadDistribution")
	case idle.Below(minIdlePct):
		d.Reading = "The SMs are evenly loaded."
	case k.roundingIdlePct().AtLeast(idle.Value * explainedShare):
		d.Reading = "Some SMs get one block fewer than others, and then idle."
	case k.isShort():
		d.Reading = "The SMs start and end at different times, as in any launch this short."
	default:
		d.Reading = "Some SMs finish long before others, so blocks differ in length."
	}
	return d
}
