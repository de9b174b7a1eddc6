package tensordiff

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"sync/atomic"

	"gpudiag/analysis/internal/input"
	"gpudiag/analysis/internal/tensors/tensor"
	"gpudiag/internal/guard"
)

const (
	// partElements is how much of a large tensor one core takes at a time.
	// It is fixed, so that sums do not depend on the cores.
	partElements = 128 * tensor.BlockElements
	// maxWorkers is where reading from the page cache stops scaling. It also bounds the memory on a large host.
	maxWorkers = 32
)

// scratch holds one goroutine's buffers, for the reference's values and the candidate's.
type scratch struct {
	reference32, candidate32 []float32
	reference64, candidate64 []float64
}

// EachJob runs the jobs on every core. It returns the failure of the earliest job that failed, as one core would.
func EachJob(ctx context.Context, jobs int, run func(job int) error) error {
	return eachJob(ctx, jobs, func(job int, _ *scratch) error { return run(job) })
}

func eachJob(ctx context.Context, jobs int, run func(job int, buffers *scratch) error) error {
	var next atomic.Int64
	var failed atomic.Bool
	failures := make([]error, jobs)
	worker := func() error {
		var buffers scratch
		for !failed.Load() {
			job := int(next.Add(1) - 1)
			if job >= jobs {
				break
			}
			failures[job] = run(job, &buffers)
			if failures[job] != nil {
				failed.Store(true)
			}
		}
		return nil
	}
	workers := min(runtime.GOMAXPROCS(0), maxWorkers, jobs)
	if err := guard.All(slices.Repeat([]func() error{worker}, workers)...); err != nil {
		return err
	}
	if err := cmp.Or(failures...); err != nil {
		return err
	}
	return input.Cancelled(ctx)
}

// A part is a range of the elements of one pair, or one tensor.
type part struct {
	owner    int // the index of the pair or the tensor
	from, to int64
}

// partsOf divides count elements into parts of whole units, or leaves them in one.
func partsOf(owner int, count, unit int64, splittable bool) []part {
	size := count
	if splittable {
		size = max(partElements/unit, 1) * unit
	}
	var parts []part
	for from := int64(0); from < count; from += size {
		parts = append(parts, part{owner: owner, from: from, to: min(from+size, count)})
	}
	return parts
}
