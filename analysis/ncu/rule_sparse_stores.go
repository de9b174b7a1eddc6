package ncu

import (
	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/kernel/ncudata"
	"gpudiag/analysis/internal/kernel/ncusource"
)

const (
	// minStoredBytes is half a sector.
	minStoredBytes = 16
	// minStoreSharePct leaves alone the one value that each block of a reduction writes.
	minStoreSharePct = 10
)

// sparseStores looks at how full the written sectors are. That also catches stores by a few lanes, which have no excess sectors.
var sparseStores = rule{
	id: "sparse_stores", effort: analysis.MediumEffort,
	expectedWhen: "Histograms, scatters and compaction, whose addresses come from the data.",
	measured: func(k *inspection) bool {
		return k.storeSharePct().Below(minStoreSharePct) || (k.storeSharePct().Known && k.storedBytesPerSector().Known)
	},
	check: checkStores,
}

func checkStores(k *inspection) *lead {
	bytes := k.storedBytesPerSector()
	sharePct := k.storeSharePct()
	unused := 1 - bytes.Value/sectorBytes
	saved := k.sectors.total.Value * sharePct.Value / 100 * unused
	if !bytes.Below(minStoredBytes) || !sharePct.AtLeast(minStoreSharePct) || (saved > 0 && k.shareOfTraffic(saved) < minTrafficShare) {
		return nil
	}
	location, _ := k.locate(func(i *ncusource.Instruction) float64 { return max(storedSectors(i)*sectorBytes-storedBytes(i), 0) })
	return &lead{
		title: "stores fill only " + phrase.Number(bytes.Value) + " of the 32 bytes in each sector that they write", location: location,
		evidence:   evidence{}.add("bytes_per_sector", bytes, "byte").add("store_share_of_sectors_pct", sharePct, "%").add("l1_store_hit_pct", k.number(ncudata.StoreHitRate), "%"),
		action:     "Pack each thread's results into one wide store (8 or 16 bytes), or collect them in shared memory and write whole rows.",
		gainPct:    k.gain(k.fewerSectors(saved), k.stalls.pct(memoryStalls...).Value*k.shareOfTraffic(saved)),
		confidence: phrase.HighIf(bytes.Below(minStoredBytes/2 + 1)),
	}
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

// storedBytesPerSector is worked out from the addresses before ncu 2024.1, which does not collect it.
func (k *inspection) storedBytesPerSector() ncudata.Number {
	return ifPositive(k.number(ncudata.StoreBytesPerSector).Value).Or(ifPositive(k.listing.Sum(storedBytes)).Over(ifPositive(k.listing.Sum(storedSectors))))
}

func (k *inspection) storeSharePct() ncudata.Number {
	if all := k.listing.Total.Sectors; all > 0 {
		return ncudata.Measured(100 * k.listing.Sum(storedSectors) / all)
	}
	stores := k.number(ncudata.StoreSectors)
	if stores.Below(1) || k.sectors.total.Below(1) {
		return ncudata.Measured(0)
	}
	return stores.PercentOf(k.sectors.total.Or(stores.Plus(k.number(ncudata.LoadSectors))))
}
