package tensordiff

import (
	"context"
	"runtime"
	"slices"
	"sync/atomic"

	"gpudiag/analysis/internal/tensors/tensor"
	"gpudiag/internal/guard"
)

const (
	// partElements is how much of a large tensor one core takes at a time. It is fixed, so that sums do not depend on the cores.
	partElements = 128 * tensor.BlockElements
	// maxWorkers is where reading from the page cache stops scaling. It also bounds the memory on a large host.
	maxWorkers = 32
)

// A worker holds one goroutine's buffers.
type worker struct {
	ctx    context.Context
	narrow [2][]float32
	wide   [2][]float64
}

// eachJob runs the jobs on every core. It returns the failure of the earliest job that failed, as one core would.
func eachJob(ctx context.Context, jobs int, run func(w *worker, job int) error) error {
	var next atomic.Int64
	var failed atomic.Bool
	failures := make([]error, jobs)
	loop := func() error {
		w := &worker{ctx: ctx}
		for !failed.Load() {
			job := int(next.Add(1) - 1)
			if job >= jobs {
				break
			}
			failures[job] = run(w, job)
			if failures[job] != nil {
				failed.Store(true)
			}
		}
		return nil
	}
	if err := guard.All(slices.Repeat([]func() error{loop}, min(runtime.GOMAXPROCS(0), maxWorkers, jobs))...); err != nil {
		return err
	}
	for _, err := range failures {
		if err != nil {
			return err
		}
	}
	return nil
}

// A part is a range of one pair's, or one tensor's, elements.
type part struct {
	pair     int
	from, to int64
}

// partsOf divides count elements into parts of whole units, or leaves them in one.
func partsOf(pair int, count, unit int64, splittable bool) (parts []part) {
	size := count
	if splittable {
		size = max(partElements/unit, 1) * unit
	}
	for from := int64(0); from < count; from += size {
		parts = append(parts, part{pair, from, min(from+size, count)})
	}
	return parts
}

// EachJob runs jobs that read tensors on every core.
func EachJob(ctx context.Context, jobs int, run func(job int) error) error {
	return eachJob(ctx, jobs, func(_ *worker, job int) error { return run(job) })
}
