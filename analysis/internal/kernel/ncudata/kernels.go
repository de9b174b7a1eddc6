package ncudata

import (
	"cmp"
	"fmt"
	"slices"

	"gpudiag/analysis/internal/answer/phrase"
)

// Kernel is all the launches with one name. Each instantiation of a template is a kernel of its own.
type Kernel struct {
	// Positions are indexes into Report.Launches, in launch order.
	Positions []int
	// Longest is the position of the longest launch, or of the first if none was timed.
	Longest     int
	LaunchCount int
	TotalNS     Number
}

// Kernels groups the launches, most total time first. Kernels that were never timed come last.
func (r *Report) Kernels() []Kernel {
	var kernels []Kernel
	indexOf := map[[2]string]int{}
	for position := range r.Launches {
		launch := &r.Launches[position]
		key := [2]string{launch.Name, launch.Mangled}
		index, seen := indexOf[key]
		if !seen {
			index = len(kernels)
			indexOf[key] = index
			kernels = append(kernels, Kernel{Longest: position})
		}
		kernel := &kernels[index]
		count := max(launch.Averaged, 1)
		kernel.Positions = append(kernel.Positions, position)
		kernel.LaunchCount += count
		if launch.DurationNS.Known {
			kernel.TotalNS = Measured(kernel.TotalNS.Value + launch.DurationNS.Value*float64(count))
		}
		if compare(launch.DurationNS, r.Launches[kernel.Longest].DurationNS) > 0 {
			kernel.Longest = position
		}
	}
	slices.SortStableFunc(kernels, func(a, b Kernel) int { return compare(b.TotalNS, a.TotalNS) })
	return kernels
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
	var untimed []string
	total := 0
	for _, kernel := range kernels {
		for _, position := range kernel.Positions {
			if launch := &r.Launches[position]; !launch.DurationNS.Known {
				untimed = append(untimed, fmt.Sprintf("id %d (%s)", launch.ID, phrase.Shorten(launch.FunctionName(), 60)))
			}
			total++
		}
	}
	switch {
	case len(untimed) == 0 || total == 1:
		return nil
	case len(untimed) == total:
		return []string{"No launch has a duration, so this is the first launch and not the longest. Choose another with id or kernel."}
	}
	return []string{"No duration was measured for " + phrase.List(untimed, 3) + ". That may be where the time really goes; it is left out of the ranking and the shares."}
}
