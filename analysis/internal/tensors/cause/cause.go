// Package cause tests why a tensor differs from its reference. Each hypothesis is a value in a file of its own,
// and is judged by its residual: the error that remains once the supposed fault has been undone.
package cause

import (
	"context"
	"slices"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/tensors/tensor"
	"gpudiag/analysis/internal/tensors/tensordiff"
)

// The causes that callers tell apart from the rest.
const (
	PrecisionDrift = "precision_drift"
	Shape          = "shape"
	Unknown        = "unknown"
)

// The stages that a cause implies wherever it happens.
const (
	Runtime  = "runtime_bindings"
	Contract = "contract"
)

// hypotheses are in order of precedence.
var hypotheses = []hypothesis{
	swappedOutputs,
	staleStep,
	dtypeReinterpret,
	layoutPermutation,
	channelOrder,
	wrongShape,
	fp16Overflow,
	newNaN,
	zeros,
	tailRegion,
	ropeInterleave,
	shift,
	quantizationClipping,
	scale,
	offset,
	affinePerChannel,
	precisionDrift,
}

// Case is a tensor that differs, with what is known of the tensors around it.
type Case struct {
	tensordiff.Pair
	Stats *tensordiff.Stats
	// Noise is the relative error to expect without a fault here: rounding, and what the inputs already carry.
	Noise float64
	// ConstantRoundoff is the roundoff of the narrowest type that the candidate may keep its constants in.
	ConstantRoundoff float64
	// Op is the ONNX operator that makes the tensor, if it is known and nothing undumped lies before it.
	Op string
	// UndumpedBefore says that tensors before it were not compared, so a pattern points to no particular operation.
	UndumpedBefore bool
	// Inputs are the reference's tensors that this one is, or may be, computed from.
	Inputs []Other
	// Peers are the reference's other tensors of this step and size.
	Peers []Other
	// Earlier is this tensor at the steps before, nearest first.
	Earlier []Other
	// Repeats counts the later steps at which the tensor has the same largest error.
	Repeats int
}

// Other is another tensor of the reference.
type Other struct {
	Name string
	Step int
	// Tensor is the reference's. Candidate is set where Wrong is.
	Tensor, Candidate *tensor.Tensor
	// Wrong marks one that the candidate has wrong too, and Before one that is computed earlier.
	Wrong, Before bool
}

// Finding is the cause that fits best.
type Finding struct {
	ID, Explanation, Fix string
	// Stage is empty where it depends on the tensor's place.
	Stage            string
	Confidence       analysis.Confidence
	Evidence         []analysis.Evidence
	RuledOut, NotRun []string
}

// Structured reports whether the error has a form that names its cause.
func (f Finding) Structured() bool { return f.ID != Unknown && f.ID != PrecisionDrift }

// Rearranged reports whether the candidate has the right values with axes or channels in another order.
func (f Finding) Rearranged() bool { return f.ID == layoutPermutation.id || f.ID == channelOrder.id }

// Rescaled reports whether the candidate is a linear function of the reference.
func (f Finding) Rescaled() bool { return isRescaling(f.ID) }

func isRescaling(id string) bool {
	return id == scale.id || id == offset.id || id == affinePerChannel.id
}

type hypothesis struct {
	id string
	// anyShape marks a test that can run when the shapes differ.
	anyShape bool
	test     func(*sample) fit
}

// A fit is a hypothesis after its test. The zero fit is ruled out.
type fit struct {
	id    string
	holds bool
	// notRun says why the test could not be made.
	notRun string

	// correction says how the fault was undone, if it can be, and residual is the RMS error then.
	// It completes "The RMS error drops from 1 to 0 ...".
	correction string
	residual   float64

	// explanation completes "The candidate ...".
	explanation string
	fix         string
	stage       string
	evidence    []analysis.Evidence
	// confidence is set where such evidence cannot give high confidence, however small the residual.
	confidence analysis.Confidence

	// yieldsTo names a later hypothesis that wins over this one, or is everyOther.
	yieldsTo string
	// decisive marks a fit that no later one replaces by a smaller residual.
	decisive bool
}

const everyOther = "*"

// Explain tests every hypothesis. Every error has a code.
func Explain(ctx context.Context, c Case) (Finding, error) {
	s, err := newSample(ctx, c)
	if err != nil {
		return Finding{}, err
	}

	var held []fit
	var ruledOut, notRun []string
	for _, h := range hypotheses {
		if ctx.Err() != nil {
			break // close reports it
		}
		if c.Stats.ShapesDiffer && !h.anyShape {
			continue
		}
		result := h.test(s)
		result.id = h.id
		switch {
		case result.holds:
			held = append(held, result)
		case result.notRun != "":
			notRun = append(notRun, h.id+": "+result.notRun)
		default:
			ruledOut = append(ruledOut, h.id)
		}
	}
	if c.Stats.ShapesDiffer {
		notRun = append(notRun, "elementwise tests: the shapes differ")
	}

	finding := s.findingOf(s.allowForRoundedConstants(s.choose(held)))
	finding.RuledOut = slices.DeleteFunc(ruledOut, func(id string) bool { return id == finding.ID })
	finding.NotRun = notRun
	return finding, s.close()
}
