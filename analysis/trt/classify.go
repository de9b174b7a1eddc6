package trt

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/engine/trtfile"
)

// mostlyTinyPct is the share of tiny kernels from which a profile alone points at launches.
const mostlyTinyPct = 50

// Classify says whether an engine waits for launches, for copies or for its kernels, from any one of trtexec's files.
func Classify(ctx context.Context, path string) (analysis.Classification, error) {
	contents, err := trtfile.Read(ctx, path)
	if err != nil {
		return analysis.Classification{}, err
	}
	if contents.Role == trtfile.Config {
		return analysis.Classification{}, analysis.Errorf(analysis.UnsupportedFormat, "%s is a Hugging Face config, which holds no measurement. Pass a trtexec log, times file or profile.", path)
	}
	set := &fileSet{files: map[trtfile.Role]*trtfile.File{contents.Role: {Path: path, Role: contents.Role, Contents: contents}}}
	b, err := set.open(Source{})
	if err != nil {
		return analysis.Classification{}, err
	}
	answer := analysis.Classification{Class: analysis.Unknown, Confidence: analysis.Low}
	switch {
	case b.setup.Failed:
		answer.Summary, answer.NextSteps = b.failure().sentence(), []string{b.failureRemedy()}
	case b.timing != nil:
		answer = b.classifyTiming(b.review())
	case b.isTimed():
		answer = b.classifyProfile()
	default:
		answer.Summary = "The file has no times, so it cannot tell what limits the engine."
		answer.NextSteps = []string{"Time whole inferences, and pass the log: " + b.measure(way{transfers: true})}
	}
	answer.Warnings = slices.Concat(answer.Warnings, contents.Warnings, b.timingCaveats())
	return answer, nil
}

// streamsBlurClass reports whether the engine could be enqueue- or transfer-bound, although neither rule fires.
func (b *build) streamsBlurClass() bool {
	return b.timing != nil && (b.streamsCouldHide(enqueueLine, b.timing.Enqueue) || b.streamsCouldHide(1, b.timing.H2D, b.timing.D2H))
}

func (b *build) oneStreamStep() string {
	single := *b
	single.setup.Arguments = slices.DeleteFunc(slices.Clone(b.setup.Arguments), func(flag string) bool {
		return strings.HasPrefix(flag, "--streams") || strings.HasPrefix(flag, "--infStreams")
	})
	return "To settle the class, measure with one stream: " + single.measure(way{cudaGraph: b.usedCUDAGraph(), transfers: b.measuredCopies()})
}

func (b *build) classOf(r review) analysis.Class {
	for _, found := range r.leads {
		switch found.id {
		case enqueueBound.id:
			return analysis.Launch
		case transferBound.id:
			return analysis.Transfer
		}
	}
	if b.streamsBlurClass() {
		return analysis.Unknown
	}
	return analysis.Kernel
}

func (b *build) classifyTiming(r review) analysis.Classification {
	t := b.timing
	answer := analysis.Classification{Class: b.classOf(r), Evidence: []analysis.Evidence{phrase.Fact("gpu_compute_median", t.Compute.Median, "ms")}}
	var others []string
	for _, part := range []struct {
		name, words string
		median      *float64
	}{{"enqueue_median", "to enqueue", median(t.Enqueue)}, {"h2d_median", "to copy in", median(t.H2D)}, {"d2h_median", "to copy out", median(t.D2H)}} {
		if part.median != nil {
			answer.Evidence, others = append(answer.Evidence, phrase.Fact(part.name, *part.median, "ms")), append(others, ms(*part.median)+" "+part.words)
		}
	}
	if unstable := r.lead(unstableTiming.id); unstable != nil {
		answer.Warnings = []string{phrase.Capitalize(unstable.title) + "."}
	}
	if answer.Class == analysis.Launch || answer.Class == analysis.Transfer {
		found := r.lead(pick(answer.Class == analysis.Launch, enqueueBound.id, transferBound.id))
		answer.Summary = fmt.Sprintf("The engine %s %s: %s. %s", pick(found.confidence == analysis.Low, "may be", "is"), pick(answer.Class == analysis.Launch, "enqueue-bound", "transfer-bound"), found.title, found.hypothesis)
		answer.Confidence = found.confidence
		answer.NextSteps = []string{found.action}
		return answer
	}
	answer.Summary = "The time is in the engine's kernels: " + ms(t.Compute.Median) + " of GPU compute" + pick(len(others) > 0, ", against "+phrase.Series(others), "") + "."
	answer.Confidence = phrase.HighIf(b.measuredCopies())
	if t.Enqueue == nil {
		answer.Confidence = analysis.Low
		answer.Warnings = append(answer.Warnings, "The file has no enqueue times, so launches are not ruled out.")
	}
	answer.NextSteps = []string{pick(b.isTimed(), "Pass this file to analyze_trt as log, for the layers that take the time.", "Pass layer info and a profile to analyze_trt. To make them: "+b.captureLayers())}
	if answer.Class == analysis.Unknown {
		answer.Confidence, answer.NextSteps = analysis.Low, []string{b.oneStreamStep()}
		answer.Summary = fmt.Sprintf("The file cannot tell: %d streams stretch the GPU compute time of %s, so the %s may limit the throughput.",
			b.setup.Streams, ms(t.Compute.Median), phrase.Series(others))
	}
	return answer
}

// classifyProfile has no enqueue or copy times to go by, only how short the layers are.
func (b *build) classifyProfile() analysis.Classification {
	tiny := tinyLayers(b)
	share := b.sharePct(tiny...)
	answer := analysis.Classification{
		Class: analysis.Kernel, Confidence: analysis.Low,
		Evidence: []analysis.Evidence{phrase.Fact("layer_sum", b.sumMs, "ms"), phrase.Fact("working_layers", float64(len(b.working)), "layer"), phrase.Fact("tiny_layer_share", share, "%")},
		Notes: analysis.Notes{
			Warnings:  []string{"A profile times neither enqueues nor copies, so it cannot rule them out."},
			NextSteps: []string{"Pass the profile to analyze_trt, for the layers that take the time.", "To settle the class, time whole inferences and pass the log: " + b.measure(way{transfers: true})},
		},
	}
	verdict := "is probably in its kernels"
	switch {
	case share >= mostlyTinyPct:
		answer.Class = analysis.Launch
		verdict = "probably goes to launches"
	case share < minTinyPct:
		answer.Confidence = analysis.Medium
	}
	answer.Summary = fmt.Sprintf("The engine's time %s: its layers add up to %s, of which %s is in layers of under %g us.", verdict, ms(b.sumMs), phrase.Percent(share), tinyMs*1000)
	return answer
}
