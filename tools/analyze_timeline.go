package tools

import (
	"context"

	"gpudiag/analysis/timeline"
)

// timelineArgs name a timeline and the part of it to judge, without the paging of the answer.
type timelineArgs struct {
	Path   string   `json:"path" jsonschema:"minLength=1" jsonschema_description:"An Nsight Systems report (.nsys-rep, .qdrep) or SQLite export, a PyTorch profiler trace, or a folder with one such file for each rank."`
	Device *int     `json:"device,omitempty" jsonschema:"minimum=0" jsonschema_description:"The GPU to judge, by its id in devices. Default: the straggler, or else the busiest."`
	Range  string   `json:"range,omitempty" jsonschema_description:"Judge only the NVTX ranges, annotations or operators with this name, and the GPU work launched in them. A name from ranges, or a part that only one name has, works too."`
	FromMS *float64 `json:"from_ms,omitempty" jsonschema_description:"Judge from this time on, counted from the start of the capture as in window and gaps."`
	ToMS   *float64 `json:"to_ms,omitempty" jsonschema_description:"Judge up to this time."`
}

func (a timelineArgs) window() timeline.Request {
	return timeline.Request{Path: a.Path, Device: a.Device, Range: a.Range, FromMS: a.FromMS, ToMS: a.ToMS}
}

type analyzeTimelineArgs struct {
	timelineArgs
	List        string `json:"list,omitempty" jsonschema:"enum=top_kernels,enum=api_calls,enum=copies,enum=ranges,enum=gaps,enum=devices,enum=ranks" jsonschema_description:"The list that limit, offset and total are about; the others show their first few rows. Default: top_kernels, or ranks for a folder."`
	Limit       int    `json:"limit,omitempty" jsonschema:"minimum=1,maximum=100,default=8" jsonschema_description:"How many rows of that list to give, if the answer has room."`
	Offset      int    `json:"offset,omitempty" jsonschema:"minimum=0" jsonschema_description:"How many rows of that list to skip."`
	MaxFindings int    `json:"max_findings,omitempty" jsonschema:"minimum=1,maximum=10,default=5" jsonschema_description:"How many findings to give."`
}

func (a analyzeTimelineArgs) request(readOnly bool) timeline.Request {
	request := a.window()
	request.List = a.List
	request.Offset = a.Offset
	request.Limit = a.Limit
	request.Findings = a.MaxFindings
	request.ReadOnly = readOnly
	return request
}

// analyzeTimeline is offered by a read-only server too, which may not run nsys to export a report.
func analyzeTimeline(readOnly bool) tool {
	return declare(about{
		name:  "analyze_timeline",
		title: "Say where a run's time goes",
		description: "Answer whether a program's time is even in its kernels, " +
			"from an Nsight Systems report or SQLite export or a PyTorch profiler trace. " +
			"Use it before tuning any kernel. " +
			"It judges the steady state, divides it into kernels, copies, exposed communication and idle time, " +
			"and says what the host was doing while the GPU idled. " +
			"The class is kernel (next_steps has the profile_ncu call for the top one), launch, sync, host, " +
			"transfer, communication or unknown; with sampled GPU metrics also compute or memory. " +
			"It gives ranked findings, and the top kernels, API calls, copies, ranges and gaps. " +
			"A folder with one file for each rank gives each rank's split and the straggler. It needs no GPU. " +
			"Only a .nsys-rep or .qdrep needs nsys, which exports it into gpudiag's cache.",
		effects:    readsFiles,
		positional: "path",
		example:    "run.nsys-rep --range forward",
	}, func(ctx context.Context, args analyzeTimelineArgs) (timeline.Analysis, error) {
		return timeline.Analyze(ctx, args.request(readOnly))
	})
}
