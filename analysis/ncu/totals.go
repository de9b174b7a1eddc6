package ncu

import (
	"fmt"
	"slices"

	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/kernel/ncudata"
)

// kernelTotals makes a row for each kernel, without a class.
func kernelTotals(report *ncudata.Report, kernels []ncudata.Kernel) []KernelTotal {
	rows := make([]KernelTotal, len(kernels))
	all := ncudata.TotalNS(kernels)
	for i, kernel := range kernels {
		launch := &report.Launches[kernel.Longest]
		rows[i] = KernelTotal{ID: launch.ID, Name: launch.ShownName(), LaunchCount: kernel.LaunchCount, TotalUS: microseconds(kernel.TotalNS), SharePct: rounded(kernel.SharePct(all))}
	}
	return rows
}

// shareSentence says how much the analysed kernel matters among the others.
func shareSentence(kernels []ncudata.Kernel, position int) string {
	kernel := kernels[slices.IndexFunc(kernels, func(k ncudata.Kernel) bool { return slices.Contains(k.Positions, position) })]
	share := kernel.SharePct(ncudata.TotalNS(kernels))
	if len(kernels) == 1 || !share.Known {
		return ""
	}
	return fmt.Sprintf(" This kernel (%s) has %s of the time measured for the report's %d kernels.",
		phrase.Count(kernel.LaunchCount, "launch", "launches"), phrase.Percent(share.Value), len(kernels))
}
