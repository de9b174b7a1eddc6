package tensornames

import (
	"maps"
	"strings"
)

const (
	// keptAtEachEnd of a shortened name is still there. trtexec keeps 73 characters at each end of the whole file name,
	// and a counter, a type and an extension take some of them.
	keptAtEachEnd = 32
	// maxSameEnds bounds the time: more names than this with the same ends get no partner.
	maxSameEnds = 256
)

// byEllipsis pairs long names with those whose middle trtexec replaced by "...".
func (m *matcher) byEllipsis() map[string]string {
	rightsByEnds := groupBy(m.right, ends)
	pairs := map[string]string{}
	uses := map[string]int{}
	for _, left := range m.left {
		key := ends(left)
		if key == "" || len(rightsByEnds[key]) > maxSameEnds {
			continue
		}
		var fitting []string
		for _, right := range rightsByEnds[key] {
			if abbreviates(left, right) || abbreviates(right, left) {
				fitting = append(fitting, right)
			}
		}
		if len(fitting) == 1 {
			pairs[left] = fitting[0]
			uses[fitting[0]]++
		}
	}
	maps.DeleteFunc(pairs, func(_, right string) bool { return uses[right] > 1 })
	return pairs
}

// ends is what a long name has in common with its shortened form. It is empty for a short name.
func ends(name string) string {
	if len(name) <= 2*keptAtEachEnd {
		return ""
	}
	return FileSafe(name[:keptAtEachEnd] + name[len(name)-keptAtEachEnd:])
}

func abbreviates(short, long string) bool {
	start, end, found := strings.Cut(short, "...")
	if !found {
		return false
	}
	long = FileSafe(long)
	return strings.HasPrefix(long, start) && strings.HasSuffix(long, end)
}
