package trtdata

import (
	"slices"
	"strings"
)

// trtexec writes names into its profile unescaped, so a backslash in one may have been read as an escape.
var escapesUndone = strings.NewReplacer(`\`, "", "\b", "b", "\f", "f", "\n", "n", "\r", "r", "\t", "t")

func joinKey(name string) string {
	if strings.ContainsAny(name, "\\\b\f\n\r\t") {
		name = escapesUndone.Replace(name)
	}
	return strings.TrimSpace(name)
}

// Join is the outcome of matching a profile's rows with an engine's layers.
type Join struct {
	// Layers are those of the optimisation profile that ran, and Rows their rows, nil where there is none.
	Layers []*Layer
	Rows   []*Row
	// LoneLayers and LoneRows have no partner, and no explanation for that.
	LoneLayers []*Layer
	LoneRows   []*Row
	// Omitted counts the layers that a log's table left out for taking no time.
	Omitted int
	// Reordered is set if the names agree and their order does not.
	Reordered bool
}

// IsClean reports whether the two files are consistent. They cannot prove more: two builds may have the same names.
func (j Join) IsClean() bool { return len(j.LoneLayers)+len(j.LoneRows) == 0 }

// Apply gives the layers their times.
func (j Join) Apply() {
	for i, layer := range j.Layers {
		layer.Time = j.Rows[i]
	}
}

// Join matches by name and occurrence, never by position alone. Of several optimisation profiles it takes the one that fits best.
func (e *Engine) Join(profile *Profile) Join {
	positions := make(map[string][]int, len(profile.Rows))
	for i, row := range profile.Rows {
		key := joinKey(row.Name)
		positions[key] = append(positions[key], i)
	}
	best := joinLayers(e.Layers, profile, positions)
	if blocks := e.Blocks(); len(blocks) > 1 {
		counts := make([]int, len(blocks))
		for i, block := range blocks {
			counts[i] = countNamed(block, positions)
		}
		block := blocks[slices.Index(counts, slices.Max(counts))]
		if ofBlock := joinLayers(block, profile, positions); len(ofBlock.LoneRows) <= len(best.LoneRows) {
			best = ofBlock
		}
	}
	return best
}

func countNamed(layers []*Layer, positions map[string][]int) (count int) {
	for _, layer := range layers {
		count += min(len(positions[joinKey(layer.Name)]), 1)
	}
	return count
}

func joinLayers(layers []*Layer, profile *Profile, positions map[string][]int) Join {
	join := Join{Layers: layers, Rows: make([]*Row, len(layers))}
	occurrences := make(map[string]int, len(layers))
	taken := make([]bool, len(profile.Rows))
	previous := -1
	for i, layer := range layers {
		key := joinKey(layer.Name)
		switch next := occurrences[key]; {
		case next < len(positions[key]):
			position := positions[key][next]
			occurrences[key]++
			join.Rows[i] = &profile.Rows[position]
			taken[position] = true
			join.Reordered = join.Reordered || position < previous
			previous = position
		case profile.OmitsIdle && layer.mayBeIdle():
			join.Omitted++
		default:
			join.LoneLayers = append(join.LoneLayers, layer)
		}
	}
	for position := range profile.Rows {
		if !taken[position] {
			join.LoneRows = append(join.LoneRows, &profile.Rows[position])
		}
	}
	return join
}

// mayBeIdle reports whether the layer could take no time. By its name alone, any but matrix work and regions could be a NoOp.
func (l *Layer) mayBeIdle() bool {
	if l.Type == "" {
		return !l.Op.IsMatrixWork() && l.Op != Opaque
	}
	return l.Op == NoWork || l.Op == Movement || l.Op == Other
}
