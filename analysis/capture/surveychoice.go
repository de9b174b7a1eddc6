package capture

import (
	"regexp"
	"slices"
	"strings"

	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/kernel/ncudata"
)

const (
	// setUpFunction matches the function names of kernels that make input data, and not "prefill".
	setUpFunction = `(^|[^A-Za-z])(init|setup|fill|rand|rng|curand|distribution)|Init|Setup|Fill|Random`
	// setUpArgument matches the template arguments that make PyTorch's and CUTLASS's generic kernels do so.
	setUpArgument = `FillFunctor|RandomUniformFunc|RandomGaussianFunc`
)

// chooseTarget returns the kernel with the most time, leaving aside two kinds that nobody wants tuned.
// kernels is sorted by time. If only those kinds were timed, it returns the first after all.
func chooseTarget(report *ncudata.Report, kernels []ncudata.Kernel) (target ncudata.Kernel, passedOver []string) {
	function := regexp.MustCompile(setUpFunction)
	argument := regexp.MustCompile(setUpArgument)
	makesData := func(k ncudata.Kernel) bool {
		launch := &report.Launches[k.Longest]
		return function.MatchString(launch.FunctionName()) || argument.MatchString(launch.Name)
	}
	// A collective's time is mostly its wait for other ranks, and it can hang when it is replayed.
	communicates := func(k ncudata.Kernel) bool {
		name := report.Launches[k.Longest].FunctionName()
		return strings.HasPrefix(name, "nccl") || strings.HasPrefix(name, "nvshmem")
	}
	work := slices.IndexFunc(kernels, func(k ncudata.Kernel) bool { return k.TotalNS.Known && !makesData(k) && !communicates(k) })
	if work < 0 {
		return kernels[0], nil
	}
	for _, kernel := range kernels[:work] {
		name := phrase.Shorten(report.Launches[kernel.Longest].FunctionName(), 60)
		switch {
		case communicates(kernel):
			passedOver = append(passedOver, name+" (communication)")
		case endsBefore(kernel, kernels[work]):
			passedOver = append(passedOver, name+" (set-up, by its name and by running first)")
		default:
			return kernel, passedOver // it runs among the real work, as dropout's generator does
		}
	}
	return kernels[work], passedOver
}

func endsBefore(first, second ncudata.Kernel) bool {
	return first.Positions[len(first.Positions)-1] < second.Positions[0]
}
