package ncu

import (
	"context"
	"fmt"
	"slices"

	"gpudiag/analysis/internal/answer/page"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/answer/rules"
	"gpudiag/analysis/internal/kernel/ncudata"
	"gpudiag/analysis/internal/kernel/ncufile"
)

const (
	// answerBudget leaves room in an answer's 12,000 characters for what profile_ncu adds.
	answerBudget = 10_500
	// The list of kernels gets what the analysed launch leaves of that, within these bounds.
	minKernelListBudget = 1200
	maxKernelListBudget = 4500
	// maxNVTXRanges keeps the innermost ranges of a framework's deep stack.
	maxNVTXRanges = 6
)

var kernelList = page.List{Name: "kernels", DefaultLimit: 10}

// Extent says how much of its two lists an Analysis gives. A zero field means the tool's default.
type Extent struct {
	// Offset and Limit page through the report's kernels. Limit defaults to 10.
	Offset int
	Limit  int
	// Findings is the most findings to give. It defaults to 5.
	Findings int
}

// Analyze diagnoses one launch, and lists the report's kernels.
func Analyze(ctx context.Context, selection Selection, extent Extent) (Analysis, error) {
	wanted := page.Range{Offset: extent.Offset, Limit: extent.Limit}
	whole, _, err := analyzeReport(ctx, selection, wanted)
	if err != nil {
		return Analysis{}, err
	}
	return whole.cut(wanted, extent.Findings), nil
}

// analyzeReport builds the whole answer.
// A kernel's class costs a launch's counters, so only the rows in classified get one.
func analyzeReport(ctx context.Context, selection Selection, classified page.Range) (Analysis, *launchProfile, error) {
	file, chosen, err := selection.open(ctx)
	if err != nil {
		return Analysis{}, nil, err
	}
	defer file.Close()

	kernels := file.Kernels()
	results, verdicts, err := loadAndClassify(ctx, file, chosen, page.Select(kernelList, classified, kernels))
	if err != nil {
		return Analysis{}, nil, err
	}
	profile, err := newLaunchProfile(ctx, file.Report, chosen, results)
	if err != nil {
		return Analysis{}, nil, err
	}

	answer := profile.runRules().analysis(timeShare(kernels, chosen.position))
	answer.Kernels = kernelTotals(file.Report, kernels, verdicts)
	answer.Total = len(kernels)
	for _, kernel := range kernels {
		answer.LaunchCount += kernel.LaunchCount
	}
	return answer, profile, ctx.Err()
}

// loadAndClassify reads the file once for two things: the chosen launch's results,
// and the verdict on each kernel's longest launch, by position.
func loadAndClassify(
	ctx context.Context, file *ncufile.File, chosen selectedLaunch, kernels []ncudata.Kernel,
) (*ncudata.Results, map[int]verdict, error) {
	var positions []int
	for _, kernel := range kernels {
		positions = append(positions, kernel.Longest)
	}
	toLoad := slices.Concat(positions, []int{chosen.position})

	var chosenResults *ncudata.Results
	verdicts := map[int]verdict{}
	err := file.Load(ctx, toLoad, ncudata.WithInstances, func(position int, results *ncudata.Results) {
		if position == chosen.position {
			chosenResults = results
		}
		if slices.Contains(positions, position) {
			verdicts[position] = classifyLaunch(&file.Launches[position], results)
		}
	})
	return chosenResults, verdicts, err
}

// cut fits a whole answer into one reply. Findings come first, then NVIDIA's advice, and the kernels get what is left.
func (a Analysis) cut(wanted page.Range, maxFindings int) Analysis {
	reply := a
	reply.Kernels = nil
	reply.NvidiaRules = nil

	var warnings []string
	reply.Findings, warnings = rules.Top(a.Findings, maxFindings, rules.IDOf)
	reply.Warnings = slices.Concat(reply.Warnings, warnings)

	adviceBudget := answerBudget - minKernelListBudget - page.Size(reply)
	reply.NvidiaRules, warnings = fitNvidiaAdvice(a.NvidiaRules, adviceBudget)
	reply.Warnings = append(reply.Warnings, warnings...)

	kernelBudget := min(max(answerBudget-page.Size(reply), minKernelListBudget), maxKernelListBudget)
	reply.Kernels, warnings = page.Cut(kernelList.Within(kernelBudget), wanted, a.Kernels, page.AsIs)
	reply.Warnings = append(reply.Warnings, warnings...)
	return reply
}

// analysis is the part of the answer that is about the one launch.
func (l checkedLaunch) analysis(timeShare string) Analysis {
	answer := Analysis{
		Summary:    l.sentence(l.labelWith(timeShare)),
		Device:     l.device(),
		NcuVersion: phrase.Shorten(l.report.ToolVersion, maxShortText),
		Kernel:     l.describeLaunch(),
		Findings:   l.findings(),
		NotChecked: l.outcome.NotChecked,
		Dimensions: l.dimensions(),
		Notes:      l.analysisNotes(),
	}
	if conclusion, healthy := l.conclusion(); conclusion != "" {
		answer.Summary += " " + conclusion
		answer.Healthy = healthy
	}
	advice, warnings := nvidiaAdvice(l.results.Rules)
	answer.NvidiaRules = advice
	answer.Warnings = append(answer.Warnings, warnings...)
	return answer
}

func (d diagnosis) describeLaunch() Launch {
	launch := Launch{
		ID:         d.launch.ID,
		Name:       d.launch.ShownName(),
		Kind:       string(d.launch.Kind),
		DurationUS: microseconds(d.launch.DurationNS),
		SMPct:      rounded(d.sm),
		MemoryPct:  rounded(d.memory),
		DRAMPct:    rounded(d.dram),
		Class:      d.class,
		Limiter:    d.limiter(),
		Confidence: d.confidence,
		Evidence:   d.evidence(),
	}
	// The shapes are copied, because the launch belongs to a model that other calls share.
	if d.launch.Grid[0] > 0 {
		launch.Grid = slices.Clone(d.launch.Grid[:])
	}
	if d.launch.Block[0] > 0 {
		launch.Block = slices.Clone(d.launch.Block[:])
	}
	ranges := d.results.NVTX
	for _, name := range ranges[max(len(ranges)-maxNVTXRanges, 0):] {
		launch.NVTX = append(launch.NVTX, phrase.Shorten(name, maxShortText))
	}
	return launch
}

// kernelTotals makes a row for each kernel. A row has a class if verdicts has the kernel's longest launch.
func kernelTotals(report *ncudata.Report, kernels []ncudata.Kernel, verdicts map[int]verdict) []KernelTotal {
	totalNS := ncudata.TotalNS(kernels)
	rows := make([]KernelTotal, len(kernels))
	for i, kernel := range kernels {
		launch := &report.Launches[kernel.Longest]
		rows[i] = KernelTotal{
			ID:          launch.ID,
			Name:        launch.ShownName(),
			LaunchCount: kernel.LaunchCount,
			TotalUS:     microseconds(kernel.TotalNS),
			SharePct:    rounded(kernel.SharePct(totalNS)),
		}
		if v, classified := verdicts[kernel.Longest]; classified {
			rows[i].Class = v.class
			rows[i].Limiter = v.limiter()
		}
	}
	return rows
}

// timeShare says how much the analysed kernel matters among the others, or is "" if it is the only one.
func timeShare(kernels []ncudata.Kernel, position int) string {
	kernel := kernelAt(kernels, position)
	share := kernel.SharePct(ncudata.TotalNS(kernels))
	switch {
	case len(kernels) == 1 || !share.Known:
		return ""
	case kernel.LaunchCount == 1:
		return percent(share) + " of report time"
	}
	return fmt.Sprintf("its %d launches take %s of report time", kernel.LaunchCount, percent(share))
}

// kernelAt returns the kernel that has the launch at that position. One of them must.
func kernelAt(kernels []ncudata.Kernel, position int) ncudata.Kernel {
	hasLaunch := func(kernel ncudata.Kernel) bool { return slices.Contains(kernel.Positions, position) }
	return kernels[slices.IndexFunc(kernels, hasLaunch)]
}
