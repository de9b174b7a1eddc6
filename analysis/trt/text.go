package trt

import (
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

// namesInSentence is how many names of a list a sentence gives.
const namesInSentence = 3

// plural chooses the form of a word that agrees with a count.
func plural(count int, one, many string) string {
	if count == 1 {
		return one
	}
	return many
}

// sentences joins those that are not empty.
func sentences(all ...string) string {
	isEmpty := func(sentence string) bool { return sentence == "" }
	return strings.Join(slices.DeleteFunc(slices.Clone(all), isEmpty), " ")
}

func rounded(value float64) *float64 { return new(phrase.Round(value)) }

func ms(value float64) string { return phrase.Number(value) + " ms" }

// factor writes a ratio with three digits, such as 1.52x.
func factor(ratio float64) string { return phrase.Number(phrase.RoundTo(ratio, 3)) + "x" }

func nameOf(layer *trtdata.Layer) string { return phrase.Abridge(layer.Name, shortName) }

// abridged cuts a list of names down to the first few, each shortened.
func abridged(names []string, most int) []string {
	kept := make([]string, min(len(names), most))
	for i := range kept {
		kept[i] = phrase.Abridge(names[i], shortName)
	}
	return kept
}
