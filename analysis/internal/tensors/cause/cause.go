// Package cause tests why a tensor differs from its reference. Each hypothesis is a value in a file of its own,
// and is judged by how much of the error is left once it has been undone.
package cause

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/tensors/tensor"
	"gpudiag/analysis/internal/tensors/tensordiff"
)

// The causes that callers tell apart from those with a structure.
const (
	PrecisionDrift = "precision_drift"
	Unknown        = "unknown"
)

// The stages that a cause implies wherever it happens.
const (
	Runtime  = "runtime_bindings"
	Contract = "contract"
)

// hypotheses are in order of precedence.
var hypotheses = []hypothesis{
	swappedOutputs, staleStep, dtypeReinterpret, layoutPermutation, channelOrder, wrongShape, fp16Overflow, newNaN,
	zeros, tailRegion, ropeInterleave, shift, quantizationClipping, scale, offset, affinePerChannel, precisionDrift,
}

// Case is a tensor that differs, with what surrounds it.
type Case struct {
	tensordiff.Pair
	Stats *tensordiff.Stats
	// Noise is the relative error to expect without a fault here: rounding, and what the inputs already carry.
	Noise float64
	// Coarsest is the roundoff of the narrowest float type anywhere in the candidate, up to bfloat16's: constants are kept in no narrower one.
	Coarsest float64
	// Op is the ONNX operator that makes the tensor, if it is known and nothing undumped lies before it.
	Op string
	// Hidden says that tensors before it were not compared, so a pattern hints at no particular operation.
	Hidden bool
	// Inputs are the reference's tensors that this one is, or may be, computed from.
	Inputs []Other
	// Peers are the reference's other tensors of this step, and Earlier is this tensor at the steps before, nearest first.
	Peers, Earlier []Other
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

type hypothesis struct {
	id string
	// anyShape marks a test that can run when the shapes differ.
	anyShape bool
	test     func(*survey) fit
}

// A fit is a hypothesis after its test. The zero fit is ruled out.
type fit struct {
	id    string
	holds bool
	// left is the RMS error after undoing, for a hypothesis that can be undone. undoing names that.
	left    float64
	undoing string
	// explanation completes "The candidate ...".
	explanation, fix, stage string
	evidence                []analysis.Evidence
	// ceiling is the most confidence that such evidence can give.
	ceiling analysis.Confidence
	// yieldsTo names a later hypothesis that wins over this one, or is everyOther.
	yieldsTo string
	// decisive marks one that no later hypothesis replaces by leaving less.
	decisive bool
	notRun   string
}

const everyOther = "*"

// Explain tests every hypothesis. Every error has a code.
func Explain(ctx context.Context, c Case) (Finding, error) {
	s, err := newSurvey(ctx, c)
	if err != nil {
		return Finding{}, err
	}
	var finding Finding
	var held []fit
	for _, h := range hypotheses {
		if c.Stats.ShapesDiffer && !h.anyShape {
			continue
		}
		switch f := h.test(s); {
		case f.holds:
			f.id = h.id
			held = append(held, f)
		case f.notRun != "":
			finding.NotRun = append(finding.NotRun, h.id+": "+f.notRun)
		default:
			finding.RuledOut = append(finding.RuledOut, h.id)
		}
	}
	if c.Stats.ShapesDiffer {
		finding.NotRun = append(finding.NotRun, "the tests element by element: the shapes differ")
	}
	chosen := s.unlessRoundedConstants(s.choose(held))
	finding.RuledOut = slices.DeleteFunc(finding.RuledOut, func(id string) bool { return id == chosen.id })
	s.word(chosen, &finding)
	return finding, s.close()
}

// choose takes the earliest fit, unless it leaves more than noise and a later one leaves far less.
func (s *survey) choose(held []fit) fit {
	// Constants that were rounded to fp16 leave up to negligible of the error, in a form that a later fit would absorb.
	const farLess, negligible = 3, 0.002
	firm := slices.DeleteFunc(slices.Clone(held), func(f fit) bool {
		return slices.ContainsFunc(held, func(other fit) bool {
			return f.yieldsTo == other.id || (f.yieldsTo == everyOther && other.yieldsTo != everyOther && other.id != PrecisionDrift)
		})
	})
	if len(firm) == 0 {
		return s.unexplained()
	}
	best := firm[0]
	for _, later := range firm[1:] {
		if !best.decisive && best.undoing != "" && later.undoing != "" && best.left > max(s.noise, negligible*s.error, s.Coarsest*s.Stats.RMSReference()) && later.left*farLess < best.left {
			best = later
		}
	}
	return best
}

func (s *survey) word(f fit, finding *Finding) {
	finding.ID = f.id
	finding.Fix = f.fix
	finding.Stage = f.stage
	finding.Confidence = cmp.Or(f.ceiling, analysis.High)
	finding.Explanation = "The candidate " + f.explanation + "."
	if s.sameCount && s.error > 0 {
		finding.Evidence = append(finding.Evidence, measured("rms_error", s.error))
	}
	if f.undoing != "" {
		finding.Explanation += fmt.Sprintf(" %s leaves %.2g of an RMS error of %.2g.", f.undoing, f.left, s.error)
		finding.Evidence = append(finding.Evidence, measured("rms_error_left", f.left), measured("rms_noise_expected", s.noise))
		if f.ceiling == "" && (f.left > noiseSlack*s.noise || f.left > clearShare*s.error) {
			finding.Confidence = analysis.Medium
		}
	}
	finding.Evidence = append(finding.Evidence, f.evidence...)
	if s.sampled {
		finding.Evidence = append(finding.Evidence, counted("sampled", int64(len(s.points))))
	}
	if s.Candidate.Shape.Count() < minTelling && s.Repeats == 0 && !s.Stats.ShapesDiffer && s.Stats.NewNonFinite == 0 {
		finding.Confidence = analysis.Low
	}
	finding.Evidence = slices.DeleteFunc(finding.Evidence, func(e analysis.Evidence) bool { return !isFinite(e.Value) })
}

func measured(name string, value float64) analysis.Evidence {
	return analysis.Evidence{Name: name, Value: phrase.Round(value)}
}

func counted(name string, elements int64) analysis.Evidence {
	return analysis.Evidence{Name: name, Value: float64(elements), Unit: "element"}
}

func percent(name string, share float64) analysis.Evidence {
	return phrase.Fact(name, 100*share, "%")
}

func quoted(name string) string { return phrase.Shorten(name, 120) }

func isFinite(value float64) bool { return math.Abs(value) <= math.MaxFloat64 }
