package ncudata

import (
	"cmp"
	"fmt"
	"slices"

	"gpudiag/analysis/internal/answer/phrase"
)

// A warning names this many untimed launches, in this many characters each.
const (
	maxListedUntimed = 3
	maxUntimedName   = 60
)

// Kernel is all the launches with one name. Each instantiation of a template is a kernel of its own.
type Kernel struct {
	// Positions are indexes into Report.Launches, in launch order. Calls share them, so they must not be changed.
	Positions []int
	// Longest is the position of the longest launch, or of the first if none was timed.
	Longest     int
	LaunchCount int
	TotalNS     Number
}

// Kernels lists the kernels, most total time first. Kernels that were never timed come last.
// The list is the caller's to filter or sort.
func (r *Report) Kernels() []Kernel { return slices.Clone(r.kernels) }

func groupByKernel(launches []Launch) []Kernel {
	type names struct{ readable, mangled string }
	var kernels []Kernel
	indexOf := map[names]int{}
	for position := range launches {
		key := names{launches[position].Name, launches[position].Mangled}
		index, seen := indexOf[key]
		if !seen {
			index = len(kernels)
			indexOf[key] = index
			kernels = append(kernels, Kernel{Longest: position})
		}
		kernels[index].add(launches, position)
	}
	for i := range kernels {
		kernels[i].Positions = slices.Clip(kernels[i].Positions) // so that a caller's append makes a copy
	}
	slices.SortStableFunc(kernels, func(a, b Kernel) int { return compare(b.TotalNS, a.TotalNS) })
	return kernels
}

func (k *Kernel) add(launches []Launch, position int) {
	launch := &launches[position]
	count := max(launch.Averaged, 1)
	k.Positions = append(k.Positions, position)
	k.LaunchCount += count
	if launch.DurationNS.Known {
		k.TotalNS = Measured(k.TotalNS.Value + launch.DurationNS.Value*float64(count))
	}
	if compare(launch.DurationNS, launches[k.Longest].DurationNS) > 0 {
		k.Longest = position
	}
}

// compare puts a missing number below every measured one.
func compare(a, b Number) int {
	switch {
	case a.Known == b.Known:
		return cmp.Compare(a.Value, b.Value)
	case a.Known:
		return 1
	}
	return -1
}

// TotalNS adds up the time that was measured.
func TotalNS(kernels []Kernel) (total float64) {
	for _, kernel := range kernels {
		total += kernel.TotalNS.Value
	}
	return total
}

// SharePct is the kernel's part of totalNS.
func (k Kernel) SharePct(totalNS float64) Number {
	if !k.TotalNS.Known {
		return Number{}
	}
	return Measured(100 * k.TotalNS.Value / totalNS)
}

// UntimedWarnings says when "the kernel with the most time" was chosen without all the times.
func (r *Report) UntimedWarnings(kernels []Kernel) []string {
	var untimed []int
	total := 0
	for _, kernel := range kernels {
		total += len(kernel.Positions)
		for _, position := range kernel.Positions {
			if !r.Launches[position].DurationNS.Known {
				untimed = append(untimed, position)
			}
		}
	}
	switch {
	case len(untimed) == 0 || total == 1:
		return nil
	case len(untimed) == total:
		return []string{"No launch has a duration, so the first launch was selected. " +
			"Choose another with id or kernel."}
	}
	return []string{fmt.Sprintf("No duration was measured for %s. "+
		"The ranking and shares exclude untimed launches, so they may miss the slowest kernel.",
		r.listLaunches(untimed))}
}

func (r *Report) listLaunches(positions []int) string {
	names := make([]string, len(positions))
	for i, position := range positions[:min(len(positions), maxListedUntimed)] {
		launch := &r.Launches[position]
		names[i] = fmt.Sprintf("id %d (%s)", launch.ID, phrase.Shorten(launch.FunctionName(), maxUntimedName))
	}
	return phrase.List(names, maxListedUntimed)
}
