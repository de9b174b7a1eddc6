package tools

import (
	"context"

	"gpudiag/analysis/ncu"
)

type plotNcuTimelineArgs struct {
	reportArgs
	Pattern string `json:"pattern,omitempty" jsonschema_description:"A regular expression on the series' names, in any case. Default: SM activity and throughput, the caches, DRAM and the main stalls."`
	Width   int    `json:"width,omitempty" jsonschema:"minimum=8,maximum=200,default=48" jsonschema_description:"The most characters in a sparkline."`
	Limit   int    `json:"limit,omitempty" jsonschema:"minimum=1,default=20" jsonschema_description:"How many series to draw, if the answer has room."`
	Offset  int    `json:"offset,omitempty" jsonschema:"minimum=0" jsonschema_description:"How many series to skip."`
}

var plotNcuTimeline = declare(about{
	name:  "plot_ncu_timeline",
	title: "Plot a kernel's activity over time",
	description: "Draw the PM-sampling series of one launch as sparklines, and name their shape: " +
		"steady, long_tail, sawtooth, ramp, flat_low or too_few_samples. " +
		"Use it to see what averages hide inside one kernel: a tail of late blocks, a slow start, " +
		"or loading and computing taking turns. " +
		"It needs a .ncu-rep with the PmSampling section (--set full, ncu 2023.3 or later).",
	effects:    readsFiles,
	positional: "report",
	example:    "report.ncu-rep --id 0 --pattern dram",
}, func(ctx context.Context, args plotNcuTimelineArgs) (ncu.Timeline, error) {
	return ncu.PlotTimeline(ctx, args.in(args.Report), ncu.TimelineQuery{
		Pattern: args.Pattern,
		Width:   args.Width,
		Offset:  args.Offset,
		Limit:   args.Limit,
	})
})
