package report

import (
	"context"
	"encoding/json"
	"io"
	"reflect"
	"regexp"
	"slices"

	"gpudiag/analysis"
	"gpudiag/analysis/mismatch"
	"gpudiag/analysis/ncu"
	"gpudiag/analysis/timeline"
	"gpudiag/analysis/trt"
	"gpudiag/internal/progress"
	"gpudiag/internal/version"
)

const (
	// formatVersion changes only if a field of report.json changes its meaning. New fields leave it alone.
	formatVersion = 1
	// everyRow asks an analysis for all of a list that it will give.
	everyRow = 1 << 20
)

// A record is the content of report.json, and all that the other two files are made from.
type record struct {
	FormatVersion int             `json:"format_version"`
	Version       string          `json:"gpudiag_version"`
	Notes         string          `json:"notes,omitempty"`
	Mismatch      *mismatchRecord `json:"mismatch,omitempty"`
	Timeline      *timelineRecord `json:"timeline,omitempty"`
	TRT           *trtRecord      `json:"trt,omitempty"`
	Ncu           *ncuRecord      `json:"ncu,omitempty"`
}

// origin says where an analysis came from.
type origin struct {
	// Input is the main file or folder, as it was given.
	Input   string  `json:"input"`
	Command command `json:"command"`
}

type mismatchRecord struct {
	origin
	mismatch.Diagnosis
}

type timelineRecord struct {
	origin
	timeline.Analysis
	// List is the list whose full length Total gives.
	List     string  `json:"list"`
	Activity []strip `json:"strips"`
}

type trtRecord struct {
	origin
	trt.Full
}

type ncuRecord struct {
	origin
	ncu.Full
}

// gather runs one analysis at a time, since each may fill the memory.
func gather(ctx context.Context, request Request) (*record, error) {
	r := &record{FormatVersion: formatVersion, Version: version.Number, Notes: request.Notes}
	var err error
	r.Mismatch, err = run(ctx, "mismatch", request.Mismatch, recordMismatch)
	if err != nil {
		return nil, err
	}
	r.Timeline, err = run(ctx, "timeline", request.Timeline, recordTimeline)
	if err != nil {
		return nil, err
	}
	r.TRT, err = run(ctx, "trt", request.TRT, recordTRT)
	if err != nil {
		return nil, err
	}
	r.Ncu, err = run(ctx, "ncu", request.Ncu, recordNcu)
	if err != nil {
		return nil, err
	}
	makeStorable(reflect.ValueOf(r))
	return r, nil
}

// run names the argument in an error, since an analysis's own message does not know that it is nested.
func run[Wanted, Result any](ctx context.Context, name string, wanted *Wanted, analyze func(context.Context, Wanted) (*Result, error)) (*Result, error) {
	if wanted == nil {
		return nil, nil
	}
	progress.Report(ctx, "analysing "+name)
	result, err := analyze(ctx, *wanted)
	if err != nil {
		coded := analysis.Coded(err)
		return nil, analysis.Errorf(coded.Code, "in %s, %s", name, coded.Message)
	}
	return result, nil
}

func recordMismatch(ctx context.Context, request mismatch.Request) (*mismatchRecord, error) {
	request.Offset = nil
	request.Limit = 0
	found, err := mismatch.Bisect(ctx, request)
	found.Boundaries, found.All, found.Warnings = found.All, nil, withoutPaging(found.Warnings)
	return &mismatchRecord{mismatchOrigin(request), found}, err
}

func recordTimeline(ctx context.Context, request timeline.Request) (*timelineRecord, error) {
	request.List = ""
	request.InFull = true
	request.Findings = everyRow
	request.Buckets = storedBuckets
	found, err := timeline.Analyze(ctx, request)
	r := &timelineRecord{origin: timelineOrigin(request), Analysis: found, List: "top_kernels"}
	if len(found.Ranks) > 0 {
		r.List = "ranks"
	}
	for _, device := range found.Strips {
		r.Activity = append(r.Activity, stripOf(device))
	}
	r.Strips, r.Warnings = nil, withoutPaging(found.Warnings)
	return r, err
}

func recordTRT(ctx context.Context, source trt.Source) (*trtRecord, error) {
	found, err := trt.AnalyzeInFull(ctx, source)
	return &trtRecord{trtOrigin(source), found}, err
}

func recordNcu(ctx context.Context, selection ncu.Selection) (*ncuRecord, error) {
	found, err := ncu.AnalyzeInFull(ctx, selection)
	return &ncuRecord{ncuOrigin(selection.Report, found.Kernel.ID), found}, err
}

var pagingAdvice = regexp.MustCompile(`^\w+ lists \d+ of \d+\. Pass offset `)

// withoutPaging drops the warnings about an answer's next page. The report's tables say what they leave out.
func withoutPaging(warnings []string) []string {
	return slices.DeleteFunc(warnings, pagingAdvice.MatchString)
}

func (r *record) writeJSON(out io.Writer) error { return json.NewEncoder(out).Encode(r) }
