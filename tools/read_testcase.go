package tools

import (
	"context"

	"gpudiag/analysis/mismatch"
)

type readTestcaseArgs struct {
	Manifest string `json:"manifest" jsonschema:"minLength=1" jsonschema_description:"Path of the manifest, at its place in the repository so that the thresholds are found."`
	Testcase string `json:"testcase,omitempty" jsonschema_description:"The case's name. Default: the one named like the manifest, or else the first."`
}

var readTestcase = declare(about{
	name:  "read_testcase",
	title: "Read a TensorRT-Model-Connect test case",
	description: "Read one test case of a TensorRT-Model-Connect manifest, in either repository layout. " +
		"Use it first when such a test fails. " +
		"It gives the command that reproduces the case, its thresholds with their meaning, " +
		"the threshold file to pass to bisect_mismatch as gate, and the facts that a report has to record.",
	effects:    readsFiles,
	positional: "manifest",
	example:    "families/albert/tests/manifests/albert-base.json --testcase albert-base",
}, func(ctx context.Context, args readTestcaseArgs) (mismatch.Testcase, error) {
	return mismatch.ReadTestcase(ctx, args.Manifest, args.Testcase)
})
