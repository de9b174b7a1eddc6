package harness

import (
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gpudiag/analysis"
	"gpudiag/analysis/capture"
	"gpudiag/analysis/internal/answer/phrase"
)

// firstSpecificMajor is Hopper, from which on the newest instructions (wgmma, tcgen05) compile only for a target with the suffix a.
const firstSpecificMajor = 9

var (
	targetSpelling     = regexp.MustCompile(`^(?:sm_?)?([1-9]\d{1,2}[af]?)$`)
	capabilitySpelling = regexp.MustCompile(`^([1-9]\d?)(?:\.(\d))?$`)
)

// chooseArch returns nvcc's name for the target. It never guesses: code for another GPU would not load, or would be other code.
func chooseArch(ctx context.Context, given string) (string, error) {
	if given != "" {
		return parseArch(given)
	}
	machine, err := capture.CheckEnvironment(ctx, false)
	if err != nil {
		return "", err
	}
	return archOf(machine.GPUs)
}

func archOf(gpus []capture.GPU) (string, error) {
	var capabilities []string
	for _, gpu := range gpus {
		if !slices.Contains(capabilities, gpu.ComputeCapability) {
			capabilities = append(capabilities, gpu.ComputeCapability)
		}
	}
	const remedy = "Pass arch for the GPU that will run the harness, such as sm_80 for A100, sm_90a for H100 or sm_100a for B200."
	switch {
	case len(gpus) == 0 || slices.Contains(capabilities, ""):
		return "", analysis.Errorf(analysis.InvalidArgument, "arch is not given, and nvidia-smi names no compute capability on this machine. %s", remedy)
	case len(capabilities) > 1:
		return "", analysis.Errorf(analysis.InvalidArgument, "arch is not given, and this machine has GPUs of compute capability %s. %s", strings.Join(capabilities, " and "), remedy)
	}
	return parseArch(capabilities[0])
}

// parseArch keeps a target as it is, and gives a GPU's compute capability the target with all its instructions.
func parseArch(text string) (string, error) {
	// The number 9.0 arrives from some clients as 9. No toolkit with C++17 has a target below sm_35, so 12 is 12.0.
	const lowestTarget = 35
	spelled := strings.ToLower(strings.TrimSpace(text))
	if match := capabilitySpelling.FindStringSubmatch(spelled); match != nil {
		if major, _ := strconv.Atoi(match[1]); major < lowestTarget {
			target := "sm_" + match[1] + (match[2] + "0")[:1]
			if major >= firstSpecificMajor {
				target += "a"
			}
			return target, nil
		}
	}
	if match := targetSpelling.FindStringSubmatch(spelled); match != nil {
		return "sm_" + match[1], nil
	}
	return "", analysis.Errorf(analysis.InvalidArgument, "arch is %q. Pass a target such as sm_80 or sm_90a, or a compute capability such as 9.0.", phrase.Shorten(text, maxEchoed))
}
