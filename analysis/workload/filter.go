package workload

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
)

// A filter is conditions on axes, all of which must hold.
type filter []condition

type condition struct {
	axis, operator string
	size           int64
}

var conditionSpelling = regexp.MustCompile(`^\s*([^\s<>=!]+)\s*(<=|>=|==|!=|=|<|>)\s*(\d{1,18})\s*$`)

func parseFilter(text string) (conditions filter, err error) {
	if strings.TrimSpace(text) == "" {
		return nil, nil
	}
	for part := range strings.SplitSeq(text, ",") {
		match := conditionSpelling.FindStringSubmatch(part)
		if match == nil {
			return nil, analysis.Errorf(analysis.InvalidArgument, "filter has the condition %q. Write an axis, one of = != < <= > >= and a whole number, with commas between conditions: batch_size>=16,num_pages<1000.", phrase.Shorten(part, shownText))
		}
		size, _ := strconv.ParseInt(match[3], 10, 64) // 18 digits fit
		conditions = append(conditions, condition{match[1], match[2], size})
	}
	return conditions, nil
}

// checkAxes refuses an axis that none of the definitions has, since a typing slip must not read as "no such workload".
func (f filter) checkAxes(definitions []*definition) error {
	known := map[string]bool{}
	var names []string
	for _, d := range definitions {
		for _, axis := range d.Axes {
			if !known[axis.name] {
				known[axis.name] = true
				names = append(names, axis.name)
			}
		}
	}
	if at := slices.IndexFunc(f, func(c condition) bool { return !known[c.axis] }); at >= 0 {
		return analysis.Errorf(analysis.InvalidArgument, "filter names the axis %q, which is not there. Use these: %s.", phrase.Shorten(f[at].axis, shownText), listNames(names))
	}
	return nil
}

func (f filter) keep(d *definition, all []*workload) []*workload {
	return slices.DeleteFunc(slices.Clone(all), func(w *workload) bool {
		return slices.ContainsFunc(f, func(c condition) bool {
			size, ok := d.size(w, c.axis)
			return !ok || !c.holds(size)
		})
	})
}

func (c condition) holds(size int64) bool {
	switch {
	case c.operator == "!=":
		return size != c.size
	case size == c.size:
		return strings.Contains(c.operator, "=")
	case size < c.size:
		return c.operator[0] == '<'
	}
	return c.operator[0] == '>'
}

func listNames(names []string) string {
	const most = 20
	short := make([]string, len(names))
	for i, name := range names {
		short[i] = phrase.Shorten(name, shownText)
	}
	return phrase.List(short, most)
}
