package trtfile

import (
	"fmt"
	"math"

	"gpudiag/analysis/internal/engine/trtdata"
)

const (
	// timestampDigits is how many significant digits trtexec prints.
	timestampDigits = 6
	// minMedianSteps is how many steps of a timestamp's last digit a duration needs for its median to mean something.
	minMedianSteps = 5
)

// runTimes gathers the runs of --exportTimes.
type runTimes struct {
	enqueue, h2d, compute, d2h, latency []float64
	lastTimestamp                       float64
}

func (r *runTimes) add(run value) error {
	if !isTime(run.get("computeMs").number()) {
		return fmt.Errorf("run %d has no computeMs that is a time", len(r.compute))
	}
	r.compute = appendTime(r.compute, run.get("computeMs"))
	r.h2d = appendTime(r.h2d, run.get("h2dMs"))
	r.d2h = appendTime(r.d2h, run.get("d2hMs"))
	r.latency = appendTime(r.latency, run.get("latencyMs"))

	start := run.get("startEnqMs").number()
	end := run.get("endEnqMs").number()
	if isTime(start) && isTime(end) && *end >= *start {
		r.enqueue = append(r.enqueue, *end-*start)
		r.lastTimestamp = max(r.lastTimestamp, *end)
	}
	return nil
}

func appendTime(samples []float64, sample value) []float64 {
	if ms := sample.number(); isTime(ms) {
		return append(samples, *ms)
	}
	return samples
}

func (r *runTimes) timing() *trtdata.Timing {
	timing := &trtdata.Timing{
		Runs:    len(r.compute),
		Compute: spreadOrNil(r.compute),
		Enqueue: spreadOrNil(r.enqueue),
		H2D:     spreadOrNil(r.h2d),
		D2H:     spreadOrNil(r.d2h),
		Latency: spreadOrNil(r.latency),
	}
	// An enqueue is the difference of two rounded timestamps. Where it is near their step, only its mean is unbiased.
	step := math.Pow(10, math.Floor(math.Log10(r.lastTimestamp))+1-timestampDigits)
	if timing.Enqueue != nil && timing.Enqueue.Median < minMedianSteps*step {
		timing.Enqueue.Median = timing.Enqueue.Mean
	}
	if mean := timing.Compute.Mean; timing.Runs > 1 && mean > 0 {
		squares := 0.0
		for _, ms := range r.compute {
			squares += (ms - mean) * (ms - mean)
		}
		timing.VariationPct = new(100 * math.Sqrt(squares/float64(timing.Runs)) / mean)
	}
	dropUnmeasuredCopies(timing)
	return timing
}

func spreadOrNil(samples []float64) *trtdata.Spread {
	if len(samples) == 0 {
		return nil
	}
	return trtdata.SpreadOf(samples)
}

// dropUnmeasuredCopies removes the zeros that trtexec reports for copies that it did not make.
func dropUnmeasuredCopies(timing *trtdata.Timing) {
	if timing.H2D != nil && timing.H2D.Max == 0 {
		timing.H2D = nil
	}
	if timing.D2H != nil && timing.D2H.Max == 0 {
		timing.D2H = nil
	}
}

// setPart stores a line of the performance summary by its normal key. It ignores other keys.
func setPart(timing *trtdata.Timing, key string, spread *trtdata.Spread) {
	switch key {
	case "latency":
		timing.Latency = spread
	case "enqueuetime":
		timing.Enqueue = spread
	case "h2dlatency":
		timing.H2D = spread
	case "gpucomputetime":
		timing.Compute = spread
	case "d2hlatency":
		timing.D2H = spread
	}
}
