package tools

import (
	"context"

	"gpudiag/analysis/ncu"
)

type queryNcuMetricsArgs struct {
	reportArgs
	Pattern   string `json:"pattern" jsonschema_description:"A regular expression on the metric's name, in any case, such as dram__bytes or stalled.*ratio."`
	Limit     int    `json:"limit,omitempty" jsonschema:"minimum=1,default=50" jsonschema_description:"How many metrics to list, if the answer has room."`
	Offset    int    `json:"offset,omitempty" jsonschema:"minimum=0" jsonschema_description:"How many matching metrics to skip."`
	Instances int    `json:"instances,omitempty" jsonschema:"minimum=0,maximum=200" jsonschema_description:"Also list the first this many of each metric's values by opcode, address or sample."`
}

var queryNcuMetrics = declare(about{
	name:  "query_ncu_metrics",
	title: "Look up metrics in an Nsight Compute report",
	description: "List the stored metrics of one launch whose names match a pattern, " +
		"unrounded and in base units (ns, byte, Hz, percent). " +
		"Use it after analyze_ncu, to check a particular counter or to find what a metric is called on this GPU. " +
		"It gives numbers and no diagnosis.",
	effects:    readsFiles,
	positional: "report",
	example:    "report.ncu-rep --id 0 --pattern 'dram__bytes.*sum$'",
}, func(ctx context.Context, args queryNcuMetricsArgs) (ncu.Metrics, error) {
	return ncu.QueryMetrics(ctx, args.in(args.Report), ncu.MetricQuery{
		Pattern:   args.Pattern,
		Offset:    args.Offset,
		Limit:     args.Limit,
		Instances: args.Instances,
	})
})
