package ncu

import (
	"context"
	"fmt"
	"math"
	"slices"

	"gpudiag/analysis/internal/ncudata"
	"gpudiag/analysis/internal/ncufile"
	"gpudiag/analysis/internal/page"
	"gpudiag/analysis/internal/phrase"
)

const (
	// kernelListBudget leaves most of an answer to the launch that is analysed.
	kernelListBudget = 4500
	// maxNVTXRanges keeps the innermost ranges of a framework's deep stack.
	maxNVTXRanges = 6
	maxShortText  = 80
)

// Analyze judges one launch, and lists up to limit of the report's kernels from offset on.
func Analyze(ctx context.Context, selection Selection, offset, limit int) (Analysis, error) {
	file, err := ncufile.Open(ctx, selection.Report)
	if err != nil {
		return Analysis{}, err
	}
	defer file.Close()
	chosen, err := choose(file.Report, selection)
	if err != nil {
		return Analysis{}, err
	}

	kernels := file.Kernels()
	request := page.Request{List: "kernels", Offset: offset, Limit: limit, Budget: kernelListBudget}
	from, to := request.Range(len(kernels))
	rows := kernelTotals(file.Report, kernels)[from:to]
	positions := make([]int, len(rows))
	for i := range rows {
		positions[i] = kernels[from+i].Longest
	}
	var d diagnosis
	err = file.Load(ctx, append(positions, chosen.position), ncudata.Totals, func(position int, results *ncudata.Results) {
		if position == chosen.position {
			d = diagnose(file.Report, chosen, results)
		}
		if i := slices.Index(positions, position); i >= 0 {
			v := judgeLaunch(&file.Launches[position], results)
			rows[i].Class, rows[i].Limiter = v.class, v.limiter()
		}
	})
	if err != nil {
		return Analysis{}, err
	}

	rows, pageWarnings := page.Fit(request, rows, len(kernels))
	rules, ruleWarnings := storedRules(d.results.Rules)
	answer := Analysis{
		Summary: d.summary() + shareSentence(kernels, chosen.position), Device: deviceOf(d.results.Metrics),
		NcuVersion: phrase.Shorten(file.ToolVersion, maxShortText), Kernel: d.describe(),
		Total: len(kernels), Kernels: rows, NvidiaRules: rules, Notes: d.notes(),
	}
	for _, kernel := range kernels {
		answer.LaunchCount += kernel.LaunchCount
	}
	answer.Warnings = slices.Concat(answer.Warnings, pageWarnings, ruleWarnings)
	return answer, nil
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

func deviceOf(metrics ncudata.Metrics) Device {
	device := Device{Name: phrase.Shorten(metrics.Text(ncudata.DeviceName), maxShortText), SMCount: int(metrics.Number(ncudata.SMCount).Value)}
	if major, minor := metrics.Number(ncudata.CapabilityMajor), metrics.Number(ncudata.CapabilityMinor); major.Known && minor.Known {
		device.ComputeCapability = fmt.Sprintf("%.0f.%.0f", major.Value, minor.Value)
	}
	return device
}

func rounded(number ncudata.Number) *float64 {
	if !number.Known {
		return nil
	}
	return new(phrase.Round(number.Value))
}

// microseconds keeps every nanosecond, which is ncu's resolution.
func microseconds(ns ncudata.Number) *float64 {
	if !ns.Known {
		return nil
	}
	return new(math.Round(ns.Value) / 1000)
}
