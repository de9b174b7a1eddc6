package ncu

import (
	"fmt"
	"strings"

	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/kernel/ncudata"
)

const (
	// From goodL1HitPct on, nearly every access stays on the SM.
	goodL1HitPct = 90
	// Below poorL2HitPct, most of L2's accesses go on to DRAM.
	poorL2HitPct = 50
	// Below idleDRAMPct, DRAM's exact utilization does not matter.
	idleDRAMPct = 10
)

// MemoryDimension says what the launch asks of the memory system.
type MemoryDimension struct {
	Dimension
	DRAMGBPerS           *float64 `json:"dram_gb_per_s,omitempty"`
	DRAMReadBytes        *float64 `json:"dram_read_bytes,omitempty"`
	DRAMWriteBytes       *float64 `json:"dram_write_bytes,omitempty"`
	SystemReadGBPerS     *float64 `json:"system_read_gb_per_s,omitempty" jsonschema_description:"What L2 reads from system memory. Given where there is no DRAM figure, as on Jetson."`
	L1HitPct             *float64 `json:"l1_hit_pct,omitempty"`
	L2HitPct             *float64 `json:"l2_hit_pct,omitempty"`
	ExcessSectorsPct     *float64 `json:"excess_sectors_pct,omitempty"`
	SectorsPerLoad       *float64 `json:"sectors_per_load,omitempty" jsonschema_description:"Sectors per load request. Not a defect by itself: a perfect 16-byte load has 16."`
	StoredBytesPerSector *float64 `json:"stored_bytes_per_sector,omitempty"`
	ExcessWavefrontsPct  *float64 `json:"excess_wavefronts_pct,omitempty"`
	LocalLoadsAndStores  *float64 `json:"local_loads_and_stores,omitempty"`
}

func (p *launchProfile) memoryDimension() MemoryDimension {
	dimension := MemoryDimension{
		DRAMGBPerS:           rounded(p.dramGBPerSecond()),
		DRAMReadBytes:        rounded(p.number(ncudata.DRAMBytesRead)),
		DRAMWriteBytes:       rounded(p.number(ncudata.DRAMBytesWritten)),
		L1HitPct:             rounded(p.number(ncudata.L1HitRate)),
		L2HitPct:             rounded(p.number(ncudata.L2HitRate)),
		ExcessSectorsPct:     rounded(p.sectors.excessPct()),
		SectorsPerLoad:       rounded(p.sectorsPerLoad()),
		StoredBytesPerSector: rounded(p.storedBytesPerSector()),
		ExcessWavefrontsPct:  rounded(p.wavefronts.excessPct()),
		LocalLoadsAndStores:  rounded(p.localAccesses()),
	}
	if !p.dram.Known {
		dimension.SystemReadGBPerS = rounded(p.number(ncudata.SystemFillsPerSecond).Scaled(sectorBytes * 1e-9))
	}
	if clauses := p.memoryClauses(); len(clauses) > 0 {
		dimension.Reading = phrase.Capitalize(strings.Join(clauses, "; ")) + "."
	} else {
		dimension.Dimension = p.missing("MemoryWorkloadAnalysis")
	}
	switch {
	case dimension.L2HitPct == nil:
		dimension.MissingSection = "MemoryWorkloadAnalysis"
	case dimension.ExcessSectorsPct == nil:
		dimension.MissingSection = "SourceCounters"
	}
	return dimension
}

// memoryClauses has a clause for each part of the memory system that was measured.
func (p *launchProfile) memoryClauses() (clauses []string) {
	switch {
	case p.dram.AtLeast(saturatedPct):
		clauses = append(clauses, "DRAM is saturated")
	case p.dram.AtLeast(idleDRAMPct):
		clauses = append(clauses, fmt.Sprintf("DRAM is at %s of peak", percent(p.dram)))
	case p.dram.Known:
		clauses = append(clauses, "DRAM is nearly idle")
	}

	l2HitPct := p.number(ncudata.L2HitRate)
	switch {
	case p.number(ncudata.L1HitRate).AtLeast(goodL1HitPct):
		clauses = append(clauses, "nearly all accesses hit L1")
	case l2HitPct.Below(poorL2HitPct):
		clauses = append(clauses, "most L2 accesses miss")
	case l2HitPct.Known:
		clauses = append(clauses, "most L2 accesses hit")
	}

	excessPct := p.sectors.excessPct()
	switch {
	case excessPct.AtLeast(minExcessSectorsPct):
		clauses = append(clauses, "global accesses are uncoalesced")
	case excessPct.Known && p.sectors.total.Value > 0:
		clauses = append(clauses, "global accesses are coalesced")
	}

	if p.wavefronts.excessPct().AtLeast(minExcessWavefrontsPct) {
		clauses = append(clauses, "shared memory has bank conflicts")
	}
	if p.localAccesses().Value > 0 {
		clauses = append(clauses, "local memory is in use")
	}
	return clauses
}
