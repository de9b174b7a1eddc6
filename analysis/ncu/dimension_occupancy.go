package ncu

import (
	"fmt"
	"math"

	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/kernel/ncudata"
)

// waveRounding is how far from a whole number ncu may store exactly that many waves.
const waveRounding = 1e-6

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

// An smResource limits how many blocks fit on an SM.
type smResource struct {
	name     string // as in calc_occupancy
	title    string // in a sentence
	blocks   ncudata.Quantity
	optional bool // older reports lack it
}

var smResources = []smResource{
	{name: "registers", title: "registers", blocks: ncudata.BlocksByRegisters},
	{name: "shared_memory", title: "shared memory", blocks: ncudata.BlocksByShared},
	{name: "warps", title: "warp slots", blocks: ncudata.BlocksByWarps},
	{name: "blocks", title: "block slots", blocks: ncudata.BlocksBySlots},
	{name: "barriers", title: "barriers", blocks: ncudata.BlocksByBarriers, optional: true},
}

func (p *launchProfile) occupancyDimension() OccupancyDimension {
	theoretical := p.number(ncudata.TheoreticalOccupancy)
	achieved := p.number(ncudata.AchievedOccupancy)
	blocksPerSM, limiters := p.blockLimit()
	dimension := OccupancyDimension{
		Dimension:           Dimension{Reading: p.occupancyReading(theoretical, achieved)},
		Waves:               rounded(p.waves),
		LastWavePct:         rounded(p.lastWavePct()),
		TheoreticalPct:      rounded(theoretical),
		AchievedPct:         rounded(achieved),
		BlocksPerSM:         rounded(blocksPerSM),
		RegistersPerThread:  rounded(p.number(ncudata.Registers)),
		SharedBytesPerBlock: rounded(p.sharedBytes()),
	}
	if theoretical.Below(100) {
		for _, resource := range limiters {
			dimension.Limiters = append(dimension.Limiters, resource.name)
		}
	}
	switch {
	case !theoretical.Known || !achieved.Known:
		dimension.MissingSection = "Occupancy"
	case !p.waves.Known:
		dimension.MissingSection = "LaunchStats"
	}
	return dimension
}

func (p *launchProfile) occupancyReading(theoretical, achieved ncudata.Number) string {
	switch {
	case p.gridIsSmall():
		return "Occupancy is limited by the grid (under one wave), not by SM resources."
	case !theoretical.Known && !achieved.Known:
		return p.missingReading()
	case achieved.AtLeast(lowOccupancyPct):
		return "Achieved occupancy is sufficient."
	case !achieved.Known && theoretical.AtLeast(lowOccupancyPct):
		return "Theoretical occupancy is sufficient."
	case p.busiestPct().AtLeast(wellUsedPct):
		return "Occupancy is low but sufficient: a unit is already well utilized."
	case theoretical.Below(lowOccupancyPct):
		return fmt.Sprintf("Occupancy is limited%s.", p.limitedByPhrase())
	}
	return "Achieved occupancy is low, although more warps would fit."
}

// blockLimit returns how many blocks fit on an SM, and the resources that allow no more.
func (p *launchProfile) blockLimit() (blocks ncudata.Number, limiters []smResource) {
	for _, resource := range smResources {
		allowed := p.number(resource.blocks)
		switch {
		case !allowed.Known && resource.optional:
		case !allowed.Known:
			return ncudata.Number{}, nil
		case !blocks.Known || allowed.Value < blocks.Value:
			blocks = allowed
			limiters = []smResource{resource}
		case allowed == blocks:
			limiters = append(limiters, resource)
		}
	}
	return blocks, limiters
}

// limitedByPhrase is " by registers", or "" if the limit is not known.
func (p *launchProfile) limitedByPhrase() string {
	_, limiters := p.blockLimit()
	if len(limiters) == 0 {
		return ""
	}
	var titles []string
	for _, resource := range limiters {
		titles = append(titles, resource.title)
	}
	return " by " + phrase.Series(titles)
}

// blocksPerWave is how many blocks the whole GPU holds at once.
func (p *launchProfile) blocksPerWave() ncudata.Number {
	perSM, _ := p.blockLimit()
	fromLimits := ifPositive(perSM.Times(p.sms).Value)
	if p.report.FromText && p.waves.Below(1) {
		return fromLimits // an export rounds the waves too much to divide by
	}
	return p.blocks.Over(p.waves).Or(fromLimits)
}

// lastWavePct is how full the last wave is. It is missing where there are too many waves for that to matter.
func (p *launchProfile) lastWavePct() ncudata.Number {
	if !p.waves.Below(manyWaves) || p.waves.Value == 0 {
		return ncudata.Number{}
	}
	earlierWaves := math.Ceil(p.waves.Value-waveRounding) - 1
	return ncudata.Measured(100 * min(p.waves.Value-earlierWaves, 1))
}
