package ncu

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"gpudiag/analysis/internal/answer/page"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/kernel/ncudata"
)

const (
	// answerBudget leaves room in an answer's 12,000 characters for what profile_ncu adds.
	answerBudget = 10_500
	// The list of kernels gets what the launch that is analysed leaves of that, within these bounds.
	minKernelListBudget, maxKernelListBudget = 1200, 4500
	// maxNVTXRanges keeps the innermost ranges of a framework's deep stack.
	maxNVTXRanges = 6
	maxShortText  = 80
	// defaultFindings is as many as can be tried in one sitting.
	defaultFindings = 5
)

// Extent says how much of its two lists an Analysis gives.
type Extent struct {
	// Offset and Limit page through the report's kernels.
	Offset, Limit int
	// Findings is the most findings to give; 0 means five.
	Findings int
}

// Analyze diagnoses one launch, and lists the report's kernels.
func Analyze(ctx context.Context, selection Selection, extent Extent) (Analysis, error) {
	file, chosen, err := selection.open(ctx)
	if err != nil {
		return Analysis{}, err
	}
	defer file.Close()

	kernels := file.Kernels()
	request := page.Request{List: "kernels", Offset: extent.Offset, Limit: extent.Limit}
	from, to := request.Range(len(kernels))
	rows := kernelTotals(file.Report, kernels)[from:to]
	positions := make([]int, len(rows))
	for i := range rows {
		positions[i] = kernels[from+i].Longest
	}
	var measured *ncudata.Results
	err = file.Load(ctx, append(positions, chosen.position), ncudata.WithInstances, func(position int, results *ncudata.Results) {
		if position == chosen.position {
			measured = results
		}
		if i := slices.Index(positions, position); i >= 0 {
			v := judgeLaunch(&file.Launches[position], results)
			rows[i].Class, rows[i].Limiter = v.class, v.limiter()
		}
	})
	if err != nil {
		return Analysis{}, err
	}
	k, err := inspect(ctx, file.Report, chosen, measured)
	if err != nil {
		return Analysis{}, err
	}

	answer := k.analysis(extent.Findings)
	answer.Summary += shareSentence(kernels, chosen.position)
	answer.Total = len(kernels)
	for _, kernel := range kernels {
		answer.LaunchCount += kernel.LaunchCount
	}
	answer.addStoredRules(measured.Rules)
	request.Budget = min(max(answerBudget-answer.size(), minKernelListBudget), maxKernelListBudget)
	rows, pageWarnings := page.Fit(request, rows, len(kernels))
	answer.Kernels = rows
	answer.Warnings = append(answer.Warnings, pageWarnings...)
	return answer, nil
}

// analysis is the part of the answer that is about the one launch.
func (k *inspection) analysis(mostFindings int) Analysis {
	r := k.review()
	answer := Analysis{
		Summary: k.summary(), Device: k.device(), NcuVersion: phrase.Shorten(k.report.ToolVersion, maxShortText), Kernel: k.describe(),
		NotChecked: slices.Concat(r.unchecked, r.skipped), Dimensions: k.dimensions(), Notes: k.analysisNotes(r),
	}
	if conclusion, healthy := k.conclusion(r); conclusion != "" {
		answer.Summary = answer.Summary + " " + conclusion
		answer.Healthy = healthy
	}
	if mostFindings <= 0 {
		mostFindings = defaultFindings
	}
	var left []string
	for i, found := range r.leads {
		if i < mostFindings {
			answer.Findings = append(answer.Findings, k.finding(found))
		} else {
			left = append(left, found.id)
		}
	}
	if len(left) > 0 {
		answer.Warnings = append(answer.Warnings, fmt.Sprintf("findings lists %d of %d; max_findings shows the lesser ones: %s.", mostFindings, len(r.leads), phrase.List(left, len(left))))
	}
	return answer
}

// addStoredRules gives NVIDIA's advice only the room that our own findings and a few kernels leave.
func (a *Analysis) addStoredRules(rules []ncudata.Rule) {
	room := (answerBudget - minKernelListBudget - a.size()) / storedRuleSize
	listed, warnings := storedRules(rules, min(max(room, 1), maxStoredRules))
	a.NvidiaRules = listed
	a.Warnings = append(a.Warnings, warnings...)
}

func (a *Analysis) size() int {
	encoded, _ := json.Marshal(a) // an answer that cannot be sized is left to the adapter
	return len(encoded)
}

func (d diagnosis) describe() Launch {
	launch := Launch{
		ID: d.launch.ID, Name: d.launch.ShownName(), Kind: string(d.launch.Kind), DurationUS: microseconds(d.launch.DurationNS),
		SMPct: rounded(d.sm), MemoryPct: rounded(d.memory), DRAMPct: rounded(d.dram),
		Class: d.class, Limiter: d.limiter(), Confidence: d.confidence, Evidence: d.evidence(),
	}
	if d.launch.Grid[0] > 0 {
		launch.Grid = d.launch.Grid[:]
	}
	if d.launch.Block[0] > 0 {
		launch.Block = d.launch.Block[:]
	}
	for _, name := range d.results.NVTX[max(len(d.results.NVTX)-maxNVTXRanges, 0):] {
		launch.NVTX = append(launch.NVTX, phrase.Shorten(name, maxShortText))
	}
	return launch
}
