package ncu

import (
	"fmt"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/answer/rules"
	"gpudiag/analysis/internal/kernel/ncudata"
	"gpudiag/analysis/internal/kernel/ncusource"
)

const (
	// minStoredBytes is half a sector.
	minStoredBytes = 16
	// clearlySparseBytes is just over a quarter of one.
	clearlySparseBytes = 9
	// minStoreSharePct leaves alone the one value that each block of a reduction writes.
	minStoreSharePct = 10
)

// sparseStores looks at how full the written sectors are.
// That also catches stores by a few lanes, which have no excess sectors.
var sparseStores = &rule{
	ID:           "sparse_stores",
	Effort:       analysis.MediumEffort,
	ExpectedWhen: "Histograms, scatters and compaction, whose addresses come from the data.",
	Measured:     canCheckStores,
	Check:        checkStores,
	Size:         sizeFrom(wastedStoreSectors),
}

func canCheckStores(p *launchProfile) bool {
	sharePct := p.storeSharePct()
	return sharePct.Below(minStoreSharePct) || (sharePct.Known && p.storedBytesPerSector().Known)
}

// wastedStoreSectors is how many fewer sectors the stores would write if each were full.
func wastedStoreSectors(p *launchProfile) ncudata.Number {
	sharePct := p.storeSharePct()
	if sharePct == ncudata.Measured(0) {
		return ncudata.Measured(0)
	}
	written := fraction(p.sectors.total.Times(sharePct)).Or(p.number(ncudata.StoreSectors))
	unusedShare := ncudata.Measured(1).Minus(p.storedBytesPerSector().Scaled(1.0 / sectorBytes))
	return written.Times(unusedShare)
}

func checkStores(p *launchProfile) *rules.Result {
	bytesPerSector := p.storedBytesPerSector()
	sharePct := p.storeSharePct()
	if !bytesPerSector.Below(minStoredBytes) || sharePct.Below(minStoreSharePct) {
		return nil
	}
	saved := 0.0
	if p.sectors.total.Known { // without the total, the stores cannot be weighed against other traffic
		saved = wastedStoreSectors(p).Value
	}
	if saved > 0 && p.shareOfTraffic(saved) < minTrafficShare {
		return nil
	}
	result := &rules.Result{
		Title: fmt.Sprintf("stores fill only %s of the 32 bytes in each sector that they write",
			phrase.Number(bytesPerSector.Value)),
		Action: "Pack each thread's results into one wide store (8 or 16 bytes), " +
			"or collect them in shared memory and write whole rows.",
		Evidence: evidence{}.
			add("bytes_per_sector", bytesPerSector, "byte").
			add("store_share_of_sectors_pct", sharePct, "%").
			add("l1_store_hit_pct", p.number(ncudata.StoreHitRate), "%"),
		Location:   p.locate(unusedStoredBytes),
		Confidence: phrase.HighIf(bytesPerSector.Below(clearlySparseBytes)),
	}
	return withGain(result, p.gainFromFewerSectors(saved))
}

func storedSectors(i *ncusource.Instruction) float64 {
	if !i.IsGlobalStore() {
		return 0
	}
	return i.Sectors
}

// storedBytes takes a store of unknown width, and one that many lanes make to one address, as full.
func storedBytes(i *ncusource.Instruction) float64 {
	full := storedSectors(i) * sectorBytes
	if i.AccessBytes == 0 || i.ThreadsOn == 0 {
		return full
	}
	return min(i.ThreadsOn*float64(i.AccessBytes), full)
}

func unusedStoredBytes(i *ncusource.Instruction) float64 {
	return max(storedSectors(i)*sectorBytes-storedBytes(i), 0)
}

// storedBytesPerSector is worked out from the addresses before ncu 2024.1, which does not collect it.
func (p *launchProfile) storedBytesPerSector() ncudata.Number {
	if collected := ifPositive(p.number(ncudata.StoreBytesPerSector).Value); collected.Known {
		return collected
	}
	return ifPositive(p.listing.Sum(storedBytes)).Over(ifPositive(p.listing.Sum(storedSectors)))
}

// storeSharePct is the stores' share of the global sectors.
func (p *launchProfile) storeSharePct() ncudata.Number {
	if all := p.listing.Total.Sectors; all > 0 {
		return ncudata.Measured(100 * p.listing.Sum(storedSectors) / all)
	}
	stores := p.number(ncudata.StoreSectors)
	if stores.Below(1) || p.sectors.total.Below(1) {
		return ncudata.Measured(0)
	}
	all := p.sectors.total.Or(stores.Plus(p.number(ncudata.LoadSectors)))
	return stores.PercentOf(all)
}
