package ncu

import (
	"fmt"
	"strings"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/kernel/ncudata"
)

// finestPrintedWaves is the one decimal to which an export may have rounded the waves.
const finestPrintedWaves = 0.1

// sentence gives the verdict with its key numbers. subject names what was judged.
func (v verdict) sentence(subject string) string {
	sm := percent(v.sm)
	memory := percent(v.memory)
	ofWhich := ""
	if v.dram.Known && v.limit.unit != dram {
		ofWhich = " (DRAM " + percent(v.dram) + ")"
	}
	both := fmt.Sprintf("SM is at %s of peak and memory at %s%s", sm, memory, ofWhich)
	limitedBy := ""
	busiestIs := ""
	if v.limit.unit != nil {
		limitedBy = ", limited by " + v.limit.unit.title
		busiestIs = ", most of all " + v.limit.unit.title
	}
	switch v.class {
	case analysis.Compute:
		return fmt.Sprintf("%s is compute-bound%s: %s.", subject, limitedBy, both)
	case analysis.Memory:
		return fmt.Sprintf("%s is memory-bound%s: memory is at %s of peak%s and SM at %s%s.",
			subject, limitedBy, memory, ofWhich, sm, v.dataPipeNote())
	case analysis.Balanced:
		return fmt.Sprintf("%s keeps both sides busy%s: %s%s.", subject, busiestIs, both, v.dataPipeNote())
	case analysis.Underfilled:
		return fmt.Sprintf("%s does not fill the GPU (%s): %s.", subject, v.gridPhrase(), both)
	case analysis.Latency:
		if !v.gridIsKnown() {
			return fmt.Sprintf("%s is latency-bound, unless its grid is too small to fill the GPU: %s.", subject, both)
		}
		return fmt.Sprintf("%s is latency-bound: %s, although the grid is large enough (%s).",
			subject, both, v.gridPhrase())
	default:
		return fmt.Sprintf("%s cannot be classified, because %s.", subject, v.missingPhrase())
	}
}

func (v verdict) dataPipeNote() string {
	if v.dataPipe == nil {
		return ""
	}
	note := "; that SM figure measures " + v.dataPipe.title + ", not arithmetic"
	if v.arithmetic != nil {
		note += ", which is at " + phrase.Percent(v.arithmetic.pct)
	}
	return note
}

func (m keyMetrics) missingPhrase() string {
	switch {
	case m.sm.Known:
		return fmt.Sprintf("its memory speed-of-light figure is missing (SM is at %s)", percent(m.sm))
	case m.memory.Known:
		return fmt.Sprintf("its SM speed-of-light figure is missing (memory is at %s)", percent(m.memory))
	}
	return "its SM and memory speed-of-light figures are missing"
}

func (m keyMetrics) gridPhrase() string {
	var parts []string
	if m.blocks.Known {
		blocks := phrase.Number(m.blocks.Value) + " blocks"
		if m.blocks.Value == 1 {
			blocks = "1 block"
		}
		if m.sms.Known {
			blocks += fmt.Sprintf(" on %s SMs", phrase.Number(m.sms.Value))
		}
		parts = append(parts, blocks)
	}
	switch {
	case m.waves.Below(finestPrintedWaves):
		parts = append(parts, fmt.Sprintf("under %.1f waves", finestPrintedWaves))
	case m.waves.Known:
		parts = append(parts, fmt.Sprintf("%.2f waves", m.waves.Value))
	}
	return strings.Join(parts, ", ")
}

func (v verdict) evidence() evidence {
	facts := evidence{}.
		add("sm_pct", v.sm, "%").
		add("memory_pct", v.memory, "%").
		add("dram_pct", v.dram, "%")
	if v.limit.metric != "" {
		facts = facts.add(v.limit.metric, ncudata.Measured(v.limit.metricPct), "%")
	}
	if v.arithmetic != nil {
		facts = facts.add("arithmetic_pct", ncudata.Measured(v.arithmetic.pct), "%")
	}
	return append(facts, v.gridEvidence()...)
}

func (m keyMetrics) gridEvidence() evidence {
	return evidence{}.
		add("waves", m.waves, "wave").
		add("blocks", m.blocks, "block").
		add("sm_count", m.sms, "SM")
}

// warnings lists what limits the verdict, whatever the input was.
func (v verdict) warnings() (warnings []string) {
	if max(v.sm.Value, v.memory.Value) > implausiblePct {
		warnings = append(warnings, "A figure is well above 100% of peak. "+
			"The kernel did different work in different replay passes, or another process used the GPU.")
	}
	switch v.class {
	case analysis.Unknown:
		if v.dram.Known && !v.memory.Known {
			warnings = append(warnings, "DRAM throughput cannot stand in for the memory figure: "+
				"a kernel can saturate L1 or L2 while DRAM idles.")
		}
	case analysis.Latency:
		if !v.gridIsKnown() {
			warnings = append(warnings, "Whether the grid fills the GPU is not known. "+
				"If there is less than one wave per SM, the class is underfilled.")
		}
	case analysis.Compute, analysis.Memory, analysis.Balanced:
		warnings = append(warnings, v.limiterWarnings()...)
	default:
	}
	return warnings
}

// limiterWarnings say what else costs time, beside the limiter.
func (v verdict) limiterWarnings() (warnings []string) {
	if next := v.limit.runnerUp; next != nil {
		warnings = append(warnings, fmt.Sprintf("Close behind is %s, at %s, "+
			"so relieving only the limiter gains little.",
			next.unit.title, phrase.Percent(next.pct)))
	}
	switch {
	case v.limit.pct >= saturatedPct:
	case v.gridIsSmall():
		warnings = append(warnings,
			fmt.Sprintf("The grid does not fill the GPU (%s), so more blocks may help as well.", v.gridPhrase()))
	default:
		warnings = append(warnings,
			fmt.Sprintf("No unit reaches %d%% of its peak, so stalls cost time as well.", saturatedPct))
	}
	return warnings
}

// limiterAdvice is the first change to try, or "" if the verdict does not point to one.
func (v verdict) limiterAdvice() string {
	switch {
	case v.class == analysis.Underfilled:
		return "Give the GPU more blocks: split the work more finely (smaller tiles, split-K), batch several calls, " +
			"or fuse this kernel with a neighbour."
	case v.class == analysis.Balanced:
		return "Relieving one side would only expose the other. " +
			"Look for work that can go altogether, such as by fusing kernels or using narrower types."
	case v.limit.unit != nil:
		return v.limit.unit.advice
	}
	return ""
}

// bottleneckName names what limits the launch in a sentence, or is "" if that is not known.
func (v verdict) bottleneckName() string {
	switch {
	case v.limit.unit != nil:
		return v.limit.unit.title
	case v.class == analysis.Underfilled:
		return "the size of the grid"
	case v.class == analysis.Latency:
		return "latency"
	}
	return ""
}
