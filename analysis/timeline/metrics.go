package timeline

import (
	"cmp"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/trace/tracedata"
)

const (
	// minSamples is 2 ms of kernels at nsys's default rate.
	minSamples = 20
	// nearPeakPct is where NVIDIA's own guidance calls a unit well used.
	nearPeakPct = 60
	// foreignLoadPct is far above what an idle GPU reads, even one that drives a display.
	foreignLoadPct = 20
	// sidesApartPct is the lead that one well-used side needs over the other.
	sidesApartPct = 10
)

// sampledMetrics averages only samples taken while kernels ran: idle time would make any GPU look unloaded.
func sampledMetrics(g *gpu, w window) (metrics *GPUMetrics, isShared bool) {
	metrics = &GPUMetrics{}
	var means [tracedata.MetricCount]*float64
	activity := g.activity()
	for metric, samples := range g.Samples {
		// Samples are of a whole GPU. If they are high before and after all of this program's work, they show someone else's.
		if outside, count := meanOf(samples, func(at int64) bool { return at < activity.Start || at > activity.End }); count >= minSamples && outside >= foreignLoadPct {
			return nil, true
		}
		if mean, count := meanOf(samples, func(at int64) bool { return g.computing.Holds(at) && w.Holds(at) }); count >= minSamples {
			means[metric] = new(phrase.Round(mean))
			metrics.SampleCount = max(metrics.SampleCount, count)
		}
	}
	if metrics.SampleCount == 0 {
		return nil, false
	}
	metrics.SMIssuePct = means[tracedata.SMIssue]
	metrics.TensorActivePct = means[tracedata.TensorActive]
	if reads, writes := means[tracedata.DRAMRead], means[tracedata.DRAMWrite]; reads != nil && writes != nil {
		metrics.DRAMPct = new(phrase.Round(min(*reads+*writes, 100)))
	}
	return metrics, false
}

func meanOf(samples []tracedata.Sample, counts func(at int64) bool) (mean float64, count int) {
	for _, sample := range samples {
		if counts(sample.At) {
			mean = mean + float64(sample.Pct)
			count = count + 1
		}
	}
	return mean / float64(max(count, 1)), count
}

// byMetrics refines the class kernel. Low readings prove nothing, since nsys samples neither the caches nor the other pipes.
func (r *reading) byMetrics(v verdict) verdict {
	if r.metrics == nil {
		return v
	}
	reading := func(pct *float64) float64 { return *cmp.Or(pct, new(0.0)) }
	dram := reading(r.metrics.DRAMPct)
	tensor := reading(r.metrics.TensorActivePct)
	switch sm := max(reading(r.metrics.SMIssuePct), tensor); {
	case max(dram, sm) < nearPeakPct:
		return v
	case sm < nearPeakPct || dram >= sm+sidesApartPct:
		v.class = analysis.Memory
		v.limiter = "dram"
	case dram < nearPeakPct || sm >= dram+sidesApartPct:
		v.class = analysis.Compute
		if sm == tensor {
			v.limiter = "tensor"
		}
	default:
		v.class = analysis.Balanced
	}
	v.confidence = analysis.Medium // a mean over all kernels
	return v
}

// metricLabels spell the evidence's names for a sentence.
var metricLabels = map[string]string{"dram_bandwidth": "DRAM bandwidth", "sm_issue": "SM issue", "tensor_active": "tensor cores active"}

func (m *GPUMetrics) evidence() (evidence []analysis.Evidence) {
	for i, pct := range []*float64{m.DRAMPct, m.SMIssuePct, m.TensorActivePct} {
		if pct != nil {
			evidence = append(evidence, phrase.Fact([]string{"dram_bandwidth", "sm_issue", "tensor_active"}[i], *pct, "%"))
		}
	}
	return evidence
}
