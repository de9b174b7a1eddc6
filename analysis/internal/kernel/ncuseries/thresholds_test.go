package ncuseries

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"gpudiag/analysis/internal/kernel/ncudata"
	fixture "gpudiag/internal/ncufixture"
)

// All series here are synthetic.

const (
	smCycles = "pmsampling:sm__cycles_active.avg"
	smPct    = "pmsampling:sm__throughput" + ncudata.OfElapsed
	dramPct  = "pmsampling:dram__throughput" + ncudata.OfElapsed
)

var level = fixture.Level

func metricOf(name string, samples []sample) ncudata.Metric {
	instances := func(yield func(at, value ncudata.Value) bool) {
		for _, s := range samples {
			at := ncudata.Value{Number: ncudata.Measured(float64(s.at))}
			if !yield(at, ncudata.Value{Number: ncudata.Measured(s.value)}) {
				return
			}
		}
	}
	return ncudata.Metric{Name: name, InstanceCount: len(samples), Instances: instances}
}

// sampled is a series with a sample every microsecond.
func sampled(name string, parts ...[]float64) ncudata.Metric {
	var samples []sample
	for i, value := range slices.Concat(parts...) {
		samples = append(samples, sample{at: 1000 * uint64(i+1), value: value})
	}
	return metricOf(name, samples)
}

// shapeOf reads a launch that lasts as long as its series, and whose busiest unit is at busiestPct.
func shapeOf(busiestPct float64, series ...ncudata.Metric) Shape {
	durationNS := ncudata.Measured(1000 * float64(series[0].InstanceCount))
	return New(ncudata.NewMetrics(series), durationNS).Read(ncudata.Measured(busiestPct)).Shape
}

func TestThresholdsOfTailsAndRamps(t *testing.T) {
	for _, c := range []struct {
		name   string
		values [][]float64
		isLow  bool
	}{
		{"an end at 57% of the peak", [][]float64{level(100, 30), level(57, 20)}, true},
		{"an end at 63% of the peak", [][]float64{level(100, 30), level(63, 20)}, false},
		{"an end of 16% of the launch", [][]float64{level(100, 42), level(10, 8)}, true},
		{"an end of 14% of the launch", [][]float64{level(100, 43), level(10, 7)}, false},
		{"an end of three samples", [][]float64{level(100, 7), level(10, 3)}, true},
		{"an end of two samples", [][]float64{level(100, 8), level(10, 2)}, false},
		// The last fiftieth of 500 samples averages 56 and 65.
		{"a burst that smoothing hides", [][]float64{level(100, 400), level(1, 94), level(92, 6)}, true},
		{"a burst that outlasts smoothing", [][]float64{level(100, 400), level(1, 94), level(108, 6)}, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			values := slices.Concat(c.values...)
			assert.Equal(t, c.isLow, shapeOf(80, sampled(smCycles, values)) == LongTail)
			slices.Reverse(values)
			assert.Equal(t, c.isLow, shapeOf(80, sampled(smCycles, values)) == Ramp)
		})
	}
}

func TestThresholdsOfASawtooth(t *testing.T) {
	// teeth follow 15 samples at the plateau of 100, and end on one more.
	teeth := func(count int, bottom, top []float64) []float64 {
		return slices.Concat(level(100, 15), slices.Repeat(slices.Concat(bottom, top), count), level(100, 1))
	}
	for _, c := range []struct {
		name   string
		values []float64
		want   Shape
	}{
		{"tops at 73% of the plateau", teeth(4, level(10, 10), level(73, 10)), Sawtooth},
		{"tops at 67% of the plateau", teeth(4, level(10, 10), level(67, 10)), Steady},
		{"bottoms at 33% of the plateau", teeth(4, level(33, 10), level(100, 10)), Sawtooth},
		{"bottoms at 37% of the plateau", teeth(4, level(37, 10), level(100, 10)), Steady},
		{"three teeth", teeth(3, level(10, 10), level(100, 10)), Sawtooth},
		{"two teeth", teeth(2, level(10, 10), level(100, 10)), Steady},
		{"low for 21% of the samples", teeth(3, level(10, 7), level(100, 21)), Sawtooth},
		{"low for 18% of the samples", teeth(3, level(10, 6), level(100, 22)), Steady},
		{"high for 22% of the samples", teeth(3, level(10, 26), level(100, 2)), Sawtooth},
		{"high for 19% of the samples", teeth(3, level(10, 27), level(100, 1)), Steady},
	} {
		assert.Equal(t, c.want, shapeOf(80, sampled(smPct, c.values)), c.name)
	}
}

func TestThresholdsOfABusyUnit(t *testing.T) {
	// The SMs stay active, so only a busy unit's tail is the launch's.
	for _, c := range []struct {
		name string
		dram [][]float64
		want Shape
	}{
		{"a plateau of 21%", [][]float64{level(21, 50), level(1, 50)}, LongTail},
		{"a plateau of 19%", [][]float64{level(19, 50), level(1, 50)}, Steady},
		{"busy in 10% of the samples", [][]float64{level(50, 10), level(1, 90)}, LongTail},
		{"busy in 9% of the samples", [][]float64{level(50, 9), level(1, 91)}, Steady},
	} {
		assert.Equal(t, c.want, shapeOf(80, sampled(smCycles, level(100, 100)), sampled(dramPct, c.dram...)), c.name)
	}
}

func TestThresholdsOfAFlatSeries(t *testing.T) {
	for _, c := range []struct {
		name       string
		series     ncudata.Metric
		busiestPct float64
		want       Shape
	}{
		{"nine samples", sampled(smPct, level(80, 9)), 80, TooFewSamples},
		{"ten samples", sampled(smPct, level(80, 10)), 80, Steady},
		{"a sampled unit at 29%", sampled(smPct, level(29, 20)), 5, FlatLow},
		{"a sampled unit at 31%", sampled(smPct, level(31, 20)), 5, Steady},
		{"another unit at 29%", sampled(smPct, level(5, 20)), 29, FlatLow},
		{"another unit at 31%", sampled(smPct, level(5, 20)), 31, Steady},
		{"no sampled throughput, and 29%", sampled(smCycles, level(100, 20)), 29, FlatLow},
		{"no sampled throughput, and 31%", sampled(smCycles, level(100, 20)), 31, Steady},
	} {
		assert.Equal(t, c.want, shapeOf(c.busiestPct, c.series), c.name)
	}
}

func TestThresholdOfAMergedSample(t *testing.T) {
	for lastStepNS, want := range map[uint64]float64{1400: 160, 1600: 100} {
		samples := []sample{{1000, 100}, {2000, 100}, {3000, 100}, {4000, 100}, {4000 + lastStepNS, 160}}
		recording := New(ncudata.Metrics{metricOf(smCycles, samples)}, ncudata.Number{})
		assert.Equal(t, []float64{100, 100, 100, 100, want}, recording.Present(SMActivity)[0].Values, lastStepNS)
	}
}

func TestThresholdOfAPassThatRanLonger(t *testing.T) {
	// The SMs are active for 100 us, which is 1.19 and 1.32 times these durations.
	for durationNS, wantSamples := range map[float64]int{84_000: 100, 76_000: 76} {
		recording := New(ncudata.Metrics{sampled(smCycles, level(100, 100))}, ncudata.Measured(durationNS))
		assert.Len(t, recording.Present(SMActivity)[0].Values, wantSamples, durationNS)
	}
}
