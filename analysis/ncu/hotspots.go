package ncu

import (
	"cmp"
	"context"
	"slices"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/page"
	"gpudiag/analysis/internal/kernel/ncudata"
	"gpudiag/analysis/internal/kernel/ncusource"
)

// hotspotBudget leaves room for each row's SASS, which is added once the rows are chosen.
const hotspotBudget = 8000

// Hotspots is where in the code a launch's warps were found waiting.
type Hotspots struct {
	Summary      string    `json:"summary"`
	ID           int       `json:"id"`
	Kernel       string    `json:"kernel"`
	TotalSamples *int      `json:"total_samples,omitempty" jsonschema_description:"Of the whole launch. Absent if warps were not sampled."`
	Total        int       `json:"total" jsonschema_description:"How many places have any of what is ranked."`
	Hotspots     []Hotspot `json:"hotspots"`
	Stalls       []Stall   `json:"stalls,omitempty" jsonschema_description:"The main reasons in the whole launch."`
	Barriers     *float64  `json:"barriers,omitempty" jsonschema_description:"How many barrier instructions the launch's warps executed."`
	Atomics      *float64  `json:"atomics,omitempty"`
	analysis.Notes
}

// Hotspot is one source line. Without line info it is one instruction, or one whole helper function.
type Hotspot struct {
	analysis.Location
	SharePct          *float64 `json:"share_pct,omitempty" jsonschema_description:"Of total_samples."`
	Samples           *int     `json:"samples,omitempty"`
	Stalls            []Stall  `json:"stalls" jsonschema_description:"The main reasons, as shares of this place's samples."`
	InlinedFrom       string   `json:"inlined_from,omitempty" jsonschema_description:"The library line that was inlined here."`
	CalledAt          string   `json:"called_at,omitempty" jsonschema_description:"The kernel's own line, if this one is in an inlined function."`
	Offset            string   `json:"offset,omitempty" jsonschema_description:"Of the place's heaviest instruction, as in a disassembly."`
	SASS              string   `json:"sass,omitempty" jsonschema_description:"That instruction, if nvdisasm is installed."`
	Instructions      *float64 `json:"instructions,omitempty" jsonschema_description:"Executed here, by warps."`
	ExcessSectors     *float64 `json:"excess_sectors,omitempty" jsonschema_description:"Absent where there are none, like the next two."`
	ExcessWavefronts  *float64 `json:"excess_wavefronts,omitempty"`
	DivergentBranches *float64 `json:"divergent_branches,omitempty"`
}

// FindHotspots ranks the lines of one launch by their stall samples, or by another count.
func FindHotspots(ctx context.Context, selection Selection, query HotspotQuery) (Hotspots, error) {
	file, chosen, err := selection.open(ctx)
	if err != nil {
		return Hotspots{}, err
	}
	defer file.Close()
	k, err := inspectIn(ctx, file, chosen)
	if err != nil {
		return Hotspots{}, err
	}
	ranking, err := k.rankingOf(cmp.Or(query.RankBy, "samples"))
	if err != nil {
		return Hotspots{}, err
	}
	inRange, err := k.codeRange(query.From, query.To)
	if err != nil {
		return Hotspots{}, err
	}
	group := k.listing.ByLine
	if query.ByInstruction {
		group = k.listing.ByInstruction
	}
	groups := group(ranking.weight, inRange)

	answer := Hotspots{
		ID: k.launch.ID, Kernel: k.launch.ShownName(), Total: len(groups), Stalls: listStalls(k.sampledStalls(&k.listing.Total)),
		Barriers: rounded(k.executedOf("BAR")), Atomics: rounded(k.atomics()), Summary: k.hotspotSummary(ranking, groups), Notes: k.hotspotNotes(ranking, groups),
	}
	if k.wasSampled() {
		answer.TotalSamples = new(int(k.listing.Total.Samples))
	}
	request := page.Request{List: "hotspots", Offset: query.Offset, Limit: query.Top, Budget: hotspotBudget}
	from, to := request.Range(len(groups))
	for i := from; i < to; i++ {
		answer.Hotspots = append(answer.Hotspots, k.hotspot(&groups[i]))
	}
	rows, pageWarnings := page.Fit(request, answer.Hotspots, len(groups))
	answer.Hotspots = rows
	answer.Warnings = append(answer.Warnings, pageWarnings...)
	if query.Disassemble {
		answer.Warnings = append(answer.Warnings, k.addSASS(ctx, rows, groups[from:])...)
	}
	return answer, ctx.Err()
}

// wasSampled tells a launch too short for any sample from one whose samples the file lacks.
func (k *inspection) wasSampled() bool {
	if k.listing.Total.Samples > 0 {
		return true
	}
	_, stored := stallsNamed(k.results.Metrics, ncudata.StallSamplesPrefix, "")
	return len(k.listing.Reasons) > 0 && stored == 0 && !k.failedToMeasure()
}

func (k *inspection) sampledStalls(counts *ncusource.Counts) (shares []stall) {
	for reason, samples := range counts.Stalls {
		shares = append(shares, stall{reason: k.listing.Reasons[reason], pct: 100 * samples / counts.Samples})
	}
	slices.SortStableFunc(shares, func(a, b stall) int { return cmp.Compare(b.pct, a.pct) })
	return shares
}

func (k *inspection) hotspot(group *ncusource.Group) Hotspot {
	site := k.listing.Site(group.Heaviest)
	spot := Hotspot{
		Location: locationOf(site, group.Heaviest), InlinedFrom: site.InlinedFrom, CalledAt: site.CalledAt, Stalls: listStalls(k.sampledStalls(&group.Counts)),
		SharePct: rounded(ncudata.Measured(100 * group.Samples / k.listing.Total.Samples)), Instructions: rounded(ifPositive(group.Executed)),
		ExcessSectors: rounded(ifPositive(group.ExcessSectors())), ExcessWavefronts: rounded(ifPositive(group.ExcessWavefronts())),
		DivergentBranches: rounded(ifPositive(group.DivergentBranches)),
	}
	if k.wasSampled() {
		spot.Samples = new(int(group.Samples))
	}
	if site.HasOffset {
		spot.Offset = hexadecimal(site.Offset)
	}
	return spot
}
