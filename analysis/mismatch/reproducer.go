package mismatch

import (
	"cmp"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/tensors/gate"
)

// The layouts of the TensorRT-Model-Connect repository.
const (
	familiesLayout  = "families"
	e2eModelsLayout = "e2e_models"
)

// bookkeeping are the keys that say nothing about what is built or asked, or that have a fact of their own.
var bookkeeping = []string{
	"name", "family", "testcases", "hf_id", "hf_revision", "seed", "notes", "description", "trace_id", "core", "premerge", "gated", "ci_tier",
	"l0_replacement", "l0_replacement_reason", "e2e_parallel_resource", "preflight_requirements", "stages",
}

// describeRun gives the reproducer and the facts to record. manifestPath is absolute.
func (t *Testcase) describeRun(manifestPath string, manifest, testcase object) {
	owner := filepath.ToSlash(filepath.Dir(filepath.Dir(manifestPath)))
	_, hasStrategy := manifest.find("runtime_strategy")
	switch {
	case strings.HasSuffix(path.Dir(owner), "/tests/e2e/models"):
		t.Layout = e2eModelsLayout
	case path.Base(owner) == "tests" && path.Base(path.Dir(path.Dir(owner))) == "families":
		t.Layout = familiesLayout
	default:
		t.Layout = familiesLayout
		if hasStrategy {
			t.Layout = e2eModelsLayout
		}
		t.Warnings = append(t.Warnings, "The manifest is not at its place in the repository, so the layout was told from its keys.")
	}
	runtime := Fact{Name: "runtime_root", How: "The values of TRTMC_BINARY and TRTMC_RUNTIME_ROOT, from one build of this revision."}
	if t.Layout == familiesLayout {
		t.Reproduce = `TRTMC_BINARY="${TRTMC_BINARY:?}" TRTMC_RUNTIME_ROOT="${TRTMC_RUNTIME_ROOT:?}" PYTHONPATH=core/builder:apps/benchmark:. ` +
			phrase.ShellLine("python3", "-m", "pytest", "families/"+t.Family+"/tests/test_e2e.py", "--e2e-testcase", t.Testcase, "-vv")
		t.NextSteps = append(t.NextSteps, "Set TRTMC_BINARY and TRTMC_RUNTIME_ROOT to a build of this revision, and run reproduce from the repository's root.")
	} else {
		t.Reproduce = "PYTHONPATH=python:. " + phrase.ShellLine("python3", "tools/trtmc_validate.py", t.Model)
		runtime.How = "The folder of the trtmc binary and its plugins, from one build of this revision."
		t.NextSteps = append(t.NextSteps, "Run reproduce from the repository's root. It takes a workload, not a test case: to run only the one that failed, add its name from tests/validation/model_workloads.yaml.")
	}
	t.Record = []Fact{
		{Name: "repository_revision", How: "git rev-parse HEAD, and git status --short for local changes."},
		stated("checkpoint", manifest.text("hf_id"), "The manifest names none: record where the weights came from."),
		stated("checkpoint_revision", manifest.text("hf_revision"), "The manifest pins none: record the commit of the snapshot that was downloaded."),
		{Name: "testcase", Value: t.Testcase},
		{Name: "build_inputs", Value: manifest.settings(), How: "Add any build options and environment that were set by hand."},
		runtime,
		{Name: "hardware", How: "nvidia-smi --query-gpu=name,driver_version,compute_cap --format=csv, and the TensorRT and CUDA versions."},
		stated("seed", cmp.Or(testcase.text("seed"), testcase.inner("inputs").text("seed"), manifest.text("seed")), "The manifest sets none: record the one in use, or that nothing is sampled."),
		{Name: "request", Value: testcase.settings()},
	}
}

// stated is a fact that the manifest may give.
func stated(name, value, otherwise string) Fact {
	if value == "" {
		return Fact{Name: name, How: otherwise}
	}
	return Fact{Name: name, Value: shortName(value)}
}

func (o object) inner(key string) object {
	member, _ := o.find(key)
	members, _ := gate.Members(member.Value) // anything but an object has no keys
	return members
}

// settings writes the keys that matter to a run on one line.
func (o object) settings() string {
	const valueCharacters, lineCharacters = 400, 1500
	var pairs []string
	for _, member := range o {
		if !slices.Contains(bookkeeping, member.Key) {
			pairs = append(pairs, member.Key+"="+phrase.Shorten(member.Text(), valueCharacters))
		}
	}
	return phrase.Shorten(strings.Join(pairs, "; "), lineCharacters)
}
