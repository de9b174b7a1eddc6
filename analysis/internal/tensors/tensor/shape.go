package tensor

import (
	"fmt"
	"strings"
)

const (
	// MaxRank is NumPy's limit.
	MaxRank = 64
	// maxElements keeps every product of a count and a width inside an int64.
	maxElements = 1 << 48
)

// Shape is the size of each axis.
type Shape []int64

// Count is the number of elements.
func (s Shape) Count() int64 {
	count := int64(1)
	for _, size := range s {
		count *= size
	}
	return count
}

// Strides gives the distance between neighbours along each axis, in C order.
func (s Shape) Strides() []int64 {
	strides := make([]int64, len(s))
	stride := int64(1)
	for axis := len(s) - 1; axis >= 0; axis-- {
		strides[axis] = stride
		stride *= s[axis]
	}
	return strides
}

// Position turns an index in C order into one for each axis.
func (s Shape) Position(index int64) []int64 {
	position := make([]int64, len(s))
	for axis := len(s) - 1; axis >= 0; axis-- {
		position[axis] = index % s[axis]
		index /= s[axis]
	}
	return position
}

// Row is the size of the last axis, and 1 for a scalar.
func (s Shape) Row() int64 {
	if len(s) == 0 {
		return 1
	}
	return s[len(s)-1]
}

func (s Shape) String() string { return strings.ReplaceAll(fmt.Sprint([]int64(s)), " ", ",") }

// isPossible multiplies as floats, which cannot wrap around. An empty axis does not excuse the others.
func (s Shape) isPossible() bool {
	count := 1.0
	for _, size := range s {
		count *= float64(max(size, 1))
		if size < 0 || count > maxElements {
			return false
		}
	}
	return true
}
