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
		return "Activity is steady from start to end."
	case ncuseries.LongTail:
		if reading.SMsStayActive {
			return fmt.Sprintf("Throughput is low for the last %.0f%% of the launch while the SMs stay active: "+
				"a last phase, or blocks that wait for others.", reading.LowPct)
		}
		return fmt.Sprintf("Activity has a long tail: it is low for the last %.0f%% of the launch.", reading.LowPct)
	case ncuseries.Ramp:
		return fmt.Sprintf("Activity ramps up slowly: it is low for the first %.0f%% of the launch.", reading.LowPct)
	case ncuseries.Sawtooth:
		return fmt.Sprintf("Throughput is a sawtooth: it falls %d times, and is low for %.0f%% of the launch.",
			reading.Teeth, reading.LowPct)
	case ncuseries.FlatLow:
		return "Throughput is flat and low, so the cause lasts the whole launch."
	case ncuseries.TooFewSamples:
		return fmt.Sprintf("There are too few samples for a shape: %d in the launch, of the %d needed.",
			len(reading.Series.Values), ncuseries.MinSamples)
	case ncuseries.Unknown:
	}
	return "The series that show a shape (SM activity and throughput, DRAM) were not sampled."
}

func (d diagnosis) samplingWarnings(recording *ncuseries.Recording, reading ncuseries.Reading) (warnings []string) {
	if d.launch.DurationNS.Below(minTimelineNS) && reading.Shape != ncuseries.TooFewSamples {
		warnings = append(warnings, fmt.Sprintf("The launch is under %s, so its start and end are much of the picture.",
			phrase.Duration(minTimelineNS)))
	}
	count := len(reading.Series.Values)
	coveredPct := ncudata.Measured(float64(count) * reading.Series.IntervalNS).PercentOf(d.launch.DurationNS)
	if count >= ncuseries.MinSamples && coveredPct.Below(minCoveredPct) {
		warnings = append(warnings, fmt.Sprintf(
			"The samples cover only %s of the launch's duration, so the shape may miss its end. "+
				"--pm-sampling-buffer-size gives the sampler more room.",
			percent(coveredPct)))
	}
	if recording.SharedGPU {
		warnings = append(warnings, "Another process used the GPU during the capture. "+
			"Its samples were left out as far as the report marks them.")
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
			"and move set-up that every block repeats into an earlier kernel."
	case ncuseries.FlatLow:
		step = fmt.Sprintf("analyze_ncu with id %d says what the warps wait for, or that the grid is too small.", d.launch.ID)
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
	return fmt.Sprintf("analyze_ncu with id %d tells a partial last wave from blocks of uneven length "+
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
