package ncu

import (
	"fmt"

	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/kernel/ncudata"
	"gpudiag/analysis/internal/kernel/ncuseries"
)

const (
	// minTimelineNS is a launch of ten samples at ncu's usual interval.
	minTimelineNS = 20_000
	// minCoveredPct allows for the fixed cost of a short launch, in which no SM is active.
	minCoveredPct = 60
)

func describeShape(reading ncuseries.Reading) string {
	switch reading.Shape {
	case ncuseries.Steady:
		return "Steady activity from start to end."
	case ncuseries.LongTail:
		if reading.SMsStayActive {
			return fmt.Sprintf("Low throughput in the last %.0f%% of the launch, with the SMs still active: "+
				"a final phase, or blocks waiting for others.", reading.LowPct)
		}
		return fmt.Sprintf("Long tail: activity is low for the last %.0f%% of the launch.", reading.LowPct)
	case ncuseries.Ramp:
		return fmt.Sprintf("Slow ramp-up: activity is low for the first %.0f%% of the launch.", reading.LowPct)
	case ncuseries.Sawtooth:
		return fmt.Sprintf("Sawtooth: throughput drops %d times, and is low for %.0f%% of the launch.",
			reading.Teeth, reading.LowPct)
	case ncuseries.FlatLow:
		return "Flat and low: throughput is limited for the whole launch."
	case ncuseries.TooFewSamples:
		return fmt.Sprintf("Too few samples for a shape: %d in the launch, %d needed.",
			len(reading.Series.Values), ncuseries.MinSamples)
	case ncuseries.Unknown:
	}
	return "Shape unknown: SM activity, SM throughput and DRAM were not sampled."
}

func (d diagnosis) samplingWarnings(recording *ncuseries.Recording, reading ncuseries.Reading) (warnings []string) {
	if d.launch.DurationNS.Below(minTimelineNS) && reading.Shape != ncuseries.TooFewSamples {
		warnings = append(warnings, fmt.Sprintf("The launch is under %s, so ramp-up and drain dominate the plot.",
			phrase.Duration(minTimelineNS)))
	}
	count := len(reading.Series.Values)
	coveredPct := ncudata.Measured(float64(count) * reading.Series.IntervalNS).PercentOf(d.launch.DurationNS)
	if count >= ncuseries.MinSamples && coveredPct.Below(minCoveredPct) {
		warnings = append(warnings, fmt.Sprintf(
			"The samples cover only %s of the launch, so the shape may miss its end. Raise --pm-sampling-buffer-size.",
			percent(coveredPct)))
	}
	if recording.SharedGPU {
		warnings = append(warnings, "Another process used the GPU during the capture. "+
			"Its samples were dropped where the report marks them.")
	}
	return warnings
}

func (d diagnosis) shapeSteps(reading ncuseries.Reading) []string {
	var step string
	switch reading.Shape {
	case ncuseries.Steady:
		return nil
	case ncuseries.Unknown:
		return d.samplingSteps()
	case ncuseries.LongTail:
		step = d.longTailStep(reading)
	case ncuseries.Sawtooth:
		step = fmt.Sprintf("Overlap the phases: fetch the next tile with %s while computing on the current one.",
			gpuOf(d.results.Metrics).prefetchMethod())
	case ncuseries.Ramp:
		step = "Shorten the prologue: start the first loads earlier, " +
			"and move setup that every block repeats into an earlier kernel."
	case ncuseries.FlatLow:
		step = fmt.Sprintf("analyze_ncu with id %d shows whether the cause is stalls or a small grid.", d.launch.ID)
	case ncuseries.TooFewSamples:
		command := captureCommand(d.launch, samplingCapture, "--pm-sampling-interval", "1000")
		step = "Profile a larger input, or sample more often: " + command
	}
	return []string{step}
}

func (d diagnosis) longTailStep(reading ncuseries.Reading) string {
	if reading.SMsStayActive {
		return fmt.Sprintf("find_stall_hotspots with id %d shows what runs in that phase. "+
			"Shorten it, or overlap it with the next tile's work.", d.launch.ID)
	}
	return fmt.Sprintf("analyze_ncu with id %d shows whether it is a partial last wave or load imbalance "+
		"(tail_effect).", d.launch.ID)
}

func (d diagnosis) gpuLacksSampling() bool { return gpuOf(d.results.Metrics).isBefore(turing) }

// whyNoSampling returns a reason that no option would have changed, or "".
func (d diagnosis) whyNoSampling() string {
	switch {
	case d.gpuLacksSampling():
		return "PM sampling needs a Turing GPU or later."
	case d.report.FromText:
		return "An export has no series."
	}
	return ""
}

func (d diagnosis) samplingSteps() []string {
	if d.gpuLacksSampling() {
		return []string{
			fmt.Sprintf("analyze_ncu with id %d shows idle SMs under block_balance, without a timeline.", d.launch.ID),
		}
	}
	command := captureCommand(d.launch, samplingCapture)
	return []string{"Pass a .ncu-rep with PM sampling (ncu 2023.3 or later): " + command}
}
