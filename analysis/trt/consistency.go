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

const (
	// namesInMismatch is how many unmatched names a sentence gives.
	namesInMismatch = 3
	// sameRunTolerance is how far the medians of a log and of a times file may differ. Those of one run are equal.
	sameRunTolerance = 0.05
)

// describeGaps words what a join left over. side names the file that has the times.
func (b *build) describeGaps(join trtdata.Join, side string) (gaps []string) {
	if len(join.LoneLayers) > 0 {
		var names []string
		for _, layer := range join.LoneLayers {
			names = append(names, phrase.Abridge(layer.Name, shortName))
		}
		gaps = append(gaps, fmt.Sprintf("%d of the %d layers %s no row in the %s: %s.",
			len(names), len(join.Layers), pick(len(names) == 1, "has", "have"), side, phrase.List(names, namesInMismatch)))
	}
	if len(join.LoneRows) > 0 {
		var names []string
		lone := 0.0
		matched := 0.0
		for _, row := range slowestRows(join.LoneRows) {
			names = append(names, phrase.Abridge(row.Name, shortName))
			lone = lone + row.AverageMs
		}
		for _, row := range join.Rows {
			if row != nil {
				matched += row.AverageMs
			}
		}
		gaps = append(gaps, fmt.Sprintf("%s of the %s, with %s ms of its %s ms, %s no layer: %s.", phrase.Count(len(names), "row", "rows"), side,
			phrase.Number(lone), phrase.Number(lone+matched), pick(len(names) == 1, "matches", "match"), phrase.List(names, namesInMismatch)))
	}
	return gaps
}

func slowestRows(rows []*trtdata.Row) []*trtdata.Row {
	return slices.SortedStableFunc(slices.Values(rows), func(a, b *trtdata.Row) int { return cmp.Compare(b.AverageMs, a.AverageMs) })
}

// checkLog holds the log's own table, layers and bindings against the other files.
func (b *build) checkLog(log *trtfile.Contents) {
	if b.engine == nil || len(b.mismatches) > 0 {
		return
	}
	isNamed := func(port trtdata.Port) bool {
		return slices.ContainsFunc(b.engine.Ports, func(own trtdata.Port) bool { return own.Name == port.Name })
	}
	switch {
	case log.Profile != nil && log.Profile != b.profile:
		b.mismatches = b.describeGaps(b.engine.Join(log.Profile), "log's table")
	case log.Engine != nil && log.Engine != b.engine && !haveSameNames(b.engine, log.Engine):
		b.warnings = append(b.warnings, "The log lists other layers than the layer info does, so its latency may be that of another build.")
	}
	if len(b.setup.Ports) > 0 && len(b.engine.Ports) > 0 && !slices.ContainsFunc(b.setup.Ports, isNamed) {
		b.mismatches = append(b.mismatches, fmt.Sprintf("The log and the layer info share no input or output: one has %s, and the other %s.",
			phrase.Abridge(b.setup.Ports[0].Name, shortName), phrase.Abridge(b.engine.Ports[0].Name, shortName)))
	}
}

// reconcileTimings prefers the log, whose enqueue times are exact, and adds the variation that only single runs give.
func (b *build) reconcileTimings(logged, listed *trtdata.Timing) {
	if logged == nil || listed == nil {
		return
	}
	if math.Abs(logged.Compute.Median-listed.Compute.Median) > sameRunTolerance*logged.Compute.Median {
		b.warnings = append(b.warnings, fmt.Sprintf("The log and the times file are of different runs: their GPU compute times are %s and %s ms. The log's is used.",
			phrase.Number(logged.Compute.Median), phrase.Number(listed.Compute.Median)))
		return
	}
	logged.VariationPct = cmp.Or(listed.VariationPct, logged.VariationPct)
	logged.Runs = cmp.Or(logged.Runs, listed.Runs)
}

// defects lists what is wrong within a file that could still be read.
func (b *build) defects() (problems []string) {
	if b.profile != nil {
		problems = b.profile.Inconsistencies()
	}
	if b.engine == nil {
		return problems
	}
	if late, cyclic := b.engine.LateWrites(); cyclic {
		problems = append(problems, "The graph has a cycle. "+describeLateWrite(late[0]))
	} else if len(late) > 0 {
		b.warnings = append(b.warnings, "The layers are not in execution order, so some neighbours are missed. "+describeLateWrite(late[0]))
	}
	return append(problems, b.engine.Faults...)
}

func describeLateWrite(write trtdata.LateWrite) string {
	return fmt.Sprintf("Layer %d (%s) reads %s, which only the later layer %d (%s) writes.", write.Reader.ID, phrase.Abridge(write.Reader.Name, shortName),
		phrase.Abridge(write.Tensor, shortName), write.Writer.ID, phrase.Abridge(write.Writer.Name, shortName))
}
