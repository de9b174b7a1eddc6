package ncudata

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"sort"
	"strconv"
	"strings"
)

// Value is a number, a text, or neither.
type Value struct {
	Number Number
	// Text is a string value, or says why Number is missing ("NaN", "n/a"),
	// or gives the digits of an integer that a float64 cannot hold.
	Text string
}

// Metric is one named measurement, in base units.
type Metric struct {
	Name  string
	Label string // what a details page calls it, if that differs from Name
	Unit  string // empty if the file does not say; see UnitOf
	Value
	InstanceCount int
	// Instances yields each instance's key (an address, an opcode, a timestamp) and value.
	// It is nil unless the file has them and they were loaded.
	Instances iter.Seq2[Value, Value]
}

// Metrics is sorted by name, and no name repeats.
type Metrics []Metric

// NewMetrics sorts a copy of list. Of two entries with one name it keeps the first that has a number.
func NewMetrics(list []Metric) Metrics {
	missingLast := func(i int) int {
		if list[i].Number.Known {
			return 0
		}
		return 1
	}
	// Sorting positions is several times as fast as moving the entries.
	order := make([]int, len(list))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int {
		if byName := strings.Compare(list[a].Name, list[b].Name); byName != 0 {
			return byName
		}
		return cmp.Or(missingLast(a)-missingLast(b), a-b)
	})
	sorted := make(Metrics, 0, len(list))
	for _, i := range order {
		if len(sorted) == 0 || sorted[len(sorted)-1].Name != list[i].Name {
			sorted = append(sorted, list[i])
		}
	}
	return sorted
}

// Find returns the metric with that name.
func (m Metrics) Find(name string) (Metric, bool) {
	i, found := slices.BinarySearchFunc(m, name, func(metric Metric, name string) int {
		return strings.Compare(metric.Name, name)
	})
	if !found {
		return Metric{}, false
	}
	return m[i], true
}

// Number returns the quantity under the first of its names that was measured.
// No quantity can be negative, so such a value is a failed measurement.
func (m Metrics) Number(quantity Quantity) Number {
	for _, name := range quantity {
		if metric, _ := m.Find(name); metric.Number.Known && metric.Number.Value >= 0 {
			return metric.Number
		}
	}
	return Number{}
}

// Text returns the first text stored under one of the quantity's names.
func (m Metrics) Text(quantity Quantity) string {
	for _, name := range quantity {
		if metric, _ := m.Find(name); metric.Text != "" {
			return metric.Text
		}
	}
	return ""
}

// Instances returns the instances stored under the first of the quantity's names that has any. It is never nil.
func (m Metrics) Instances(quantity Quantity) iter.Seq2[Value, Value] {
	for _, name := range quantity {
		if metric, _ := m.Find(name); metric.Instances != nil {
			return metric.Instances
		}
	}
	return func(func(Value, Value) bool) {}
}

// WithPrefix returns the metrics whose names start with prefix.
func (m Metrics) WithPrefix(prefix string) Metrics {
	from := sort.Search(len(m), func(i int) bool { return m[i].Name >= prefix })
	count := sort.Search(len(m)-from, func(i int) bool { return !strings.HasPrefix(m[from+i].Name, prefix) })
	return m[from : from+count]
}

// SampledStallReason returns the reason whose samples a metric counts, spelt as the other stall metrics spell it.
// It is "" for the metrics that count a part of those samples again.
func SampledStallReason(name string) string {
	reason := strings.TrimPrefix(name, StallSamplesPrefix)
	if strings.HasSuffix(reason, "_not_issued") {
		return ""
	}
	return strings.Replace(reason, "no_instructions", "no_instruction", 1)
}

// Whole returns an address or a timestamp with all its digits, which a float64 may not hold.
func (v Value) Whole() (uint64, bool) {
	if v.Text != "" {
		whole, err := strconv.ParseUint(v.Text, 10, 64)
		return whole, err == nil
	}
	fits := v.Number.AtLeast(0) && v.Number.Below(math.MaxInt64)
	return uint64(v.Number.Value), fits
}
