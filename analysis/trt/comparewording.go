package trt

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/engine/trtdata"
)

const (
	// noisePct is how far two profiles of one engine usually differ.
	noisePct = 3
	// layerCountPct is how far the numbers of layers must differ for the profiler's cost to favour one build.
	layerCountPct = 10
	// minPairedPct is the least of the time that two builds of one model have in common.
	minPairedPct = 50
	// clausesInSummary is how many gains, and how many losses, the summary names, and minClauseShare the smallest, against the largest.
	clausesInSummary, minClauseShare = 2, 0.15
	// driftPct is how far layers with the same tactic may move, in the median, before the conditions are in doubt.
	driftPct, minDriftLayers = 15, 5
)

func (c contest) summary() string {
	speedup := c.speedup()
	verdict := fmt.Sprintf("is %s times as fast", phrase.Number(phrase.RoundTo(speedup, 3)))
	switch {
	case math.Abs(speedup-1)*100 < noisePct:
		verdict = "is as fast as the baseline, within the noise"
	case speedup <= 0.5:
		verdict = fmt.Sprintf("takes %s times as long", phrase.Number(phrase.RoundTo(1/speedup, 3)))
	case speedup < 1:
		verdict = fmt.Sprintf("is %s slower", phrase.Percent(100/speedup-100))
	}
	sentence := fmt.Sprintf("The candidate %s: its layers add up to %s, against %s", verdict, ms(c.candidate.sumMs), ms(c.baseline.sumMs))
	if latency, known := c.latencySpeedup(); known {
		sentence += fmt.Sprintf(" (a whole inference takes %s against %s, a speed-up of %s)", ms(c.candidate.timing.Compute.Median), ms(c.baseline.timing.Compute.Median), phrase.Number(phrase.RoundTo(latency, 3)))
	}
	if ratio, differ := c.batchRatio(); differ {
		sentence += fmt.Sprintf(", for a batch of %d against %d, so the speed-up per item is %s", c.candidate.side().Batch, c.baseline.side().Batch, phrase.Number(phrase.RoundTo(speedup*ratio, 3)))
	}
	if paired := c.pairedPct(); paired < minPairedPct {
		return sentence + fmt.Sprintf(". Only %s of the time has a partner in the other build, so the files cannot tell where the difference comes from.", phrase.Percent(paired))
	}
	if drift, layers := c.drift(); layers > 0 {
		return sentence + fmt.Sprintf(". But %d layers with the same tactic and shapes take %s times as long, so the GPU, its clocks or its load differ: measure both builds under the same conditions.",
			layers, phrase.Number(phrase.RoundTo(drift, 3)))
	}
	if _, differ := c.batchRatio(); differ {
		return sentence + ". To see where they differ, compare them at one batch size."
	}
	if c.inputSizesDiffer() {
		return sentence + ". Their inputs differ in size, so they do different work: to see what else differs, compare them at one shape."
	}
	if c.gpusDiffer() {
		return sentence + ". They ran on different GPUs: to see what the builds change, compare them on one."
	}
	return sentence + "." + c.causes() + c.worstSentence()
}

// A clause is a set of matches that moved the time one way for one reason.
type clause struct {
	kind   ChangeKind
	isLoss bool
	// isHidden is set for matches with an opaque region.
	isHidden bool
	matches  []*match
	deltaMs  float64
}

// causes names the largest gains and losses. Reformats are netted, since one often replaces another.
func (c contest) causes() string {
	var clauses []*clause
	for _, m := range c.matches {
		kind := m.kind()
		isLoss := m.deltaMs > 0
		if kind == AddedReformat || kind == RemovedReformat || kind == KeptReformat {
			kind = KeptReformat
			isLoss = false
		} else if m.deltaMs == 0 {
			continue
		}
		isHidden := kind == Matched && m.hasRegion()
		at := slices.IndexFunc(clauses, func(known *clause) bool {
			return known.kind == kind && known.isLoss == isLoss && known.isHidden == isHidden
		})
		if at < 0 {
			at = len(clauses)
			clauses = append(clauses, &clause{kind: kind, isLoss: isLoss, isHidden: isHidden})
		}
		clauses[at].matches = append(clauses[at].matches, m)
		clauses[at].deltaMs = clauses[at].deltaMs + m.deltaMs
	}
	slices.SortStableFunc(clauses, func(a, b *clause) int { return cmp.Compare(math.Abs(b.deltaMs), math.Abs(a.deltaMs)) })
	var gains, losses []string
	for _, found := range clauses {
		side := &gains
		if found.deltaMs > 0 {
			side = &losses
		}
		if size := math.Abs(found.deltaMs); len(*side) < clausesInSummary && size >= minClauseShare*math.Abs(clauses[0].deltaMs) && size > c.baseline.sumMs/200 {
			*side = append(*side, ms(size)+" "+found.words())
		}
	}
	switch saves, loses := "saves "+phrase.Series(gains), "loses "+phrase.Series(losses); {
	case len(gains) > 0 && len(losses) > 0:
		return " It " + saves + ", but " + loses + "."
	case len(gains) > 0:
		return " It " + saves + "."
	case len(losses) > 0:
		return " It " + loses + "."
	}
	return ""
}

func (c *clause) words() string {
	count := len(c.matches)
	switch c.kind {
	case KeptReformat:
		var before, after, quantising int
		for _, m := range c.matches {
			before = before + len(m.baseline)
			after = after + len(m.candidate)
			if len(m.candidate) > 0 && m.candidate[0].IsQDQ() {
				quantising++
			}
		}
		return fmt.Sprintf("in reformats (%d against %d%s)", after, before, pick(quantising > 0 && c.deltaMs > 0, fmt.Sprintf(", of which %d are stand-alone Q/DQ", quantising), ""))
	case PrecisionChange:
		var targets []string
		for _, m := range c.matches {
			if _, to, _ := m.precisions(); !slices.Contains(targets, string(to)) {
				targets = append(targets, string(to))
			}
		}
		return fmt.Sprintf("in %s that went to %s%s", phrase.Count(count, "layer", "layers"), strings.Join(targets, " or "), pick(c.isLoss, " and got slower", ""))
	case LostFusion:
		return "where " + phrase.Count(count, "fusion was", "fusions were") + " lost"
	case GainedFusion:
		return "where " + phrase.Count(count, "fusion was", "fusions were") + " gained"
	case OnlyInBaseline, OnlyInCandidate:
		return fmt.Sprintf("in %s that only the %s has", phrase.Count(count, "layer", "layers"), pick(c.isLoss, "candidate", "baseline"))
	default:
		if c.isHidden {
			return "in " + phrase.Count(count, "opaque region", "opaque regions") + ", where the files cannot show what changed"
		}
		unknown := slices.ContainsFunc(c.matches, func(m *match) bool { from, to, _ := m.precisions(); return from == "" || to == "" })
		return "in " + phrase.Count(count, "layer", "layers") + pick(unknown, " with the same work, whose precision the files do not show", " with the same work and precision")
	}
}

// worstSentence names the largest single loss, if it is more than noise.
func (c contest) worstSentence() string {
	worst := slices.MaxFunc(c.matches, func(a, b *match) int { return cmp.Compare(a.deltaMs, b.deltaMs) })
	if 100*worst.deltaMs < noisePct*c.baseline.sumMs {
		return ""
	}
	facts := worst.differences()
	if len(worst.baseline) == 0 {
		facts = append([]string{"new"}, facts...)
	}
	return fmt.Sprintf(" The largest single loss, %s, is in %s%s.", ms(worst.deltaMs), nameOf(mainLayer(worst.candidate)), pick(len(facts) > 0, " ("+strings.Join(facts, ", ")+")", ""))
}

func (c contest) caveats() (all []string) {
	ours := c.baseline.allCaveats()
	theirs := c.candidate.allCaveats()
	for _, caveat := range ours {
		all = append(all, pick(slices.Contains(theirs, caveat), "Both: ", "Baseline: ")+caveat)
	}
	for _, caveat := range theirs {
		if !slices.Contains(ours, caveat) {
			all = append(all, "Candidate: "+caveat)
		}
	}
	add := func(applies bool, format string, args ...any) {
		if applies {
			all = append(all, fmt.Sprintf(format, args...))
		}
	}
	add(c.pairedPct() < minPairedPct, "These are different models, or one hides its layers in opaque regions. The split says little.")
	add(!c.byNodes && c.pairedPct() >= minPairedPct, "The two models name their nodes differently, so layers were paired by shape and order.")
	if before, after := c.baseline.inputs(), c.candidate.inputs(); len(before) > 0 && len(after) > 0 && before[0].Dims != nil && after[0].Dims != nil {
		add(!slices.Equal(before[0].Dims, after[0].Dims), "The first inputs have different shapes: %s and %s.", trtdata.Shape(before[0].Dims), trtdata.Shape(after[0].Dims))
	}
	add(c.gpusDiffer(), "The GPUs differ: %s and %s.", phrase.Shorten(c.baseline.setup.GPU, maxLabel), phrase.Shorten(c.candidate.setup.GPU, maxLabel))
	_, drifted := c.drift()
	add(drifted > 0, "Unchanged layers moved by more than %d%%, so the builds were measured under different conditions. That is in every figure here.", driftPct)
	_, hasLatency := c.latencySpeedup()
	ourCount := float64(len(c.baseline.working))
	theirCount := float64(len(c.candidate.working))
	add(!hasLatency && 100*math.Abs(ourCount-theirCount) > layerCountPct*ourCount,
		"The profiler adds a cost to each layer, which counts against the build with more (%d against %d here). Pass baseline_times and candidate_times for the true speed-up.", len(c.candidate.working), len(c.baseline.working))
	return all
}

func (b *build) allCaveats() []string {
	defects := b.defects()
	return append(defects[:min(len(defects), 2)], b.fileCaveats()...)
}

func (c contest) gpusDiffer() bool {
	return c.baseline.setup.GPU != "" && c.candidate.setup.GPU != "" && plainName(c.baseline.setup.GPU) != plainName(c.candidate.setup.GPU)
}

// inputSizesDiffer holds inputs of one name against each other. It counts values, since another layout is no other work.
func (c contest) inputSizesDiffer() bool {
	sizes := map[string]float64{}
	for _, input := range slices.Concat(c.baseline.inputs(), c.candidate.inputs()) {
		if input.Dims == nil || input.IsDynamic() {
			continue
		}
		if size, seen := sizes[input.Name]; seen && size != input.Elements() {
			return true
		}
		sizes[input.Name] = input.Elements()
	}
	return false
}

// plainName allows for TREx, which drops the spaces from a GPU's name.
func plainName(gpu string) string { return strings.ReplaceAll(gpu, " ", "") }

// drift is the median ratio of times over the layers that did not change at all. layers is 0 unless that ratio is far from 1.
func (c contest) drift() (ratio float64, layers int) {
	var ratios []float64
	for _, m := range c.matches {
		if len(m.baseline) == 1 && m.kind() == Matched {
			before := m.baseline[0]
			after := m.candidate[0]
			if before.Tactic != "" && before.Tactic == after.Tactic && len(before.Outputs) > 0 && len(after.Outputs) > 0 && slices.Equal(before.Outputs[0].Dims, after.Outputs[0].Dims) {
				ratios = append(ratios, msOf(after)/msOf(before))
			}
		}
	}
	if len(ratios) < minDriftLayers {
		return 1, 0
	}
	ratio = trtdata.SpreadOf(ratios).Median
	if math.Abs(ratio-1)*100 <= driftPct {
		return 1, 0
	}
	return ratio, len(ratios)
}

func (c contest) nextSteps(before, after review) (steps []string) {
	for _, found := range after.leads {
		if before.rulesOut(found.id) && len(steps) < clausesInSummary && c.pairedPct() >= minPairedPct && !slices.ContainsFunc(steps, func(step string) bool { return strings.HasSuffix(step, found.action) }) {
			steps = append(steps, "In the candidate, "+found.title+". "+found.action)
		}
	}
	ours := c.baseline.missingInputs(false)
	theirs := c.candidate.missingInputs(false)
	switch {
	case len(theirs) > 0:
		steps = append(steps, pick(len(ours) > 0, "Capture both builds again. ", "Capture the candidate again. ")+theirs[0])
	case len(ours) > 0:
		steps = append(steps, "Capture the baseline again. "+ours[0])
	}
	return append(steps, "For a changed layer's tensors and tactic, pass its id and that build's files to inspect_trt_layers.")
}
