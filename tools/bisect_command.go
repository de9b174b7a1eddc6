package tools

import (
	"context"

	"gpudiag/analysis/bisect"
)

type bisectCommandArgs struct {
	programArgs
	Mode      string   `json:"mode" jsonschema:"enum=prefix,enum=subset" jsonschema_description:"prefix finds the first item whose inclusion turns good into bad: the check must be good with no items and bad with all. subset finds a minimal set that turns bad into good: it must be bad with none and good with all."`
	Items     []string `json:"items,omitempty" jsonschema_description:"What to choose from, each once, such as layer names in execution order. Pass this or items_file."`
	ItemsFile string   `json:"items_file,omitempty" jsonschema_description:"A text file with one item on each line, for a long list."`
	MaxRuns   int      `json:"max_runs,omitempty" jsonschema:"minimum=1,maximum=1000,default=100" jsonschema_description:"How often this call may run the check, with the two ends."`
	Resume    string   `json:"resume,omitempty" jsonschema_description:"The run_dir of an earlier search with the same command, whose finished runs are not repeated. Leave it out if the check or its files have changed."`
	RunDir    string   `json:"run_dir,omitempty" jsonschema_description:"A name for the new folder under cwd/profile, or a path. One that is in use gets a number added; nothing is overwritten."`
}

var bisectCommand = declare(about{
	name:  "bisect_command",
	title: "Find the items that decide a check, by rerunning it",
	description: "Rerun your own check on chosen lists of items, as git bisect run does, " +
		"to find the first layer that breaks a result or the few layers to keep in FP32. " +
		"Use it when the answer takes a rebuild or a rerun; if tensors can be dumped, " +
		"comparing the dumps is cheaper. " +
		"{items} in command becomes the path of a file that lists the chosen items, one on each line. " +
		"Exit status 0 is good, 125 is cannot tell, and anything else is bad. " +
		"It first runs the check with no items and with all, then about log2(items) times for each culprit. " +
		"timeout_s covers the whole search. " +
		"If that, max_runs or a cancellation stops it, the answer has the candidates that are left, " +
		"and resume goes on from there.",
	effects:    runsUsersProgram,
	positional: "command",
	example:    "--mode subset --items_file layers.txt -- python3 check.py --keep-fp32 {items}",
}, func(ctx context.Context, args bisectCommandArgs) (bisect.Answer, error) {
	return bisect.Search(ctx, bisect.Request{
		Target: args.target(), Items: args.Items, ItemsFile: args.ItemsFile, Mode: bisect.Mode(args.Mode),
		MaxRuns: args.MaxRuns, Resume: args.Resume, RunDir: args.RunDir,
	})
})
