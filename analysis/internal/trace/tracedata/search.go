package tracedata

import "sort"

// SearchNear is sort.Search for an answer that is probably close to hint, as it is when events are taken in order.
func SearchNear(length, hint int, holds func(int) bool) int {
	low := min(hint, length)
	high := low
	for step := 1; low > 0 && holds(low-1); step *= 2 {
		high = low - 1
		low = max(low-step, 0)
	}
	for step := 1; high < length && !holds(high); step *= 2 {
		low = high + 1
		high = min(high+step, length)
	}
	if low == high {
		return low
	}
	return low + sort.Search(high-low, func(i int) bool { return holds(low + i) })
}
