package trt

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/page"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/engine/trtfile"
)

const (
	// maxProblems and maxUnmatched bound a pair's lists, so that several pairs fit in an answer.
	maxProblems, maxUnmatched = 6, 8
	pairsBudget               = 9000
)

// Status is the outcome of a validation.
type Status string

// The outcomes. Only a folder can be Partial.
const (
	Passed  Status = "passed"
	Partial Status = "partial"
	Failed  Status = "failed"
)

// Validation is the answer to whether files are sound and belong together.
type Validation struct {
	Summary string `json:"summary"`
	Status  Status `json:"status" jsonschema_description:"passed, failed, or partial if only some of a folder's pairs passed."`
	Total   int    `json:"total" jsonschema_description:"How many pairs there are."`
	Pairs   []Pair `json:"pairs" jsonschema_description:"Failed pairs first."`
	analysis.Notes
}

// Pair is the verdict on one build's layer info and profile.
type Pair struct {
	Label          string     `json:"label"`
	Status         Status     `json:"status"`
	Mode           Mode       `json:"mode" jsonschema_description:"layer_profile, names_only, layer_only or profile_only."`
	LayerCount     int        `json:"layer_count,omitempty" jsonschema_description:"Absent if no file could be read."`
	Layers         string     `json:"layers,omitempty"`
	LayersDialect  string     `json:"layers_dialect,omitempty"`
	Profile        string     `json:"profile,omitempty"`
	ProfileDialect string     `json:"profile_dialect,omitempty"`
	Samples        int        `json:"samples,omitempty" jsonschema_description:"How many runs the profile averages."`
	Problems       []string   `json:"problems" jsonschema_description:"Why it failed."`
	Unmatched      *Unmatched `json:"unmatched,omitempty"`
	Warnings       []string   `json:"warnings,omitempty" jsonschema_description:"For a folder: what limits this pair."`
}

// Unmatched is what a join left over.
type Unmatched struct {
	LayerCount int        `json:"layer_count"`
	Layers     []LayerRef `json:"layers,omitempty" jsonschema_description:"The first layers without a row."`
	RowCount   int        `json:"row_count"`
	Rows       []LoneRow  `json:"rows,omitempty" jsonschema_description:"The slowest rows without a layer."`
	TimeMs     float64    `json:"time_ms" jsonschema_description:"Of all such rows."`
	TimePct    float64    `json:"time_pct"`
}

// LoneRow is a row of a profile that matches no layer.
type LoneRow struct {
	Name  string  `json:"name"`
	AvgMs float64 `json:"avg_ms"`
}

// Validate checks layer info and profiles. A broken or mismatched file is a failed answer; only one that cannot be reached, or is for another tool, is an error.
func Validate(ctx context.Context, source Source, offset, limit int) (Validation, error) {
	sets, err := source.fileSets(ctx)
	if err != nil {
		return Validation{}, err
	}
	var pairs []Pair
	var answer Validation
	for _, set := range sets {
		if at := slices.IndexFunc(set.errors(), isCallersMistake); at >= 0 && source.Folder == "" {
			return Validation{}, set.errors()[at]
		}
		b, err := set.join(source)
		if err != nil {
			return Validation{}, err
		}
		if b.mode == "" && !set.hasLayerFiles() {
			continue // a log or times file of its own
		}
		pair := b.validate()
		pairs = append(pairs, pair)
		if len(answer.NextSteps) == 0 {
			answer.NextSteps = b.stepsAfter(pair)
		}
	}
	if len(pairs) == 0 {
		return Validation{}, analysis.Errorf(analysis.NotFound, "%s has a log or times, but no layer info or profile to validate. Pass the folder to analyze_trt.", source.Folder)
	}
	answer.Status, answer.Summary = verdictOn(pairs)
	if len(pairs) == 1 {
		answer.Warnings, pairs[0].Warnings = pairs[0].Warnings, nil
	}
	if answer.Status != Failed {
		answer.NextSteps = append(answer.NextSteps, "Call analyze_trt with the same arguments.")
	}
	request := page.Request{List: "pairs", Offset: offset, Limit: limit, Budget: pairsBudget}
	from, to := request.Range(len(pairs))
	listed, cut := page.Fit(request, pairs[from:to], len(pairs))
	answer.Total = len(pairs)
	answer.Pairs = listed
	answer.Warnings = append(answer.Warnings, cut...)
	return answer, nil
}

func isCallersMistake(err error) bool {
	_, isMisplaced := errors.AsType[misplaced](err)
	_, isForeign := errors.AsType[trtfile.ForeignError](err)
	code := analysis.Coded(err).Code
	return isForeign || !isMisplaced && code != analysis.Malformed && code != analysis.UnsupportedFormat
}

func (b *build) validate() Pair {
	pair := Pair{Label: b.label, Status: Passed, Mode: b.mode, LayerCount: len(b.layers)}
	layers := b.files[trtfile.Layers]
	profile := b.files[trtfile.Profile]
	if layers != nil {
		pair.Layers = fileName(layers)
	}
	if profile != nil {
		pair.Profile = fileName(profile)
	}
	for _, err := range b.errors() {
		pair.Problems = append(pair.Problems, analysis.Coded(err).Message)
	}
	if len(pair.Problems) > 0 {
		// What was read does not show what was meant.
		pair.Status, pair.Mode = Failed, Mode(pick(layers == nil, string(ProfileOnly), pick(profile == nil, string(LayerOnly), string(LayerProfile))))
		return pair
	}
	if b.mode != ProfileOnly {
		pair.LayersDialect = b.engine.Dialect + pick(b.engine.Detailed, "", ", names only")
	}
	if b.profile != nil {
		pair.ProfileDialect = b.profile.Dialect
		pair.Samples = b.profile.Count
	}
	pair.Problems = slices.Concat(b.mismatches, b.defects())
	if len(pair.Problems) > 0 {
		pair.Status, pair.Unmatched = Failed, b.unmatched()
	}
	if more := len(pair.Problems) - maxProblems; more > 0 {
		pair.Problems = append(pair.Problems[:maxProblems], fmt.Sprintf("There are at least %d more.", more))
	}
	pair.Warnings = b.fileCaveats()
	return pair
}

func (b *build) unmatched() *Unmatched {
	if b.joined.IsClean() {
		return nil
	}
	unmatched := &Unmatched{LayerCount: len(b.joined.LoneLayers), Layers: refsTo(b.joined.LoneLayers, maxUnmatched), RowCount: len(b.joined.LoneRows)}
	total := 0.0
	for i, row := range slowestRows(b.joined.LoneRows) {
		total += row.AverageMs
		if i < maxUnmatched {
			unmatched.Rows = append(unmatched.Rows, LoneRow{phrase.Abridge(row.Name, shortName), row.AverageMs})
		}
	}
	if b.isTimed() {
		unmatched.TimeMs = phrase.Round(total)
		unmatched.TimePct = phrase.Round(100 * total / b.sumMs)
	}
	return unmatched
}

func (b *build) stepsAfter(pair Pair) []string {
	isMisplaced := func(err error) bool { _, is := errors.AsType[misplaced](err); return is }
	switch {
	case slices.ContainsFunc(b.errors(), isMisplaced):
		return []string{"Call again with each file under its own argument."}
	case pair.Status == Failed:
		return []string{"Export both files together, in one run: " + b.captureLayers()}
	}
	return b.missingInputs(false)
}

// verdictOn also puts the failed pairs first.
func verdictOn(pairs []Pair) (Status, string) {
	slices.SortStableFunc(pairs, func(a, b Pair) int { return min(len(b.Problems), 1) - min(len(a.Problems), 1) })
	var failed []string
	for _, pair := range pairs {
		if pair.Status == Failed {
			failed = append(failed, pair.Label)
		}
	}
	first := pairs[0]
	switch {
	case len(pairs) == 1 && len(failed) == 1:
		return Failed, pick(first.Unmatched != nil, "The layer info and the profile are not of one build. ", "Validation failed. ") + phrase.Shorten(first.Problems[0], 500)
	case len(pairs) == 1 && first.Mode == LayerOnly:
		return Passed, fmt.Sprintf("The layer info is sound: %s. There is no profile to check it against.", phrase.Count(first.LayerCount, "layer", "layers"))
	case len(pairs) == 1 && first.Mode == ProfileOnly:
		return Passed, fmt.Sprintf("The profile is sound: %s. There is no layer info to check it against.", phrase.Count(first.LayerCount, "row", "rows"))
	case len(pairs) == 1:
		return Passed, fmt.Sprintf("The layer info and the profile are consistent: their %s by name. Files cannot prove that they are of one build.", phrase.Count(first.LayerCount, "layer matches", "layers match"))
	case len(failed) == 0:
		return Passed, fmt.Sprintf("All %d sets of files are sound, and each pair is consistent. Files cannot prove that they are of one build.", len(pairs))
	case len(failed) == len(pairs):
		return Failed, fmt.Sprintf("All %d pairs failed: %s.", len(pairs), phrase.List(failed, 5))
	}
	return Partial, fmt.Sprintf("%d of %d pairs passed. Failed: %s.", len(pairs)-len(failed), len(pairs), phrase.List(failed, 5))
}
