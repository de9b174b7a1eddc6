package ncu

import (
	"gpudiag/analysis/internal/kernel/ncudata"
)

// TensorDimension says how busy the tensor cores are.
type TensorDimension struct {
	Dimension
	ActivePct  *float64 `json:"active_pct,omitempty"`
	FloatPct   *float64 `json:"float_pct,omitempty" jsonschema_description:"The part for TF32 and narrower floats, over the cycles in which an SM had work."`
	IntegerPct *float64 `json:"integer_pct,omitempty"`
	FP64Pct    *float64 `json:"fp64_pct,omitempty"`
}

const (
	// strayTensorPct is what shows without any matrix work: the compiler borrows the pipe for moves and FP16 arithmetic.
	strayTensorPct = 1
	busyTensorPct  = 50
)

func (k *inspection) usesTensorCores() bool {
	pipe := k.number(ncudata.TensorPipe)
	matrixInstructions := k.executedOf("HMMA", "IMMA", "DMMA", "BMMA", "QMMA", "OMMA", "HGMMA", "IGMMA", "QGMMA", "BGMMA", "UTCHMMA", "UTCIMMA", "UTCQMMA", "UTCOMMA")
	// In a small grid most SMs idle, so even a busy pipe has a small share of the GPU's peak.
	return matrixInstructions.Value > 0 || (!matrixInstructions.Known && pipe.Value > 0 && pipe.Value >= min(strayTensorPct, k.sm.Value/10))
}

func (k *inspection) tensorDimension() TensorDimension {
	pipe := k.number(ncudata.TensorPipe)
	d := TensorDimension{ActivePct: rounded(pipe)}
	switch {
	case k.gpu.lacksTensorCores():
		d.Reading = "This GPU has no tensor cores."
	case !pipe.Known && !k.usesTensorCores():
		d.Dimension = k.missing("SpeedOfLight")
	case !k.usesTensorCores():
		d.Reading = "Not used, which matters only for matrix work."
	case !pipe.Known:
		d.Reading = "In use."
		d.MissingSection = "SpeedOfLight"
	case pipe.AtLeast(busyTensorPct):
		d.Reading = "Well used."
	default:
		d.Reading = "In use, but idle most of the time: they wait for data, for other instructions, or for more blocks."
	}
	if k.usesTensorCores() {
		share := func(part ncudata.Quantity) *float64 { return rounded(ifPositive(k.number(part).Value)) }
		d.FloatPct, d.IntegerPct, d.FP64Pct = share(ncudata.TensorFloat), share(ncudata.TensorInteger), share(ncudata.TensorDouble)
	}
	return d
}
