// Package ncuseries turns PM sampling into series that cover one launch, and names their shape.
package ncuseries

import (
	"slices"
	"strings"

	"gpudiag/analysis/internal/kernel/ncudata"
)

// mergedStep, in intervals, is the step between two samples from which the sampler must have merged some.
// It is halfway between one interval and two.
const mergedStep = 1.5

// Series is one counter over the time of the launch.
type Series struct {
	// Name is the stored metric's.
	Name       string
	Values     []float64
	IntervalNS float64
}

// IsPercent reports whether the values are percentages, which share one scale.
func (s Series) IsPercent() bool { return ncudata.UnitOf(s.Name) == "%" }

// Recording is the PM sampling of one launch. The sampler runs before and after the launch, in several replay passes.
type Recording struct {
	metrics    ncudata.Metrics
	durationNS ncudata.Number
	names      []string
	passOf     map[string]int
	windows    map[int]window
	// SharedGPU is set once a series shows a context switch to another process. Those samples are left out.
	SharedGPU bool
}

// New indexes the series among metrics, which were loaded with their instances.
func New(metrics ncudata.Metrics, durationNS ncudata.Number) *Recording {
	r := &Recording{metrics: metrics, durationNS: durationNS, passOf: map[string]int{}, windows: map[int]window{}}
	for key, members := range metrics.Instances(ncudata.Quantity{"profiler__pmsampler_pass_groups"}) {
		for name := range strings.SplitSeq(members.Text, ",") {
			r.passOf[name] = int(key.Number.Value)
		}
	}
	for _, metric := range metrics {
		_, inPass := r.passOf[metric.Name]
		if metric.Instances == nil || (!inPass && !isSeries(metric.Name)) {
			continue
		}
		r.names = append(r.names, metric.Name)
		if !inPass {
			r.passOf[metric.Name] = -len(r.names) // a pass of its own
		}
	}
	return r
}

// isSeries tells a sampled metric by its name, which has a prefix or a dotted group before the counter.
func isSeries(name string) bool {
	return strings.HasPrefix(name, "pmsampling:") || (strings.Contains(name, "Triage") && !strings.Contains(name, ":"))
}

// Count is how many series are stored.
func (r *Recording) Count() int { return len(r.names) }

// Present returns one series for each kind that is stored. A kind is the prefixes of its counters, best first.
func (r *Recording) Present(kinds ...[]string) (found []Series) {
	for _, prefixes := range kinds {
		if name := find(r.names, prefixes); name != "" {
			found = append(found, r.series(name))
		}
	}
	return found
}

// Matching returns the series whose names pass the test.
func (r *Recording) Matching(matches func(name string) bool) (found []Series) {
	for _, name := range r.names {
		if matches(name) {
			found = append(found, r.series(name))
		}
	}
	return found
}

// find returns the first name whose counter has the earliest of the prefixes, or "".
func find(names, prefixes []string) string {
	for _, prefix := range prefixes {
		for _, name := range names {
			if strings.HasPrefix(ncudata.CounterOf(name), prefix) {
				return name
			}
		}
	}
	return ""
}

// series returns the samples that were taken during the launch. There may be none.
func (r *Recording) series(name string) Series {
	series := Series{Name: name}
	samples := r.samples(name)
	if len(samples) == 0 {
		return series
	}
	series.IntervalNS = intervalOf(samples)
	during := r.windowOf(r.passOf[name])
	counts := isCount(name)
	for i, s := range samples {
		if !during.holds(s.at) {
			continue
		}
		if counts && i > 0 {
			s.value = perInterval(s.value, float64(s.at-samples[i-1].at), series.IntervalNS)
		}
		series.Values = append(series.Values, s.value)
	}
	return series
}

// isCount reports whether the metric adds up over time, which a rate or a ratio does not.
func isCount(name string) bool {
	return !strings.Contains(name, "pct") && !strings.Contains(name, ".per_") && !strings.HasSuffix(name, ".ratio")
}

// perInterval scales down a sample that the sampler merged with those before it, and which holds the counts of all.
func perInterval(count, stepNS, intervalNS float64) float64 {
	if stepNS > mergedStep*intervalNS {
		return count * (intervalNS / stepNS)
	}
	return count
}

type sample struct {
	at    uint64 // in nanoseconds
	value float64
}

// samples leaves out those without a value, and those that go back in time.
func (r *Recording) samples(name string) (samples []sample) {
	for key, value := range r.metrics.Instances(ncudata.Quantity{name}) {
		at, ok := key.Whole()
		isLater := len(samples) == 0 || at > samples[len(samples)-1].at
		if ok && isLater && value.Number.AtLeast(0) {
			samples = append(samples, sample{at: at, value: value.Number.Value})
		}
	}
	return samples
}

// intervalOf is the median step, or 0 for a single sample.
func intervalOf(samples []sample) float64 {
	if len(samples) < 2 {
		return 0
	}
	steps := make([]uint64, len(samples)-1)
	for i := range steps {
		steps[i] = samples[i+1].at - samples[i].at
	}
	slices.Sort(steps)
	return float64(steps[len(steps)/2])
}
