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
	"gpudiag/analysis/internal/input"
)

const (
	// These bound a pair's lists, so that several pairs fit in an answer.
	maxProblems  = 6
	maxUnmatched = 8
)

var pairList = page.List{Name: "pairs", DefaultLimit: 20, Budget: 9000}

// Status is the outcome of a validation.
type Status string

// The outcomes. Only a folder can be Partial.
const (
	Passed  Status = "passed"
	Partial Status = "partial"
	Failed  Status = "failed"
)

// Validation is the answer to whether files are valid and belong together.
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

// Validate checks layer info and profiles. offset and limit page the pairs, and a zero limit is the tool's default.
// A broken or mismatched file is a failed answer. Only one that cannot be reached, or is for another tool, is an error.
func Validate(ctx context.Context, source Source, offset, limit int) (Validation, error) {
	answer, err := source.validate(ctx)
	if err != nil {
		return Validation{}, err
	}
	pairs, warnings := page.Cut(pairList, page.Range{Offset: offset, Limit: limit}, answer.Pairs, page.AsIs)
	answer.Pairs = pairs
	answer.Warnings = append(answer.Warnings, warnings...)
	return answer, nil
}

// validate is the whole answer, with every pair.
func (s Source) validate(ctx context.Context) (answer Validation, err error) {
	answer.Pairs, answer.NextSteps, err = s.validatePairs(ctx)
	if err != nil {
		return Validation{}, err
	}
	if len(answer.Pairs) == 0 {
		return Validation{}, analysis.Errorf(analysis.NotFound,
			"%s has a log or times, but no layer info or profile to validate. Pass the folder to analyze_trt.",
			s.Folder)
	}
	failedFirst := func(a, b Pair) int { return trueFirst(a.Status == Failed, b.Status == Failed) }
	slices.SortStableFunc(answer.Pairs, failedFirst)
	answer.Total = len(answer.Pairs)

	if len(answer.Pairs) == 1 {
		only := &answer.Pairs[0]
		answer.Status = only.Status
		answer.Summary = pairSummary(*only)
		answer.Warnings = only.Warnings
		only.Warnings = nil
	} else {
		answer.Status, answer.Summary = folderVerdict(answer.Pairs)
	}
	if answer.Status != Failed {
		answer.NextSteps = append(answer.NextSteps, "Call analyze_trt with the same arguments.")
	}
	return answer, input.Cancelled(ctx)
}

// validatePairs also gives the next steps of the first pair that has any.
func (s Source) validatePairs(ctx context.Context) (pairs []Pair, nextSteps []string, err error) {
	sets, err := s.fileSets(ctx)
	if err != nil {
		return nil, nil, err
	}
	for _, set := range sets {
		for _, err := range set.errors() {
			if s.Folder == "" && !failsValidation(err) {
				return nil, nil, err
			}
		}
		b, err := set.join(ctx, s)
		if err != nil {
			return nil, nil, err
		}
		if b.mode == "" && !set.hasLayerFiles() {
			continue // a log or times file of its own
		}
		pair := b.validate()
		pairs = append(pairs, pair)
		if len(nextSteps) == 0 {
			nextSteps = b.stepsAfter(pair)
		}
	}
	return pairs, nextSteps, nil
}

// failsValidation tells a fault of the file, which is an answer, from a fault of the call, which is an error.
func failsValidation(err error) bool {
	if _, isForeign := errors.AsType[trtfile.ForeignError](err); isForeign {
		return false
	}
	code := analysis.Coded(err).Code
	return isWrongRole(err) || code == analysis.Malformed || code == analysis.UnsupportedFormat
}

func (b *build) validate() Pair {
	pair := Pair{
		Label:      b.label,
		Status:     Passed,
		Mode:       b.mode,
		LayerCount: len(b.layers),
		Layers:     b.fileName(trtfile.Layers),
		Profile:    b.fileName(trtfile.Profile),
	}
	for _, err := range b.errors() {
		pair.Problems = append(pair.Problems, analysis.Coded(err).Message)
	}
	if len(pair.Problems) > 0 {
		pair.Status = Failed
		pair.Mode = b.intendedMode()
		return pair
	}

	if b.mode != ProfileOnly {
		pair.LayersDialect = b.engine.Dialect
		if !b.engine.Detailed {
			pair.LayersDialect += ", names only"
		}
	}
	if b.profile != nil {
		pair.ProfileDialect = b.profile.Dialect
		pair.Samples = b.profile.Count
	}
	pair.Problems = slices.Concat(b.mismatches, b.findDefects())
	if len(pair.Problems) > 0 {
		pair.Status = Failed
		pair.Unmatched = b.unmatched()
	}
	if more := len(pair.Problems) - maxProblems; more > 0 {
		pair.Problems = append(pair.Problems[:maxProblems], fmt.Sprintf("There are at least %d more.", more))
	}
	pair.Warnings = b.fileWarnings()
	return pair
}

// intendedMode goes by the files that were passed, for a set of which some could not be read.
func (s *fileSet) intendedMode() Mode {
	switch {
	case !s.has(trtfile.Layers):
		return ProfileOnly
	case !s.has(trtfile.Profile):
		return LayerOnly
	}
	return LayerProfile
}

func (b *build) unmatched() *Unmatched {
	if b.joined.IsClean() {
		return nil
	}
	unmatched := &Unmatched{
		LayerCount: len(b.joined.UnmatchedLayers),
		Layers:     b.refsTo(b.joined.UnmatchedLayers, maxUnmatched),
		RowCount:   len(b.joined.UnmatchedRows),
	}
	totalMs := 0.0
	for _, row := range slowestRows(b.joined.UnmatchedRows) {
		totalMs += row.AverageMs
		if len(unmatched.Rows) < maxUnmatched {
			listed := LoneRow{Name: phrase.Abridge(row.Name, shortName), AvgMs: row.AverageMs}
			unmatched.Rows = append(unmatched.Rows, listed)
		}
	}
	if b.isTimed() {
		unmatched.TimeMs = phrase.Round(totalMs)
		unmatched.TimePct = phrase.Round(100 * totalMs / b.sumMs)
	}
	return unmatched
}

func (b *build) stepsAfter(pair Pair) []string {
	switch {
	case slices.ContainsFunc(b.errors(), isWrongRole):
		return []string{"Call again with each file under its own argument."}
	case pair.Status == Failed:
		return []string{"Export both files together, in one run: " + b.exportCommand()}
	}
	return b.exportSteps(b.missingLayerData())
}

const noProofOfOneBuild = "That does not prove that they are from the same build."

func pairSummary(pair Pair) string {
	switch {
	case pair.Unmatched != nil:
		return "Failed: the layer info and the profile are from different builds. " +
			phrase.Shorten(pair.Problems[0], 500)
	case pair.Status == Failed:
		return "Failed. " + phrase.Shorten(pair.Problems[0], 500)
	case pair.Mode == LayerOnly:
		return fmt.Sprintf("Passed: the layer info is valid (%s). There is no profile to check it against.",
			phrase.Count(pair.LayerCount, "layer", "layers"))
	case pair.Mode == ProfileOnly:
		return fmt.Sprintf("Passed: the profile is valid (%s). There is no layer info to check it against.",
			phrase.Count(pair.LayerCount, "row", "rows"))
	}
	return fmt.Sprintf("Passed: the layer info and the profile are consistent (%s by name). %s",
		phrase.Count(pair.LayerCount, "layer matches", "layers match"), noProofOfOneBuild)
}

func folderVerdict(pairs []Pair) (status Status, summary string) {
	var failed []string
	for _, pair := range pairs {
		if pair.Status == Failed {
			failed = append(failed, pair.Label)
		}
	}
	labels := phrase.List(failed, 5)
	switch len(failed) {
	case 0:
		return Passed, fmt.Sprintf("Passed: all %d sets of files are valid, and each pair is consistent. %s",
			len(pairs), noProofOfOneBuild)
	case len(pairs):
		return Failed, fmt.Sprintf("All %d pairs failed: %s.", len(pairs), labels)
	}
	return Partial, fmt.Sprintf("%d of %d pairs passed. Failed: %s.", len(pairs)-len(failed), len(pairs), labels)
}
