package ncu

import (
	"fmt"
	"strings"

	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/kernel/ncudata"
)

const (
	perCycle, peakPerCycle = ".sum.per_cycle_elapsed", ".sum.peak_sustained"
	tensorPathPrefix       = "sm__ops_path_tensor_"
	// voltaTensorOperations is what one warp instruction does there. Later GPUs have instructions of many sizes.
	voltaTensorOperations = 512
)

// RooflineDimension places each kind of arithmetic under the roof that DRAM and its pipe make.
type RooflineDimension struct {
	Dimension
	DRAMPeakGBPerS *float64        `json:"dram_peak_gb_per_s,omitempty" jsonschema_description:"Like all the peaks, at the clocks of the capture."`
	Points         []RooflinePoint `json:"points,omitempty" jsonschema_description:"One for each kind of arithmetic that ran."`
}

// RooflinePoint is one kind of arithmetic. A multiply-add counts as two operations.
type RooflinePoint struct {
	Work             string   `json:"work" jsonschema_description:"fp32, fp64 or tensor."`
	TensorPath       string   `json:"tensor_path,omitempty" jsonschema_description:"The tensor instruction and types that are nearest their peak."`
	AchievedGflops   *float64 `json:"achieved_gflops,omitempty"`
	PeakGflops       *float64 `json:"peak_gflops,omitempty"`
	FlopPerByte      *float64 `json:"flop_per_byte,omitempty" jsonschema_description:"The arithmetic intensity, for each byte that DRAM moved."`
	RidgeFlopPerByte *float64 `json:"ridge_flop_per_byte,omitempty" jsonschema_description:"The intensity above which the pipe, and not DRAM, is the roof."`
}

// A rate is one kind of arithmetic, in operations for each cycle.
type rate struct {
	work, path     string
	achieved, peak ncudata.Number
}

func (r rate) title() string { return strings.Replace(r.work, "fp", "FP", 1) }

func (r rate) shareOfPeak() float64 { return r.achieved.Over(r.peak).Value }

func (k *inspection) rooflineDimension() RooflineDimension {
	clock := k.number(ncudata.SMClock)
	bandwidth := k.number(ncudata.DRAMBytesPerSecond).Or(k.dramBytes().Over(k.launch.DurationNS).Scaled(1e9))
	peakBandwidth := k.number(ncudata.DRAMPeakPerCycle).Times(k.number(ncudata.DRAMClock))
	d := RooflineDimension{DRAMPeakGBPerS: rounded(peakBandwidth.Scaled(1e-9))}
	var busiest rate
	var counted []string
	tensor := k.tensorRate()
	for _, r := range []rate{k.floatRate("fp32", "f"), k.floatRate("fp64", "d"), tensor} {
		achieved := r.achieved.Times(clock)
		peak := r.peak.Times(clock)
		if achieved.Known {
			counted = append(counted, r.title())
		}
		if achieved.Value == 0 {
			continue
		}
		d.Points = append(d.Points, RooflinePoint{
			Work: r.work, TensorPath: r.path, AchievedGflops: rounded(achieved.Scaled(1e-9)), PeakGflops: rounded(peak.Scaled(1e-9)),
			FlopPerByte: rounded(achieved.Over(bandwidth)), RidgeFlopPerByte: rounded(peak.Over(peakBandwidth)),
		})
		if busiest.work == "" || r.shareOfPeak() > busiest.shareOfPeak() {
			busiest = r
		}
	}
	lacksTensor := k.usesTensorCores() && !tensor.achieved.Known
	switch {
	case len(counted) == 0:
		return RooflineDimension{Dimension: k.missing("SpeedOfLight_RooflineChart")}
	case busiest.work != "":
		d.Reading = busiest.reading(bandwidth, peakBandwidth)
	default:
		d.Reading = "No " + strings.Join(counted, " or ") + " work was counted."
	}
	if lacksTensor {
		d.Reading = d.Reading + " The tensor cores' work was not counted."
		d.MissingSection = "SpeedOfLight_HierarchicalTensorRooflineChart"
	}
	return d
}

func (r rate) reading(bandwidth, peakBandwidth ncudata.Number) string {
	name := r.title() + " work"
	if !r.peak.Known {
		return phrase.Capitalize(name) + " was counted, but not its peak."
	}
	reading := fmt.Sprintf("%s runs at %s of its peak", phrase.Capitalize(name), phrase.Percent(100*r.shareOfPeak()))
	switch ofBandwidth := bandwidth.Over(peakBandwidth); {
	case !ofBandwidth.Known:
		return reading + "; there is no DRAM figure for the other roof."
	case ofBandwidth.Value > r.shareOfPeak(): // the same as an intensity below the ridge
		return reading + ". At its intensity DRAM is the roof, and it reaches " + percent(ofBandwidth.Scaled(100)) + " of that."
	}
	return reading + ", which at its intensity is the roof."
}

// floatRate reads the counters of the roofline section, or the totals that a hand-picked list has. letter starts the opcodes.
func (k *inspection) floatRate(work, letter string) rate {
	count := func(opcode string) ncudata.Number {
		total := k.number(ncudata.Operations(letter+opcode, ".sum"))
		return k.number(ncudata.Operations(letter+opcode, perCycle)).Or(total.Over(k.number(ncudata.ElapsedCycles)))
	}
	// Only data-centre Blackwell has the instructions on pairs of floats.
	paired := ncudata.Measured(2*count("add2").Value + 2*count("mul2").Value + 4*count("fma2").Value)
	return rate{work: work, achieved: count("add").Plus(count("mul")).Plus(count("fma").Scaled(2)).Plus(paired), peak: k.number(ncudata.Operations(letter+"fma", peakPerCycle)).Scaled(2)}
}

// tensorRate takes the path nearest its peak. The paths overlap, by instruction and by type, so they cannot be added up.
func (k *inspection) tensorRate() rate {
	best := rate{work: "tensor"}
	for _, metric := range k.results.Metrics.WithPrefix(tensorPathPrefix) {
		counter, isRate := strings.CutSuffix(metric.Name, perCycle)
		if !isRate || !metric.Number.AtLeast(0) {
			continue
		}
		path := rate{work: best.work, achieved: metric.Number, peak: k.number(ncudata.Quantity{counter + peakPerCycle})}
		path.path = phrase.Shorten(strings.TrimPrefix(counter[len(tensorPathPrefix):], "op_"), maxShortText)
		if !best.achieved.Known || path.shareOfPeak() > best.shareOfPeak() || (best.achieved.Value == 0 && path.achieved.Value > 0) {
			best = path
		}
	}
	if !best.achieved.Known && k.gpu.capability == volta {
		best.achieved = k.number(ncudata.TensorInstructionsPerCycle).Scaled(voltaTensorOperations)
		best.peak = k.number(ncudata.PeakTensorInstructions).Scaled(voltaTensorOperations)
	}
	return best
}
