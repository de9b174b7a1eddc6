package tools

import (
	"context"

	"gpudiag/analysis/report"
)

type writeReportArgs struct {
	Ncu      *reportArgs    `json:"ncu,omitempty" jsonschema_description:"A kernel: analyze_ncu's report, and its id or kernel."`
	TRT      *trtSourceArgs `json:"trt,omitempty" jsonschema_description:"An engine: analyze_trt's layers, profile, log and times, or its folder and label."`
	Timeline *timelineArgs  `json:"timeline,omitempty" jsonschema_description:"A run: analyze_timeline's path, and its device, range, from_ms and to_ms."`
	Mismatch *mismatchArgs  `json:"mismatch,omitempty" jsonschema_description:"A comparison: bisect_mismatch's reference, candidate, model, and gate or thresholds."`
	Notes    string         `json:"notes,omitempty" jsonschema_description:"Your own account, in Markdown: the question, each change with its measured effect, and what you did not check. The page renders it, with HTML and images as text; REPORT.md shows it unrendered."`
	OutDir   string         `json:"out_dir" jsonschema:"minLength=1" jsonschema_description:"The report's folder. If it exists already, the report gets a new folder inside it."`
}

func (a writeReportArgs) request() report.Request {
	request := report.Request{Notes: a.Notes, OutDir: a.OutDir}
	if a.Ncu != nil {
		request.Ncu = new(a.Ncu.in(a.Ncu.Report))
	}
	if a.TRT != nil {
		request.TRT = new(a.TRT.source())
	}
	if a.Timeline != nil {
		request.Timeline = new(a.Timeline.window())
	}
	if a.Mismatch != nil {
		request.Mismatch = new(a.Mismatch.request())
	}
	return request
}

var writeReport = declare(about{
	name:  "write_report",
	title: "Write a report to pass on",
	description: "Write up one or more analyses for a person: REPORT.md, " +
		"one HTML page with charts that needs no network, and the full data as JSON. " +
		"Use it last, once you know the answer. " +
		"Give each analysis the arguments that its own tool took, without those that page the answer; " +
		"it is run again, so the numbers come from the files and not from you. " +
		"The report leads with the verdict and ranked actions, then your notes, the caveats and how to reproduce. " +
		"It appears whole or not at all, and never replaces a file.",
	effects: addsFiles,
	example: `--ncu report=kernel.ncu-rep --ncu kernel=gemm --notes "$(cat notes.md)" --out_dir gemm-report`,
}, func(ctx context.Context, args writeReportArgs) (report.Written, error) {
	return report.Write(ctx, args.request())
})
