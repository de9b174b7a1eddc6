package ncu

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/ncudata"
	"gpudiag/analysis/internal/ncusource"
	"gpudiag/analysis/internal/page"
	"gpudiag/analysis/internal/phrase"
)

// hotspotBudget leaves room for each row's SASS, which is added once the rows are chosen.
const hotspotBudget = 8000

// HotspotQuery says which places to list.
type HotspotQuery struct {
	Top, Offset int
	// RankBy is samples (the default), a stall reason, excess_sectors, excess_wavefronts, divergent_branches or instructions.
	RankBy string
	// ByInstruction lists single instructions even where there are source lines.
	ByInstruction bool
	// From and To keep a range of the code, both ends included. Each is an address or an offset in the kernel, in hexadecimal.
	From, To string
	// Disassemble allows running nvdisasm.
	Disassemble bool
}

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
	k, err := inspectOne(ctx, selection)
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
	answer.Hotspots, answer.Warnings = rows, append(answer.Warnings, pageWarnings...)
	if query.Disassemble {
		answer.Warnings = append(answer.Warnings, k.addSASS(ctx, rows, groups[from:])...)
	}
	return answer, ctx.Err()
}

// wasSampled tells a launch too short for any sample from one whose samples the file lacks.
func (k *inspection) wasSampled() bool {
	_, stored := stallsNamed(k.results.Metrics, ncudata.StallSamplesPrefix, "")
	return k.listing.Total.Samples > 0 || (len(k.listing.Reasons) > 0 && stored == 0 && !k.failedToMeasure())
}

// A ranking is a count to order places by.
type ranking struct {
	title  string
	weight func(*ncusource.Instruction) float64
	// isSampled is false for the counts that are exact.
	isSampled, wasCollected bool
}

func (k *inspection) rankingOf(name string) (ranking, error) {
	exact := func(title string, source ncudata.Quantity, weight func(*ncusource.Instruction) float64) (ranking, error) {
		return ranking{title: title, weight: weight, wasCollected: k.number(source).Known && len(k.listing.Instructions) > 0}, nil
	}
	switch name {
	case "samples":
		return ranking{title: "samples", weight: func(i *ncusource.Instruction) float64 { return i.Samples }, isSampled: true, wasCollected: k.wasSampled()}, nil
	case "excess_sectors":
		return exact("excess sectors", ncudata.IdealGlobalSectors, func(i *ncusource.Instruction) float64 { return i.ExcessSectors() })
	case "excess_wavefronts":
		return exact("excess wavefronts", ncudata.IdealSharedWavefronts, func(i *ncusource.Instruction) float64 { return i.ExcessWavefronts() })
	case "divergent_branches":
		return exact("divergent branches", ncudata.DivergentBranches, func(i *ncusource.Instruction) float64 { return i.DivergentBranches })
	case "instructions":
		return exact("executed instructions", ncudata.WarpExecutions, func(i *ncusource.Instruction) float64 { return i.Executed })
	}
	reason := ncudata.SampledStallReason(strings.TrimPrefix(name, "stall_"))
	if _, isKnown := stallMeanings[reason]; !isKnown && !slices.Contains(k.listing.Reasons, reason) {
		return ranking{}, analysis.Errorf(analysis.InvalidArgument, "rank_by is %q, which is not counted. Pass samples, excess_sectors, excess_wavefronts, divergent_branches, instructions, or a stall reason such as long_scoreboard or barrier.",
			phrase.Shorten(name, maxShortText))
	}
	return ranking{
		title: phrase.Shorten(reason, maxShortText) + " samples", isSampled: true, wasCollected: k.wasSampled(),
		weight: func(i *ncusource.Instruction) float64 { return k.listing.Stalled(&i.Counts, reason) },
	}, nil
}

// codeRange returns nil for the whole code.
func (k *inspection) codeRange(from, to string) (func(*ncusource.Instruction) bool, error) {
	if from == "" && to == "" {
		return nil, nil
	}
	// No kernel has this much code, and none is loaded this low.
	const largestOffset = 1 << 24
	bounds := [2]uint64{0, 1<<64 - 1}
	for i, given := range []string{from, to} {
		if given == "" {
			continue
		}
		value, err := strconv.ParseUint(strings.TrimPrefix(strings.ToLower(given), "0x"), 16, 64)
		if err != nil {
			return nil, analysis.Errorf(analysis.InvalidArgument, "%q is not an address. Give from_address and to_address in hexadecimal, such as 0x1a0.", phrase.Shorten(given, maxShortText))
		}
		if bounds[i] = value; value < largestOffset {
			bounds[i] += k.listing.Entry
		}
	}
	if bounds[0] > bounds[1] {
		return nil, analysis.Errorf(analysis.InvalidArgument, "from_address is after to_address. Swap them.")
	}
	return func(i *ncusource.Instruction) bool { return i.Address >= bounds[0] && i.Address <= bounds[1] }, nil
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

func (k *inspection) hotspotSummary(by ranking, groups []ncusource.Group) string {
	switch {
	case !by.wasCollected:
		return k.subject() + " has no " + by.title + " by address in this file, so it cannot tell where the time goes."
	case len(groups) == 0 && k.listing.Sum(by.weight) > 0:
		return k.subject() + " has no " + by.title + " in that range of addresses."
	case len(groups) == 0:
		return k.subject() + " has no " + by.title + "."
	}
	top, all := &groups[0], k.listing.Sum(by.weight)
	summary := fmt.Sprintf("In %s, %s has %s of the %s %s", k.subject(), placeName(locationOf(k.listing.Site(top.Heaviest), top.Heaviest)),
		phrase.Percent(100*top.Weight/all), phrase.Number(all), by.title)
	if worst, found := worstStall(k.sampledStalls(&top.Counts)); found && by.title == "samples" {
		summary += fmt.Sprintf("; in %.0f%% of those, warps %s", worst.pct, meaningOf(worst.reason))
	}
	return summary + "."
}

func (k *inspection) hotspotNotes(by ranking, groups []ncusource.Group) analysis.Notes {
	notes := analysis.Notes{Warnings: slices.Concat(k.choice.warnings, k.listing.Warnings)}
	warn := func(holds bool, warning string) {
		if holds {
			notes.Warnings = append(notes.Warnings, warning)
		}
	}
	if !by.wasCollected {
		notes.NextSteps = []string{"Pass a .ncu-rep with source counters (an export has none), from a build with -lineinfo: " + captureCommand(k.launch, fullCapture)}
		if k.failedToMeasure() {
			notes.NextSteps = []string{k.replayStep(fullCapture)}
		}
		return notes
	}
	if by.isSampled && k.listing.Total.Samples < minSamples {
		warn(true, fmt.Sprintf("With only %s, the order is mostly chance.", phrase.Count(int(k.listing.Total.Samples), "sample", "samples")))
		notes.NextSteps = append(notes.NextSteps, "Profile a larger input, or sample more often: "+captureCommand(k.launch, slices.Concat(fullCapture, []string{"--warp-sampling-interval", "0"})))
	}
	warn(k.listing.Debug, "The kernel was compiled with -G, so these are the hotspots of unoptimised code. Rebuild with -lineinfo in its place.")
	if len(groups) == 0 {
		return notes
	}
	site := k.listing.Site(groups[0].Heaviest)
	worst, _ := worstStall(k.sampledStalls(&groups[0].Counts))
	warn(by.isSampled && worst.reason == barrier, "A barrier's samples land on the instruction after it, which may be on the next line.")
	warn(by.isSampled && (worst.reason == longScoreboard || worst.reason == shortScoreboard), "A scoreboard stall shows where a value is first needed. What produces it comes earlier.")
	warn(site.InLibrary, "The top line is in a library: the line table records no call from your own files for it.")
	warn(site.Line == 0 && site.Function != "", "The top place is a function without line info, such as the compiler's helper for a division or pow. Look for the lines that call it.")
	switch {
	case !k.listing.HasCode && k.launch.Kind == ncudata.KernelLaunch:
		warn(true, "The report does not hold the kernel's code, so places are addresses.")
		notes.NextSteps = append(notes.NextSteps, "Capture without --import-sass no, from a build with -lineinfo.")
	case !k.listing.HasLines():
		warn(true, "The build has no line info, so places are addresses.")
		notes.NextSteps = append(notes.NextSteps, lineInfoAdvice)
	case site.Line > 0 && site.Source == "":
		warn(true, "The report does not embed the source text; --import-source yes would. Check that your copy of the file has not changed since.")
	}
	notes.NextSteps = append(notes.NextSteps, fmt.Sprintf("analyze_ncu with id %d says which of these waits are worth removing.", k.launch.ID))
	return notes
}
