package ncu

import (
	"cmp"
	"fmt"

	"gpudiag/analysis/internal/ncudata"
	"gpudiag/analysis/internal/ncuseries"
	"gpudiag/analysis/internal/phrase"
)

// Dimensions looks at a launch from six sides, and places it under the roofline.
type Dimensions struct {
	Occupancy    OccupancyDimension `json:"occupancy"`
	BlockBalance BalanceDimension   `json:"block_balance"`
	Stalls       StallDimension     `json:"stalls"`
	TensorCores  TensorDimension    `json:"tensor_cores"`
	Timeline     TimelineDimension  `json:"timeline"`
	Memory       MemoryDimension    `json:"memory"`
	Roofline     RooflineDimension  `json:"roofline"`
}

// Dimension is what every dimension has.
type Dimension struct {
	Reading        string `json:"reading"`
	MissingSection string `json:"missing_section,omitempty" jsonschema_description:"The ncu section that has the numbers which are absent."`
}

func (k *inspection) dimensions() Dimensions {
	return Dimensions{
		Occupancy: k.occupancyDimension(), BlockBalance: k.balanceDimension(), Stalls: k.stallDimension(), TensorCores: k.tensorDimension(),
		Timeline: k.timelineDimension(), Memory: k.memoryDimension(), Roofline: k.rooflineDimension(),
	}
}

// missing is the reading of a dimension without its numbers.
func (k *inspection) missing(section string) Dimension {
	reading := "Not collected."
	switch {
	case k.failedToMeasure():
		reading = "No values: the measurement failed."
	case k.report.FromText:
		reading = "Not in this export."
	}
	return Dimension{Reading: reading, MissingSection: section}
}

// StallDimension says what the warps wait for.
type StallDimension struct {
	Dimension
	Reasons              []Stall  `json:"reasons,omitempty"`
	IssuingPct           *float64 `json:"issuing_pct,omitempty" jsonschema_description:"The share of cycles in which a scheduler issues an instruction."`
	CyclesPerInstruction *float64 `json:"cycles_per_instruction,omitempty" jsonschema_description:"Of one warp."`
	WarpLifetimeUS       *float64 `json:"warp_lifetime_us,omitempty" jsonschema_description:"Those cycles times a warp's instructions. Near duration_us, one warp's chain of waits is the whole launch."`
}

// Stall is one stall reason's share of warp time, or of a line's samples.
type Stall struct {
	Reason   string  `json:"reason"`
	SharePct float64 `json:"share_pct"`
}

const (
	shownStalls = 4
	// minShownStallPct leaves out the reasons that every kernel has a little of.
	minShownStallPct = 3
	// hiddenStallsPct of cycles with an instruction issued means that other warps cover the waits.
	hiddenStallsPct = 60
)

func listStalls(shares []stall) (listed []Stall) {
	for _, share := range shares[:min(len(shares), shownStalls)] {
		if share.pct >= minShownStallPct {
			listed = append(listed, Stall{Reason: phrase.Shorten(share.reason, maxShortText), SharePct: phrase.Round(share.pct)})
		}
	}
	return listed
}

// worstStall is the largest share that is a real wait.
func worstStall(shares []stall) (stall, bool) {
	for _, share := range shares {
		if share.reason != selected && share.reason != notSelected && share.pct > 0 {
			return share, true
		}
	}
	return stall{}, false
}

func (k *inspection) stallDimension() StallDimension {
	issuing := k.number(ncudata.IssueActive)
	warps := k.blocks.Times(k.blockThreads()).Scaled(1.0 / warpSize)
	d := StallDimension{
		Reasons: listStalls(k.stalls.shares), IssuingPct: rounded(issuing), CyclesPerInstruction: rounded(k.stalls.cycles),
		WarpLifetimeUS: rounded(k.stalls.cycles.Times(k.number(ncudata.Instructions)).Over(warps).Over(k.number(ncudata.SMClock)).Scaled(1e6)),
	}
	worst, found := worstStall(k.stalls.shares)
	if !found {
		d.Dimension = k.missing("WarpStateStats")
		return d
	}
	d.Reading = fmt.Sprintf("For %s of their time warps %s", phrase.Percent(worst.pct), meaningOf(worst.reason))
	switch {
	case issuing.AtLeast(hiddenStallsPct):
		d.Reading += "; other warps cover that."
	case k.busiestPct().AtLeast(saturatedPct):
		d.Reading += "; with a unit at its peak, that is its queue."
	default:
		d.Reading += "."
	}
	if !k.stalls.complete {
		d.MissingSection = "WarpStateStats"
	}
	return d
}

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
		d.Reading, d.MissingSection = "In use.", "SpeedOfLight"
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

// TimelineDimension says how activity goes over the launch.
type TimelineDimension struct {
	Dimension
	Shape     string `json:"shape,omitempty"`
	Samples   int    `json:"samples,omitempty"`
	Sparkline string `json:"sparkline,omitempty" jsonschema_description:"Of the series that shows the shape. plot_ncu_timeline draws the others."`
}

func (k *inspection) timelineDimension() TimelineDimension {
	const width = 24
	if k.timeline.Shape == ncuseries.Unknown {
		d := TimelineDimension{Dimension: k.missing("PmSampling")}
		d.Reading = cmp.Or(k.whyNoSampling(), d.Reading)
		return d
	}
	series := k.timeline.Series
	d := TimelineDimension{Dimension: Dimension{Reading: describeShape(k.timeline)}, Shape: string(k.timeline.Shape), Samples: len(series.Values)}
	if k.timeline.Shape != ncuseries.TooFewSamples {
		d.Sparkline = ncuseries.Sparkline(series.Values, width, scaleOf(series))
	}
	return d
}
