package trt

import (
	"fmt"
	"slices"
	"strings"

	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/engine/trtdata"
)

// These are the lengths to which names from users' files are cut. A layer stays addressable by its id.
const (
	maxLabel  = 80
	shortName = 80  // in a sentence or beside others
	rowName   = 160 // in a row of its own
)

func pick(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}

// joinSentences leaves a space after the last one, for the sentence that follows.
func joinSentences(sentences []string) string {
	if len(sentences) == 0 {
		return ""
	}
	return strings.Join(sentences, " ") + " "
}

func rounded(value float64) *float64 { return new(phrase.Round(value)) }

func ms(value float64) string { return phrase.Number(value) + " ms" }

func nameOf(layer *trtdata.Layer) string { return phrase.Abridge(layer.Name, shortName) }

// abridged cuts a list of names down to the first few, each shortened.
func abridged(names []string, most int) []string {
	kept := make([]string, min(len(names), most))
	for i := range kept {
		kept[i] = phrase.Abridge(names[i], shortName)
	}
	return kept
}

// byVersion chooses advice. TensorRT 11 has no precision flags, and other defaults for measuring.
func (b *build) byVersion(before11, from11 string) string {
	switch {
	case b.version.AtLeast(11):
		return from11
	case b.version.Before(11, 0):
		return before11
	}
	return before11 + " On TensorRT 11: " + strings.ToLower(from11[:1]) + from11[1:]
}

// byTyping chooses advice on precision. A strongly typed build takes its types from the model, as every build does from TensorRT 11 on.
func (b *build) byTyping(byFlags, byModel string) string {
	if slices.Contains(b.setup.Arguments, "--stronglyTyped") {
		return byModel
	}
	return b.byVersion(byFlags, byModel)
}

// since chooses between what a release brought and what did the job before it. It names both if the files leave the version open.
func (b *build) since(major, minor int, newer, older string) string {
	switch {
	case b.version.Before(major, minor):
		return older
	case b.version.AtLeast(major + 1), b.version.AtLeast(major) && b.version.Text != "" && b.version.Minor != nil:
		return newer
	}
	return fmt.Sprintf("%s (before TensorRT %d.%d, %s)", newer, major, minor, older)
}
