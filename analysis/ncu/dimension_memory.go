package ncu

import (
	"strings"

	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/kernel/ncudata"
)

const (
	// Above goodL1HitPct nearly every access stays on the SM; below poorL2HitPct most of L2's go on to DRAM.
	goodL1HitPct, poorL2HitPct = 90, 50
	idleDRAMPct                = 10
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
	SectorsPerLoad       *float64 `json:"sectors_per_load,omitempty" jsonschema_description:"For each request. Not a defect by itself: a perfect 16-byte load has 16."`
	StoredBytesPerSector *float64 `json:"stored_bytes_per_sector,omitempty"`
	ExcessWavefrontsPct  *float64 `json:"excess_wavefronts_pct,omitempty"`
	LocalLoadsAndStores  *float64 `json:"local_loads_and_stores,omitempty"`
}

func (k *inspection) memoryDimension() MemoryDimension {
	l1Hits := k.number(ncudata.L1HitRate)
	l2Hits := k.number(ncudata.L2HitRate)
	d := MemoryDimension{
		DRAMGBPerS: rounded(k.number(ncudata.DRAMBytesPerSecond).Scaled(1e-9)), DRAMReadBytes: rounded(k.number(ncudata.DRAMBytesRead)),
		DRAMWriteBytes: rounded(k.number(ncudata.DRAMBytesWritten)), L1HitPct: rounded(l1Hits), L2HitPct: rounded(l2Hits),
		ExcessSectorsPct: rounded(k.sectors.pct()), SectorsPerLoad: rounded(k.sectorsPerLoad()),
		StoredBytesPerSector: rounded(k.storedBytesPerSector()), ExcessWavefrontsPct: rounded(k.wavefronts.pct()), LocalLoadsAndStores: rounded(k.localAccesses()),
	}
	if !k.dram.Known {
		d.SystemReadGBPerS = rounded(k.number(ncudata.SystemFillsPerSecond).Scaled(sectorBytes * 1e-9))
	}
	var clauses []string
	say := func(holds bool, clause string) {
		if holds {
			clauses = append(clauses, clause)
		}
	}
	say(k.dram.AtLeast(saturatedPct), "DRAM is saturated")
	say(k.dram.AtLeast(idleDRAMPct) && k.dram.Below(saturatedPct), "DRAM is at "+percent(k.dram)+" of its peak")
	say(k.dram.Below(idleDRAMPct), "DRAM is nearly idle")
	say(l1Hits.AtLeast(goodL1HitPct), "L1 serves nearly every access")
	say(!l1Hits.AtLeast(goodL1HitPct) && l2Hits.Below(poorL2HitPct), "most accesses miss L2")
	say(!l1Hits.AtLeast(goodL1HitPct) && l2Hits.AtLeast(poorL2HitPct), "most of L2's accesses hit")
	say(k.sectors.pct().AtLeast(minExcessSectorsPct), "global accesses are uncoalesced")
	say(k.sectors.pct().Below(minExcessSectorsPct) && k.sectors.total.Value > 0, "global accesses are coalesced")
	say(k.wavefronts.pct().AtLeast(minExcessWavefrontsPct), "shared memory has bank conflicts")
	say(k.localAccesses().Value > 0, "local memory is in use")
	d.Reading = phrase.Capitalize(strings.Join(clauses, "; ")) + "."
	if len(clauses) == 0 {
		d.Dimension = k.missing("MemoryWorkloadAnalysis")
	}
	switch {
	case !l2Hits.Known:
		d.MissingSection = "MemoryWorkloadAnalysis"
	case !k.sectors.pct().Known:
		d.MissingSection = "SourceCounters"
	}
	return d
}
