package trt

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"gpudiag/analysis/internal/answer/page"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/engine/trtdata"
)

// Group adds up the layers that have something in common.
type Group struct {
	Name     string   `json:"name"`
	Count    int      `json:"count"`
	TimeMs   *float64 `json:"time_ms,omitempty"`
	SharePct *float64 `json:"share_pct,omitempty"`
}

// A groupKey names a layer's group. A layer with an empty name is in none.
type groupKey func(*trtdata.Layer) string

// groupKeys has one for each value of group_by.
var groupKeys = map[string]groupKey{
	"type":      typeName,
	"operation": operationName,
	"tactic":    tacticGroup,
	"precision": precisionGroup,
	"origin":    originGroup,
}

func typeName(layer *trtdata.Layer) string { return layer.Type }

func operationName(layer *trtdata.Layer) string { return string(layer.Op) }

func precisionName(layer *trtdata.Layer) string { return string(layer.Precision()) }

func tacticGroup(layer *trtdata.Layer) string { return cmp.Or(layer.Tactic, layer.Type) }

// precisionGroup keeps reformats and regions apart, since neither has one precision.
func precisionGroup(layer *trtdata.Layer) string {
	switch {
	case layer.Type == "" || layer.Op == trtdata.NoWork:
		return ""
	case layer.Op == trtdata.Reformat || layer.Op == trtdata.Opaque:
		return string(layer.Op)
	}
	return cmp.Or(precisionName(layer), "none")
}

func originGroup(layer *trtdata.Layer) string {
	if layer.Op != trtdata.Reformat || layer.Type == "" {
		return ""
	}
	return cmp.Or(layer.Origin, "unstated")
}

// groupsOf sorts by time, or else by count.
func (b *build) groupsOf(layers []*trtdata.Layer, keyOf groupKey) []Group {
	type sum struct {
		count int
		ms    float64
	}
	sums := map[string]*sum{}
	for _, layer := range layers {
		key := keyOf(layer)
		if key == "" {
			continue
		}
		total := sums[key]
		if total == nil {
			total = &sum{}
			sums[key] = total
		}
		total.count++
		total.ms += b.msOf(layer)
	}
	keys := slices.SortedFunc(maps.Keys(sums), func(one, other string) int {
		return cmp.Or(
			cmp.Compare(sums[other].ms, sums[one].ms),
			cmp.Compare(sums[other].count, sums[one].count),
			cmp.Compare(one, other))
	})

	groups := make([]Group, len(keys))
	for i, key := range keys {
		groups[i] = Group{Name: phrase.Abridge(key, rowName), Count: sums[key].count}
		if b.isTimed() {
			groups[i].TimeMs = rounded(sums[key].ms)
			groups[i].SharePct = rounded(100 * sums[key].ms / b.sumMs)
		}
	}
	return groups
}

// topGroups merges all but the first groups into one, so that the shares still add up.
func topGroups(groups []Group, most int) []Group {
	if len(groups) <= most {
		return groups
	}
	kept := page.First(groups, most-1)
	others := groups[len(kept):]

	rest := Group{Name: fmt.Sprintf("(%d others)", len(others))}
	var timeMs, sharePct float64
	for _, group := range others {
		rest.Count += group.Count
		if group.TimeMs != nil {
			timeMs += *group.TimeMs
			sharePct += *group.SharePct
			rest.TimeMs = rounded(timeMs)
			rest.SharePct = rounded(sharePct)
		}
	}
	return append(kept, rest)
}
