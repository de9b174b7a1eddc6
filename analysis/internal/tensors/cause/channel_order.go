package cause

import (
	"fmt"
	"math"
	"slices"
)

const (
	// maxReorderedChannels bounds a search whose cost is its square.
	maxReorderedChannels = 4096
	// fingerprintLines is how many values of each channel identify it, where half may be a ReLU's zeros.
	fingerprintLines = 24
	// maxColourChannels is up to where a rotation of the channels, such as RGBA to ARGB, is an order and not a shift.
	maxColourChannels = 4
)

var channelOrder = hypothesis{id: "channel_order", test: func(s *survey) fit {
	if len(s.probes) < 2 {
		return fit{}
	}
	var result fit
	for _, a := range axesOf(s.Reference.Shape) {
		if a.size > maxReorderedChannels {
			result.notRun = fmt.Sprintf("axis %d is longer than %d", a.number, maxReorderedChannels)
			continue
		}
		order := s.matchChannels(a)
		if order == nil || s.isShift(order) {
			continue
		}
		left := s.leftByMove(func(index int64) int64 { return index + (order[a.of(index)]-a.of(index))*a.stride })
		// With a few values for each channel, any two vectors of like values can be matched roughly.
		if few := int64(len(s.points))/a.size < minTelling; !s.explains(left) || (few && left*float64(a.size) > looseShare*s.error) {
			continue
		}
		result = fit{
			holds: true, left: left, undoing: "Undoing that",
			explanation: fmt.Sprintf("has the reference's values with axis %d %s", a.number, describeOrder(order)),
			fix:         fmt.Sprintf("Put axis %d into the reference's order where this tensor is made: look at the order of a concat or split, or of the weights' rows.", a.number),
		}
		if slices.Equal(order, []int64{2, 1, 0}) {
			result.fix = "If this is an image, convert BGR to RGB (cv2.cvtColor(image, cv2.COLOR_BGR2RGB)) on the side that lacks it."
		}
		break
	}
	return result
}}

// matchChannels gives the reference's channel for each of the candidate's, or nil.
func (s *survey) matchChannels(a axis) []int64 {
	lineOf := func(p point) int64 { return p.index - a.of(p.index)*a.stride }
	for _, p := range spread(s.probes, minTelling) { // each wrong value has to be somewhere else on its line
		if !slices.ContainsFunc(s.reference.Line(lineOf(p), a.stride, a.size), func(value float64) bool {
			return distance(value, p.candidate) <= distance(p.reference, p.candidate)/minTelling
		}) {
			return nil
		}
	}
	var starts []int64
	for _, p := range slices.Concat(spread(s.probes, fingerprintLines/2), spread(s.points, fingerprintLines)) {
		if !slices.Contains(starts, lineOf(p)) && len(starts) < fingerprintLines {
			starts = append(starts, lineOf(p))
		}
	}
	references := make([][]float64, len(starts))
	candidates := make([][]float64, len(starts))
	for i, start := range starts {
		references[i], candidates[i] = s.reference.Line(start, a.stride, a.size), s.candidate.Line(start, a.stride, a.size)
	}
	gap := func(from, to int64, bound float64) (squares float64) {
		for i := 0; i < len(starts) && squares < bound; i++ {
			d := distance(references[i][from], candidates[i][to])
			squares += d * d
		}
		return squares
	}
	order := make([]int64, a.size)
	taken := make([]bool, a.size)
	for channel := range a.size {
		best := math.Inf(1)
		for step := range a.size { // from the channel itself on, so that a tie leaves it in place
			if from := (channel + step) % a.size; !taken[from] {
				if squares := gap(from, channel, best); squares < best {
					order[channel] = from
					best = squares
				}
			}
		}
		taken[order[channel]] = true
		if rootMean(best, len(starts)) > max(s.error, wrongSigmas*s.noise)/2 {
			return nil
		}
	}
	return order
}

// isShift tells a move by a few places from the rotation that a concat of the same parts in another order gives.
func (s *survey) isShift(order []int64) bool {
	size := int64(len(order))
	by := min(order[0], size-order[0])
	swapsParts := (s.Op == "Concat" && by > 1) || (2*by == size && by > maxDiagonalShift) || by > maxShift
	return size > maxColourChannels && isRotation(order) && !swapsParts
}

func isRotation(order []int64) bool {
	for channel, from := range order {
		if from != (order[0]+int64(channel))%int64(len(order)) {
			return false
		}
	}
	return true
}

func describeOrder(order []int64) string {
	const shown = 12
	if slices.IsSortedFunc(order, func(a, b int64) int { return int(b - a) }) {
		return "reversed"
	}
	if len(order) > maxColourChannels && isRotation(order) {
		return fmt.Sprintf("in two parts that changed places: it starts at the reference's index %d", order[0])
	}
	if len(order) > shown {
		return fmt.Sprintf("in an order that starts %v", order[:shown])
	}
	return fmt.Sprintf("in the order %v", order)
}
