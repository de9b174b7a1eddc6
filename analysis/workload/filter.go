package workload

import (
	"regexp"
	"strconv"
	"strings"

	"gpudiag/analysis"
)

// A filter is conditions on axes, all of which must hold.
type filter []condition

type condition struct {
	axis, operator string
	size           int64
}

var conditionPattern = regexp.MustCompile(`^\s*([^\s<>=!]+)\s*(<=|>=|==|!=|=|<|>)\s*(\d{1,18})\s*$`)

func parseFilter(text string) (conditions filter, err error) {
	if strings.TrimSpace(text) == "" {
		return nil, nil
	}
	for part := range strings.SplitSeq(text, ",") {
		match := conditionPattern.FindStringSubmatch(part)
		if match == nil {
			return nil, analysis.Errorf(analysis.InvalidArgument,
				"filter has an invalid condition, %q. "+
					"Write an axis, one of = != < <= > >= and a whole number, with commas between conditions: "+
					"batch_size>=16,num_pages<1000.",
				short(part))
		}
		size, _ := strconv.ParseInt(match[3], 10, 64) // 18 digits fit
		conditions = append(conditions, condition{axis: match[1], operator: match[2], size: size})
	}
	return conditions, nil
}

// checkAxes rejects an axis that none of the definitions has, so that a typo does not read as "no such workload".
func (f filter) checkAxes(definitions []*definition) error {
	known := map[string]bool{}
	var names []string
	for _, def := range definitions {
		for _, axis := range def.Axes {
			if !known[axis.name] {
				known[axis.name] = true
				names = append(names, axis.name)
			}
		}
	}
	for _, c := range f {
		if !known[c.axis] {
			return analysis.Errorf(analysis.InvalidArgument,
				"filter names an unknown axis, %q. Use these: %s.", short(c.axis), listNames(names))
		}
	}
	return nil
}

func (f filter) apply(def *definition, workloads []*workload) (matching []*workload) {
	for _, w := range workloads {
		if f.matches(def, w) {
			matching = append(matching, w)
		}
	}
	return matching
}

// matches is false for a workload that lacks one of the filter's axes.
func (f filter) matches(def *definition, w *workload) bool {
	for _, c := range f {
		if size, ok := def.size(w, c.axis); !ok || !c.holds(size) {
			return false
		}
	}
	return true
}

func (c condition) holds(size int64) bool {
	switch c.operator {
	case "<":
		return size < c.size
	case "<=":
		return size <= c.size
	case ">":
		return size > c.size
	case ">=":
		return size >= c.size
	case "!=":
		return size != c.size
	}
	return size == c.size
}
