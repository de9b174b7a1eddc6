// Package triage classifies a file of any subject, by handing it to the analyzer that reads it.
package triage

import (
	"context"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/input"
	"gpudiag/analysis/ncu"
	"gpudiag/analysis/timeline"
	"gpudiag/analysis/trt"
)

// Request names a file. ID and Kernel choose a launch of an Nsight Compute report.
type Request struct {
	Path   string
	ID     *int
	Kernel string
	// ReadOnly forbids running nsys to export a report.
	ReadOnly bool
}

// Classify says what limits the work that a file measured.
func Classify(ctx context.Context, request Request) (analysis.Classification, error) {
	if timeline.Recognizes(ctx, request.Path) {
		return request.withoutLaunch(timeline.Classify(ctx, timeline.Request{Path: request.Path, ReadOnly: request.ReadOnly}))
	}
	file, err := input.Open(ctx, request.Path)
	if err != nil {
		return analysis.Classification{}, err
	}
	defer file.Close()

	// Text may hold ncu's output below that of the profiled program, which may be trtexec.
	kind := file.Kind()
	if kind == input.NcuReport || kind.MayHoldOutput() {
		if answer, err := ncu.Classify(ctx, ncu.Selection{Report: request.Path, ID: request.ID, Kernel: request.Kernel}); !isForAnotherReader(err) || kind == input.NcuReport {
			return answer, err
		}
	}
	if kind == input.TRTFile || kind.MayHoldOutput() {
		if answer, err := trt.Classify(ctx, request.Path); !isForAnotherReader(err) || kind != input.Text {
			return request.withoutLaunch(answer, err)
		}
	}
	return analysis.Classification{}, file.WrongKind("an Nsight Compute report or export, a timeline, or a trtexec log, times file or profile")
}

func isForAnotherReader(err error) bool {
	return err != nil && analysis.Coded(err).Code == analysis.UnsupportedFormat
}

// withoutLaunch refuses to answer about a whole run if the caller asked about one launch.
func (r Request) withoutLaunch(answer analysis.Classification, err error) (analysis.Classification, error) {
	if err == nil && (r.ID != nil || r.Kernel != "") {
		return analysis.Classification{}, analysis.Errorf(analysis.InvalidArgument, "id and kernel choose a launch of an Nsight Compute report, and %s is not one. Leave them out.", r.Path)
	}
	return answer, err
}
