package tools

import (
	"context"

	"gpudiag/analysis/mismatch"
)

// mismatchArgs are what a comparison of two dumps needs, without the paging of its answer.
type mismatchArgs struct {
	Reference       string            `json:"reference" jsonschema:"minLength=1" jsonschema_description:"Path of the trusted dump, a file or a folder, such as ONNX Runtime's or PyTorch's."`
	Candidate       string            `json:"candidate" jsonschema:"minLength=1" jsonschema_description:"Path of the dump under test. A Polygraphy file with two runners may be both sides."`
	Model           string            `json:"model,omitempty" jsonschema_description:"Path of the ONNX model, for execution order and the node at fault. Its weights are not read."`
	Gate            string            `json:"gate,omitempty" jsonschema_description:"Path of the project's gate: JSON with atol, rtol and equal_nan, or with cosine, or a TensorRT-Model-Connect threshold file."`
	Atol            *float64          `json:"atol,omitempty" jsonschema:"minimum=0" jsonschema_description:"An element passes if its error is at most atol + rtol * abs(reference). Beside a gate file it may only tighten."`
	Rtol            *float64          `json:"rtol,omitempty" jsonschema:"minimum=0" jsonschema_description:"The relative part of that rule."`
	Cosine          *float64          `json:"cosine,omitempty" jsonschema:"minimum=-1,maximum=1" jsonschema_description:"The least cosine of each flattened tensor. Beside a gate file it may only tighten."`
	NameMap         map[string]string `json:"name_map,omitempty" jsonschema_description:"From a reference name to the candidate's name for it, for names that the other side lacks."`
	ReferenceRunner string            `json:"reference_runner,omitempty" jsonschema_description:"The start of a Polygraphy runner's name. Default: the first that is not TensorRT."`
	CandidateRunner string            `json:"candidate_runner,omitempty" jsonschema_description:"The same for the candidate. Default: TensorRT's."`
}

func (a mismatchArgs) request() mismatch.Request {
	return mismatch.Request{
		Reference:       a.Reference,
		Candidate:       a.Candidate,
		Model:           a.Model,
		Gate:            a.Gate,
		Atol:            a.Atol,
		Rtol:            a.Rtol,
		Cosine:          a.Cosine,
		NameMap:         a.NameMap,
		ReferenceRunner: a.ReferenceRunner,
		CandidateRunner: a.CandidateRunner,
	}
}

type bisectMismatchArgs struct {
	mismatchArgs
	Limit  int  `json:"limit,omitempty" jsonschema:"minimum=1,default=8" jsonschema_description:"How many boundaries to list, if the answer has room."`
	Offset *int `json:"offset,omitempty" jsonschema:"minimum=0" jsonschema_description:"How many boundaries to skip. Default: all but the two before the origin."`
}

var bisectMismatch = declare(about{
	name:  "bisect_mismatch",
	title: "Find where and why two tensor dumps differ",
	description: "Compare a candidate's tensors, such as a TensorRT engine's, with a reference's. " +
		"Use it when an engine gives a different result, in place of reading Polygraphy's output. " +
		"It gives the verdict under the user's gate, the first tensor in execution order that fails, " +
		"where the error began, its cause (swapped bindings, layout, BGR, fp16 overflow, clipping, scale, " +
		"RoPE pairing, TF32 drift and more), what was ruled out, and the smallest fix to try. " +
		"It reads .npy files and folders, .npz, safetensors, torch.save, TensorProto, " +
		"Polygraphy JSON and trtexec's dumps, of any size. Pass the ONNX model if there is one. " +
		"Use the project's own gate: never invent or loosen one to get a pass.",
	effects: readsFiles,
	example: "--reference ort.json --candidate trt.json --model model.onnx --gate gate.json",
}, func(ctx context.Context, args bisectMismatchArgs) (mismatch.Diagnosis, error) {
	request := args.request()
	request.Offset = args.Offset
	request.Limit = args.Limit
	return mismatch.Bisect(ctx, request)
})
