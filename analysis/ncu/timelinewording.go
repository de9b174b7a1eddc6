package ncu

import (
	"fmt"
	"slices"

	"gpudiag/analysis/internal/kernel/ncudata"
	"gpudiag/analysis/internal/kernel/ncuseries"
)

func describeShape(reading ncuseries.Reading) string {
	switch reading.Shape {
	case ncuseries.Steady:
		return "Activity is steady from start to end."
	case ncuseries.LongTail:
		if reading.SMsStayActive {
			return fmt.Sprintf("Throughput is low for the last %.0f%% of the launch while the SMs stay active: a last phase, or blocks that wait for others.", reading.LowPct)
		}
		return fmt.Sprintf("Activity has a long tail: it is low for the last %.0f%% of the launch.", reading.LowPct)
	case ncuseries.Ramp:
		return fmt.Sprintf("Activity ramps up slowly: it is low for the first %.0f%% of the launch.", reading.LowPct)
	case ncuseries.Sawtooth:
		return fmt.Sprintf("Throughput is a sawtooth: it falls %d times, and is low for %.0f%% of the launch.", reading.Teeth, reading.LowPct)
	case ncuseries.FlatLow:
		return "Throughput is flat and low, so the cause lasts the whole launch."
	case ncuseries.TooFewSamples:
		return fmt.Sprintf("There are too few samples for a shape: %d in the launch, of the %d needed.", len(reading.Series.Values), ncuseries.MinSamples)
	case ncuseries.Unknown:
	}
	return "The series that show a shape (SM activity and throughput, DRAM) were not sampled."
}

func (d diagnosis) timelineWarnings(recording *ncuseries.Recording, reading ncuseries.Reading) (warnings []string) {
	if d.launch.DurationNS.Below(weakTimelineNS) && reading.Shape != ncuseries.TooFewSamples {
		warnings = append(warnings, "The launch is under 20 us, so its start and end are much of the picture.")
	}
	covered := ncudata.Measured(float64(len(reading.Series.Values)) * reading.Series.IntervalNS).PercentOf(d.launch.DurationNS)
	if len(reading.Series.Values) >= ncuseries.MinSamples && covered.Below(minCoveredPct) {
		warnings = append(warnings, "The samples cover only "+percent(covered)+" of the launch's duration, so the shape may miss its end. --pm-sampling-buffer-size gives the sampler more room.")
	}
	if recording.SharedGPU {
		warnings = append(warnings, "Another process used the GPU during the capture. Its samples were left out as far as the report marks them.")
	}
	return warnings
}

func (d diagnosis) shapeSteps(reading ncuseries.Reading) []string {
	switch reading.Shape {
	case ncuseries.LongTail:
		if reading.SMsStayActive {
			return []string{fmt.Sprintf("find_stall_hotspots with id %d shows what runs in that phase. Shorten it, or overlap it with the next tile's work.", d.launch.ID)}
		}
		return []string{fmt.Sprintf("analyze_ncu with id %d tells a partial last wave from blocks of uneven length (tail_effect).", d.launch.ID)}
	case ncuseries.Sawtooth:
		return []string{"Overlap the phases: fetch the next tile with " + gpuOf(d.results.Metrics).earlyLoads() + " while computing on the current one."}
	case ncuseries.Ramp:
		return []string{"Shorten the prologue: start the first loads earlier, and move set-up that every block repeats into an earlier kernel."}
	case ncuseries.FlatLow:
		return []string{fmt.Sprintf("analyze_ncu with id %d says what the warps wait for, or that the grid is too small.", d.launch.ID)}
	case ncuseries.TooFewSamples:
		return []string{"Profile a larger input, or sample more often: " + captureCommand(d.launch, slices.Concat(samplingSections, []string{"--pm-sampling-interval", "1000"}))}
	case ncuseries.Unknown:
		return d.samplingSteps()
	case ncuseries.Steady:
	}
	return nil
}

var samplingSections = []string{"--section", "SpeedOfLight", "--section", "PmSampling"}

// whyNoSampling returns a reason that no option would have changed, or "".
func (d diagnosis) whyNoSampling() string {
	switch {
	case gpuOf(d.results.Metrics).isBefore(turing):
		return "PM sampling needs a Turing GPU or later."
	case d.report.FromText:
		return "An export has no series."
	}
	return ""
}

func (d diagnosis) samplingSteps() []string {
	if gpuOf(d.results.Metrics).isBefore(turing) {
		return []string{fmt.Sprintf("analyze_ncu with id %d shows idle SMs under block_balance, without a timeline.", d.launch.ID)}
	}
	return []string{"Pass a .ncu-rep with PM sampling (ncu 2023.3 or later): " + captureCommand(d.launch, samplingSections)}
}
