package gate

import (
	"math"

	"gpudiag/analysis/internal/tensors/tensordiff"
)

// Role is a set of the parts that a tensor can play. A threshold applies to the tensors of one role.
type Role uint16

// The roles.
const (
	Any Role = 1 << iota
	Output
	Layer
	Logits
	HiddenState
	ClassEmbedding
	VisionEmbedding
	Latent
)

var roleNames = map[Role]string{
	Any: "every tensor", Output: "the outputs", Layer: "every tensor but the logits", Logits: "the logits", HiddenState: "the last hidden state",
	ClassEmbedding: "the CLS embedding", VisionEmbedding: "the vision embedding", Latent: "the latents",
}

func (r Role) String() string { return roleNames[r] }

const (
	// tinyNorm is where TensorRT-Model-Connect stops dividing by a norm.
	tinyNorm = 1e-12
	// classCosineFloor is the least that TensorRT-Model-Connect demands of a CLS embedding, whatever the file says.
	classCosineFloor = 0.8
)

// A measure is one figure of a comparison.
type measure struct {
	name string
	// atLeast marks a similarity, of which 1 is the best.
	atLeast bool
	// of is nil for a figure over the rows of logits.
	of func(*tensordiff.Stats) float64
	// relative marks an error of which an all-zero candidate scores 1.
	relative bool
}

var (
	cosine      = &measure{name: "cosine", atLeast: true, of: (*tensordiff.Stats).Cosine}
	classCosine = &measure{name: "cosine", atLeast: true, of: func(s *tensordiff.Stats) float64 {
		if math.Sqrt(min(s.ReferenceSquares, s.CandidateSquares)) < tinyNorm {
			return 0
		}
		return s.Cosine()
	}}
	maxError   = &measure{name: "largest error", of: func(s *tensordiff.Stats) float64 { return s.MaxError }}
	errorNorm  = &measure{name: "error norm", of: func(s *tensordiff.Stats) float64 { return math.Sqrt(s.ErrorSquares) }}
	rmsError   = &measure{name: "RMS error", of: (*tensordiff.Stats).RMSError}
	relativeL2 = &measure{name: "relative L2 error", relative: true, of: func(s *tensordiff.Stats) float64 {
		return math.Sqrt(s.ErrorSquares) / max(math.Sqrt(s.ReferenceSquares), tinyNorm)
	}}
)

// The keys that are not one figure of one tensor.
const (
	keyAtol, keyRtol, keyEqualNaN, keyCosine     = "atol", "rtol", "equal_nan", "cosine"
	keyCosineP5, keyRelativeP95, keyAgreement    = "logit_cosine_p5", "logit_rel_l2_p95", "token_agreement_rate"
	keyStableMatch, keyUnstableHit, keyStableGap = "stable_top1_match_rate", "unstable_topk_hit_rate", "stable_margin"
)

// A definition is what a key means.
type definition struct {
	measure *measure
	role    Role
}

var definitions = map[string]definition{
	keyAtol: {&measure{name: "absolute part of each element's tolerance"}, Any},
	keyRtol: {&measure{name: "relative part of each element's tolerance", relative: true}, Any}, keyCosine: {cosine, Any},

	"logit_atol": {maxError, Logits}, "layer_atol": {maxError, Layer},
	"cls_embedding_cosine": {classCosine, ClassEmbedding}, "cls_embedding_l2": {errorNorm, ClassEmbedding},
	"hidden_state_cosine": {cosine, HiddenState}, "hidden_state_l2": {errorNorm, HiddenState},
	"vision_embedding_cosine": {cosine, VisionEmbedding}, "vision_embedding_l2": {rmsError, VisionEmbedding},
	"latent_cosine_per_step": {cosine, Latent},
	"relative_l2":            {relativeL2, Output}, "relative_frobenius": {relativeL2, Output}, "max_pointwise_error": {maxError, Output},

	keyCosineP5:    {&measure{name: "5th percentile of the steps' cosines", atLeast: true}, Logits},
	keyRelativeP95: {&measure{name: "95th percentile of the steps' relative L2 errors", relative: true}, Logits},
	keyAgreement:   {&measure{name: "share of steps with the same top token", atLeast: true}, Logits},
	keyStableMatch: {&measure{name: "share of clear steps with the same top token", atLeast: true}, Logits},
	keyUnstableHit: {&measure{name: "share of close steps whose top token is in the reference's top 5", atLeast: true}, Logits},
	keyStableGap:   {&measure{name: "lead of the reference's top token from which a step counts as clear"}, Logits},
}
