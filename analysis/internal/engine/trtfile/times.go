package trtfile

import (
	"fmt"
	"math"

	"gpudiag/analysis/internal/engine/trtdata"
)

const (
	// timestampDigits is how many significant digits trtexec prints.
	timestampDigits = 6
	// clearSteps is how many steps of the clock a duration needs for its median to mean something.
	clearSteps = 5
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
	for key, samples := range map[string]*[]float64{"computeMs": &r.compute, "h2dMs": &r.h2d, "d2hMs": &r.d2h, "latencyMs": &r.latency} {
		if ms := run.get(key).number(); isTime(ms) {
			*samples = append(*samples, *ms)
		}
	}
	if start, end := run.get("startEnqMs").number(), run.get("endEnqMs").number(); isTime(start) && isTime(end) && *end >= *start {
		r.enqueue = append(r.enqueue, *end-*start)
		r.lastTimestamp = max(r.lastTimestamp, *end)
	}
	return nil
}

func (r *runTimes) timing() *trtdata.Timing {
	spread := func(samples []float64) *trtdata.Spread {
		if len(samples) == 0 {
			return nil
		}
		return trtdata.SpreadOf(samples)
	}
	timing := &trtdata.Timing{Runs: len(r.compute), Compute: spread(r.compute), Enqueue: spread(r.enqueue), H2D: spread(r.h2d), D2H: spread(r.d2h), Latency: spread(r.latency)}
	// An enqueue is the difference of two rounded timestamps. Where it is near their step, only its mean is unbiased.
	if step := math.Pow(10, math.Floor(math.Log10(r.lastTimestamp))+1-timestampDigits); timing.Enqueue != nil && timing.Enqueue.Median < clearSteps*step {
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

// dropUnmeasuredCopies removes the zeros that trtexec reports for copies that it did not make.
func dropUnmeasuredCopies(timing *trtdata.Timing) {
	for _, part := range []**trtdata.Spread{&timing.H2D, &timing.D2H} {
		if *part != nil && (*part).Max == 0 {
			*part = nil
		}
	}
}

// partOf finds the place for a line of the performance summary, by its plain key.
func partOf(timing *trtdata.Timing, key string) **trtdata.Spread {
	switch key {
	case "latency":
		return &timing.Latency
	case "enqueuetime":
		return &timing.Enqueue
	case "h2dlatency":
		return &timing.H2D
	case "gpucomputetime":
		return &timing.Compute
	case "d2hlatency":
		return &timing.D2H
	}
	return nil
}
