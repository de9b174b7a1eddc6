package trt

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/engine/trtdata"
	"gpudiag/analysis/internal/engine/trtfile"
)

// sameRunTolerance is how far the medians of a log and of a times file may differ. Those of one run are equal.
const sameRunTolerance = 0.05

// describeUnmatched words what a join left over. timesFile names the file that has the times.
func describeUnmatched(join trtdata.Join, timesFile string) (problems []string) {
	if len(join.UnmatchedLayers) > 0 {
		var names []string
		for _, layer := range join.UnmatchedLayers {
			names = append(names, nameOf(layer))
		}
		problems = append(problems, fmt.Sprintf("%d of the %d layers %s no row in the %s: %s.",
			len(names), len(join.Layers), plural(len(names), "has", "have"), timesFile,
			phrase.List(names, namesInSentence)))
	}
	if len(join.UnmatchedRows) > 0 {
		problems = append(problems, describeUnmatchedRows(join, timesFile))
	}
	return problems
}

func describeUnmatchedRows(join trtdata.Join, timesFile string) string {
	var names []string
	var unmatchedMs, matchedMs float64
	for _, row := range slowestRows(join.UnmatchedRows) {
		names = append(names, phrase.Abridge(row.Name, shortName))
		unmatchedMs += row.AverageMs
	}
	for _, row := range join.Rows {
		if row != nil {
			matchedMs += row.AverageMs
		}
	}
	return fmt.Sprintf("%s of the %s (%s of %s) %s no layer: %s.",
		phrase.Count(len(names), "row", "rows"), timesFile, ms(unmatchedMs), ms(unmatchedMs+matchedMs),
		plural(len(names), "matches", "match"), phrase.List(names, namesInSentence))
}

func slowestRows(rows []*trtdata.Row) []*trtdata.Row {
	slowerFirst := func(a, b *trtdata.Row) int { return cmp.Compare(b.AverageMs, a.AverageMs) }
	return slices.SortedStableFunc(slices.Values(rows), slowerFirst)
}

// checkLog compares the log's own table, layers and bindings with the other files.
func (b *build) checkLog(log *trtfile.Contents) {
	if b.engine == nil || len(b.mismatches) > 0 {
		return
	}
	switch {
	case log.Profile != nil && log.Profile != b.profile:
		b.mismatches = describeUnmatched(b.engine.Join(log.Profile), "log's table")
	case log.Engine != nil && !haveSameNames(b.engine, log.Engine):
		b.warn("The log and the layer info list different layers, so the latency may be from another build.")
	}

	logged := b.setup.Ports
	exported := b.engine.Ports
	if len(logged) > 0 && len(exported) > 0 && !shareAPort(logged, exported) {
		b.mismatches = append(b.mismatches, fmt.Sprintf(
			"The log and the layer info share no input or output: one has %s, and the other %s.",
			phrase.Abridge(logged[0].Name, shortName), phrase.Abridge(exported[0].Name, shortName)))
	}
}

func shareAPort(some, others []trtdata.Port) bool {
	for _, port := range some {
		if slices.ContainsFunc(others, func(other trtdata.Port) bool { return other.Name == port.Name }) {
			return true
		}
	}
	return false
}

// mergeTimings prefers the log, whose enqueue times are exact, and adds the variation that only single runs give.
func (b *build) mergeTimings(logged, exported *trtdata.Timing) {
	if logged == nil || exported == nil {
		return
	}
	if math.Abs(logged.Compute.Median-exported.Compute.Median) > sameRunTolerance*logged.Compute.Median {
		b.warn(fmt.Sprintf(
			"The log and the times file are from different runs (GPU compute %s vs %s ms). The log is used.",
			phrase.Number(logged.Compute.Median), phrase.Number(exported.Compute.Median)))
		return
	}
	merged := *logged
	merged.VariationPct = cmp.Or(exported.VariationPct, logged.VariationPct)
	merged.Runs = cmp.Or(logged.Runs, exported.Runs)
	b.timing = &merged
}

// findDefects lists what is wrong within a file that could still be read.
// Layers that are merely out of order go to the build's warnings, so it is called once, before those are listed.
func (b *build) findDefects() (problems []string) {
	if b.profile != nil {
		problems = b.profile.Inconsistencies()
	}
	if b.engine == nil {
		return problems
	}
	late, cyclic := b.engine.LateWrites()
	switch {
	case cyclic:
		problems = append(problems, "The graph has a cycle. "+describeLateWrite(late[0]))
	case len(late) > 0:
		b.warn("The layers are not in execution order, so some neighbours are missed. " + describeLateWrite(late[0]))
	}
	return append(problems, b.engine.Faults...)
}

func describeLateWrite(write trtdata.LateWrite) string {
	return fmt.Sprintf("Layer %d (%s) reads %s, which only the later layer %d (%s) writes.",
		write.Reader.ID, nameOf(write.Reader), phrase.Abridge(write.Tensor, shortName),
		write.Writer.ID, nameOf(write.Writer))
}
