package ncu

import (
	"fmt"
	"strings"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/kernel/ncudata"
)

// sentence gives the verdict with its key numbers. subject names what was judged.
func (v verdict) sentence(subject string) string {
	sm := phrase.Percent(v.sm.Value)
	memory := phrase.Percent(v.memory.Value)
	ofWhich := ""
	if v.dram.Known && v.limit.unit != dram {
		ofWhich = " (DRAM " + phrase.Percent(v.dram.Value) + ")"
	}
	both := "SM is at " + sm + " of peak and memory at " + memory + ofWhich
	limitedBy := ""
	busiestIs := ""
	if v.limit.unit != nil {
		limitedBy = ", limited by " + v.limit.unit.title
		busiestIs = ", most of all " + v.limit.unit.title
	}
	switch v.class {
	case analysis.Compute:
		return subject + " is compute-bound" + limitedBy + ": " + both + "."
	case analysis.Memory:
		return subject + " is memory-bound" + limitedBy + ": memory is at " + memory + " of peak" + ofWhich + " and SM at " + sm + v.dataPipeNote() + "."
	case analysis.Balanced:
		return subject + " keeps both sides busy" + busiestIs + ": " + both + v.dataPipeNote() + "."
	case analysis.Underfilled:
		return subject + " does not fill the GPU (" + v.gridPhrase() + "): " + both + "."
	case analysis.Latency:
		if !v.gridIsKnown() {
			return subject + " is latency-bound, unless its grid is too small to fill the GPU: " + both + "."
		}
		return subject + " is latency-bound: " + both + ", although the grid is large enough (" + v.gridPhrase() + ")."
	default:
		return subject + " cannot be classified, because " + v.missingPhrase() + "."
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

func (f figures) gridPhrase() string {
	var parts []string
	if f.blocks.Known {
		blocks := phrase.Number(f.blocks.Value) + " blocks"
		if f.blocks.Value == 1 {
			blocks = "1 block"
		}
		if f.sms.Known {
			blocks += " on " + phrase.Number(f.sms.Value) + " SMs"
		}
		parts = append(parts, blocks)
	}
	switch {
	case f.waves.Known && f.waves.Value < 0.1:
		parts = append(parts, "under 0.1 waves") // an export may have rounded them to one decimal
	case f.waves.Known:
		parts = append(parts, fmt.Sprintf("%.2f waves", f.waves.Value))
	}
	return strings.Join(parts, ", ")
}

func (f figures) missingPhrase() string {
	switch {
	case f.sm.Known:
		return "its memory speed-of-light figure is missing (SM is at " + phrase.Percent(f.sm.Value) + ")"
	case f.memory.Known:
		return "its SM speed-of-light figure is missing (memory is at " + phrase.Percent(f.memory.Value) + ")"
	}
	return "its SM and memory speed-of-light figures are missing"
}

func (v verdict) evidence() evidence {
	e := evidence{}.add("sm_pct", v.sm, "%").add("memory_pct", v.memory, "%").add("dram_pct", v.dram, "%")
	if v.limit.metric != "" {
		e = e.add(v.limit.metric, ncudata.Measured(v.limit.metricPct), "%")
	}
	if v.arithmetic != nil {
		e = e.add("arithmetic_pct", ncudata.Measured(v.arithmetic.pct), "%")
	}
	return append(e, v.gridEvidence()...)
}

func (f figures) gridEvidence() evidence {
	return evidence{}.add("waves", f.waves, "wave").add("blocks", f.blocks, "block").add("sm_count", f.sms, "SM")
}

// warnings lists what limits the verdict, whatever the input was.
func (v verdict) warnings() (warnings []string) {
	if max(v.sm.Value, v.memory.Value) > implausiblePct {
		warnings = append(warnings, "A figure is well above 100% of peak. The kernel did different work in different replay passes, or another process used the GPU.")
	}
	switch v.class {
	case analysis.Unknown:
		if v.dram.Known && !v.memory.Known {
			warnings = append(warnings, "DRAM throughput cannot stand in for the memory figure: a kernel can saturate L1 or L2 while DRAM idles.")
		}
	case analysis.Latency:
		if !v.gridIsKnown() {
			warnings = append(warnings, "Whether the grid fills the GPU is not known. If there is less than one wave per SM, the class is underfilled.")
		}
	case analysis.Compute, analysis.Memory, analysis.Balanced:
		if next := v.limit.runnerUp; next != nil {
			warnings = append(warnings, fmt.Sprintf("Close behind is %s, at %s, so relieving only the limiter gains little.", next.unit.title, phrase.Percent(next.pct)))
		}
		if v.limit.pct < saturatedPct && v.gridIsSmall() {
			warnings = append(warnings, "The grid does not fill the GPU ("+v.gridPhrase()+"), so more blocks may help as well.")
		} else if v.limit.pct < saturatedPct {
			warnings = append(warnings, fmt.Sprintf("No unit reaches %d%% of its peak, so stalls cost time as well.", saturatedPct))
		}
	default:
	}
	return warnings
}

// experiment is the first change to try, or "" if the verdict does not point to one.
func (v verdict) experiment() string {
	switch {
	case v.class == analysis.Underfilled:
		return "Give the GPU more blocks: split the work more finely (smaller tiles, split-K), batch several calls, or fuse this kernel with a neighbour."
	case v.class == analysis.Balanced:
		return "Relieving one side would only expose the other. Look for work that can go altogether, such as by fusing kernels or using narrower types."
	case v.limit.unit != nil:
		return v.limit.unit.advice
	}
	return ""
}

// limitName names what limits the launch in a sentence, or is "" if that is not known.
func (v verdict) limitName() string {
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
