package tensornames

import (
	"slices"
	"strings"
)

// The ways in which two names can match.
const (
	Exact      = "exact"
	ByMap      = "name_map"
	ByFileSafe = "file_safe"
	ByCounter  = "counter"
	ByAffix    = "affix"
	ByOnly     = "only_tensor"
)

// Partner is the other side's name for a tensor.
type Partner struct{ Name, How string }

// Options steer the inexact matches.
type Options struct {
	// Map gives the right name for a left one. It overrules a guess, but never the same name, exact or file-safe.
	Map map[string]string
	// Plausible reports whether two names that are alike may be one tensor. Nil accepts all.
	Plausible func(left, right string) bool
}

type matcher struct {
	left, right []string // still unmatched
	partners    map[string]Partner
	plausible   func(left, right string) bool
}

// Match finds a partner among right for as many of left as it can. Each list holds a name once.
// A name that could be either of two gets none.
func Match(left, right []string, options Options) map[string]Partner {
	m := &matcher{
		left:      slices.Clone(left),
		right:     slices.Clone(right),
		partners:  map[string]Partner{},
		plausible: options.Plausible,
	}
	same := func(name string) string { return name }
	m.accept(Exact, m.byKey(same, same))
	m.accept(ByFileSafe, m.byKey(FileSafe, FileSafe))
	m.accept(ByFileSafe, m.byEllipsis())
	m.accept(ByMap, m.byKey(func(name string) string { return options.Map[name] }, same))
	m.accept(ByCounter, m.byKey(FileSafe, withoutCounter))
	m.accept(ByCounter, m.byKey(withoutCounter, FileSafe))
	m.accept(ByAffix, m.byAffix())
	return m.partners
}

func (m *matcher) accept(how string, pairs map[string]string) {
	taken := make(map[string]bool, len(pairs))
	for left, right := range pairs {
		m.partners[left] = Partner{right, how}
		taken[right] = true
	}
	m.left = slices.DeleteFunc(m.left, func(name string) bool { return m.partners[name].How != "" })
	m.right = slices.DeleteFunc(m.right, func(name string) bool { return taken[name] })
}

// byKey pairs the names that are alone on their side with a key. The empty key matches nothing.
func (m *matcher) byKey(leftKey, rightKey func(string) string) map[string]string {
	pairs := map[string]string{}
	rights := groupBy(m.right, rightKey)
	for key, lefts := range groupBy(m.left, leftKey) {
		if key != "" && len(lefts) == 1 && len(rights[key]) == 1 {
			pairs[lefts[0]] = rights[key][0]
		}
	}
	return pairs
}

func groupBy(names []string, key func(string) string) map[string][]string {
	groups := make(map[string][]string, len(names))
	for _, name := range names {
		k := key(name)
		groups[k] = append(groups[k], name)
	}
	return groups
}

// withoutCounter is the rest of a name such as 07_conv, and empty for any other.
func withoutCounter(name string) string {
	if digits := leadingDigits(name); digits > 0 && strings.HasPrefix(name[digits:], "_") {
		return FileSafe(name[digits+1:])
	}
	return ""
}
