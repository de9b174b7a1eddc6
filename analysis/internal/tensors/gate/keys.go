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
	Any:             "every tensor",
	Output:          "the outputs",
	Layer:           "every tensor but the logits",
	Logits:          "the logits",
	HiddenState:     "the last hidden state",
	ClassEmbedding:  "the CLS embedding",
	VisionEmbedding: "the vision embedding",
	Latent:          "the latents",
}

func (r Role) String() string { return roleNames[r] }

const (
	// tinyNorm is where TensorRT-Model-Connect stops dividing by a norm.
	tinyNorm = 1e-12
	// classCosineFloor is the least that TensorRT-Model-Connect demands of a CLS embedding, whatever the file says.
	classCosineFloor = 0.8
)

// A metric is one figure of a comparison.
type metric struct {
	name string
	// isSimilarity marks a figure of which 1 is the best, so that its limit is a minimum.
	isSimilarity bool
	// isRelative marks an error of which an all-zero candidate scores 1.
	isRelative bool
	// of is nil for what is not one figure of one tensor.
	of func(*tensordiff.Stats) float64
}

func (m *metric) accepts(limit float64) bool {
	if m.isSimilarity {
		return limit >= -1 && limit <= 1
	}
	return limit >= 0 && limit <= math.MaxFloat64
}

func (m *metric) domain() string {
	if m.isSimilarity {
		return "a number from -1 to 1, with . as the decimal mark"
	}
	return "a number of 0 or more, with . as the decimal mark"
}

// The figures of one tensor.
var (
	cosine      = &metric{name: "cosine", isSimilarity: true, of: (*tensordiff.Stats).Cosine}
	classCosine = &metric{name: "cosine", isSimilarity: true, of: classCosineOf}
	maxError    = &metric{name: "max error", of: maxErrorOf}
	errorNorm   = &metric{name: "error norm", of: errorNormOf}
	rmsError    = &metric{name: "RMS error", of: (*tensordiff.Stats).RMSError}
	relativeL2  = &metric{name: "relative L2 error", isRelative: true, of: relativeL2Of}
)

func classCosineOf(s *tensordiff.Stats) float64 {
	if math.Sqrt(min(s.ReferenceSquares, s.CandidateSquares)) < tinyNorm {
		return 0
	}
	return s.Cosine()
}

func maxErrorOf(s *tensordiff.Stats) float64 { return s.MaxError }

func errorNormOf(s *tensordiff.Stats) float64 { return math.Sqrt(s.ErrorSquares) }

func relativeL2Of(s *tensordiff.Stats) float64 {
	return errorNormOf(s) / max(math.Sqrt(s.ReferenceSquares), tinyNorm)
}

// The parts of the rule for each element.
var (
	absoluteTolerance = &metric{name: "absolute part of each element's tolerance"}
	relativeTolerance = &metric{name: "relative part of each element's tolerance", isRelative: true}
)

// The figures over the rows of logits, and their parameter.
var (
	cosineP5     = &metric{name: "5th percentile of per-step cosine", isSimilarity: true}
	relativeP95  = &metric{name: "95th percentile of per-step relative L2 error", isRelative: true}
	agreement    = &metric{name: "top-1 agreement rate", isSimilarity: true}
	stableMatch  = &metric{name: "top-1 agreement rate on stable steps", isSimilarity: true}
	unstableHit  = &metric{name: "top-5 hit rate on unstable steps", isSimilarity: true}
	stableMargin = &metric{name: "top-1 margin in the reference from which a step is stable"}
)

// The keys that the code refers to.
const (
	keyAtol         = "atol"
	keyRtol         = "rtol"
	keyCosine       = "cosine"
	keyEqualNaN     = "equal_nan"
	keyLogitAtol    = "logit_atol"
	keyLayerAtol    = "layer_atol"
	keyCosineP5     = "logit_cosine_p5"
	keyRelativeP95  = "logit_rel_l2_p95"
	keyAgreement    = "token_agreement_rate"
	keyStableMatch  = "stable_top1_match_rate"
	keyUnstableHit  = "unstable_topk_hit_rate"
	keyStableMargin = "stable_margin"
)

// A definition is what a key means.
type definition struct {
	metric *metric
	role   Role
}

var definitions = map[string]definition{
	keyAtol:   {absoluteTolerance, Any},
	keyRtol:   {relativeTolerance, Any},
	keyCosine: {cosine, Any},

	keyLogitAtol:              {maxError, Logits},
	keyLayerAtol:              {maxError, Layer},
	"cls_embedding_cosine":    {classCosine, ClassEmbedding},
	"cls_embedding_l2":        {errorNorm, ClassEmbedding},
	"hidden_state_cosine":     {cosine, HiddenState},
	"hidden_state_l2":         {errorNorm, HiddenState},
	"vision_embedding_cosine": {cosine, VisionEmbedding},
	"vision_embedding_l2":     {rmsError, VisionEmbedding},
	"latent_cosine_per_step":  {cosine, Latent},
	"relative_l2":             {relativeL2, Output},
	"relative_frobenius":      {relativeL2, Output},
	"max_pointwise_error":     {maxError, Output},

	keyCosineP5:     {cosineP5, Logits},
	keyRelativeP95:  {relativeP95, Logits},
	keyAgreement:    {agreement, Logits},
	keyStableMatch:  {stableMatch, Logits},
	keyUnstableHit:  {unstableHit, Logits},
	keyStableMargin: {stableMargin, Logits},
}
