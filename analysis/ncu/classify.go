package ncu

import (
	"context"
	"fmt"
	"slices"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/kernel/ncudata"
)

// Classify says what limits one launch of a report.
func Classify(ctx context.Context, selection Selection) (analysis.Classification, error) {
	report, chosen, results, err := loadOne(ctx, selection, ncudata.Totals)
	if err != nil {
		return analysis.Classification{}, err
	}
	d := diagnose(report, chosen, results)
	answer := d.classification(d.summary(), d.notes())
	answer.ID, answer.Kernel = &chosen.launch.ID, chosen.launch.ShownName()
	if count := len(report.Kernels()); count > 1 && selection.ID == nil {
		answer.NextSteps = append(answer.NextSteps, fmt.Sprintf("The file holds %d kernels; analyze_ncu lists them by time, each with its class.", count))
	}
	return answer, nil
}

// ClassifyNumbers does the same from speed-of-light percentages that someone read off a report. Any may be nil.
func ClassifyNumbers(smPct, memoryPct, dramPct *float64) analysis.Classification {
	v := verdict{figures: figures{sm: given(smPct), memory: given(memoryPct), dram: given(dramPct)}}
	var notes analysis.Notes
	if v.memory.Known && v.dram.Known && !explains(v.memory.Value, v.dram.Value) {
		notes.Warnings = append(notes.Warnings, fmt.Sprintf("memory_pct (%s) cannot be below dram_pct, which is one of its parts, so dram_pct was used for both. Check that it is \"Memory Throughput\" in percent and not \"Mem Busy\".",
			phrase.Percent(v.memory.Value)))
		v.memory = v.dram
	}
	memory := load{pct: v.memory.Value}
	if v.dram.Known && explains(v.dram.Value, v.memory.Value) {
		memory.unit = dram
	}
	v = v.decide(load{pct: v.sm.Value}, memory)

	if experiment := v.experiment(); experiment != "" {
		notes.NextSteps = append(notes.NextSteps, experiment)
	}
	switch {
	case v.class == analysis.Balanced && v.sm.Value == v.memory.Value && memory.unit == nil:
		v.confidence = analysis.Low
		notes.Warnings = append(notes.Warnings, "When ncu gives the two figures exactly the same value, both usually measure the load/store pipe, and the class is memory with limiter lsu.")
		notes.NextSteps = nil
	case v.class == analysis.Memory && v.dram.Known && memory.unit == nil:
		notes.Warnings = append(notes.Warnings, "The limit is on the chip (L1, shared memory or L2) and not DRAM; these numbers cannot say which.")
	}
	if v.limit.unit == nil {
		notes.NextSteps = append(notes.NextSteps, "Pass a report as path, which has the grid and names the limiting unit. To capture one: "+captureCommand(nil, ncudata.ClassSections))
	}
	notes.Warnings = slices.Concat(notes.Warnings, v.warnings())
	return v.classification(v.sentence("The kernel"), notes)
}

func (v verdict) classification(summary string, notes analysis.Notes) analysis.Classification {
	return analysis.Classification{Summary: summary, Class: v.class, Limiter: v.limiter(), Confidence: v.confidence, Evidence: v.evidence(), Notes: notes}
}

func given(value *float64) ncudata.Number {
	if value == nil {
		return ncudata.Number{}
	}
	return ncudata.Measured(*value)
}
