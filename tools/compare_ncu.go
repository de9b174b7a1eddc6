package tools

import (
	"context"

	"gpudiag/analysis/ncu"
)

type compareNcuArgs struct {
	Baseline       string   `json:"baseline" jsonschema:"minLength=1" jsonschema_description:"Path of the report or export from before the change."`
	Candidate      string   `json:"candidate" jsonschema:"minLength=1" jsonschema_description:"Path of the one from after it. With two ids it may be the same file."`
	BaselineID     *int     `json:"baseline_id,omitempty" jsonschema:"minimum=0" jsonschema_description:"The baseline's launch. A launch that is not named is found by its kernel's name."`
	CandidateID    *int     `json:"candidate_id,omitempty" jsonschema:"minimum=0" jsonschema_description:"The candidate's launch."`
	Kernel         string   `json:"kernel,omitempty" jsonschema_description:"A regular expression that chooses the baseline's kernel. Default: the one with the most time."`
	MoreCandidates []string `json:"more_candidates,omitempty" jsonschema_description:"Paths of up to 8 further reports, for a side-by-side table of the same kernel."`
	Pattern        string   `json:"pattern,omitempty" jsonschema_description:"A regular expression for stored metrics to add to changes, whether they moved or not."`
	Limit          int      `json:"limit,omitempty" jsonschema:"minimum=1,default=10" jsonschema_description:"How many paired kernels to list, if the answer has room."`
	Offset         int      `json:"offset,omitempty" jsonschema:"minimum=0" jsonschema_description:"How many paired kernels to skip."`
}

var compareNcu = declare(about{
	name:  "compare_ncu",
	title: "Compare Nsight Compute reports",
	description: "Compare a kernel before and after a change, from two Nsight Compute reports or exports. " +
		"Use it after every experiment. " +
		"It gives the speed-up, the metrics, instructions and lines that moved and what that means, " +
		"and the findings resolved and introduced. " +
		"It warns when the GPU, clocks, launch shape or build differ, and when the change is within the noise. " +
		"Without ids it pairs launches by name and also compares the whole reports.",
	effects: readsFiles,
	example: "--baseline before.ncu-rep --candidate after.ncu-rep",
}, func(ctx context.Context, args compareNcuArgs) (ncu.Comparison, error) {
	return ncu.Compare(ctx, ncu.CompareRequest{
		Baseline:  ncu.Selection{Report: args.Baseline, ID: args.BaselineID, Kernel: args.Kernel},
		Candidate: ncu.Selection{Report: args.Candidate, ID: args.CandidateID},
		Others:    args.MoreCandidates,
		Pattern:   args.Pattern,
		Offset:    args.Offset,
		Limit:     args.Limit,
	})
})
