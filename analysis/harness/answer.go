package harness

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/occupancy"
)

// shownKernel is how much of a kernel's name an answer repeats.
const shownKernel = 200

func (p *plan) name() string { return phrase.Shorten(p.Kernel, shownKernel) }

func (a *Answer) inHarness(name string) string { return filepath.Join(a.RunDir, "harness", name) }

func (p *plan) describeUnbuilt(answer *Answer, noNvcc error) {
	answer.Status = "not_built"
	answer.Summary = fmt.Sprintf("Wrote a harness for %s, but there is no nvcc here to compile it, so the kernel's name and arguments are not checked yet.", p.name())
	answer.Warnings = append([]string{analysis.Coded(noNvcc).Message}, p.caveats()...)
	answer.NextSteps = append([]string{"Where nvcc is, run: " + phrase.ShellLine("sh", answer.inHarness("build.sh"))}, p.profiling(answer)...)
}

func (p *plan) describeBuild(answer *Answer, b *build) {
	answer.Log = b.log
	if b.status != 0 {
		answer.Status = "failed"
		answer.Errors = b.errors
		answer.Summary = fmt.Sprintf("Wrote a harness for %s, but it does not compile for %s.", p.name(), p.Arch)
		if len(b.errors) > 0 {
			answer.Summary += " The first error: " + b.errors[0]
		}
		answer.NextSteps = []string{b.remedy() + " Then call create_harness again."}
		return
	}
	if b.ptxas.lacks(p.function) {
		answer.Status = "failed"
		answer.Summary = fmt.Sprintf("The harness compiles, but the compiler made no kernel named %s, so its launch would fail.", p.name())
		answer.NextSteps = []string{"Pass the __global__ function as kernel, and not one that it calls or that launches it. Then call create_harness again."}
		return
	}
	answer.Status, answer.Program, answer.Resources = "built", answer.inHarness(programName()), b.ptxas.launched()
	answer.Summary = fmt.Sprintf("Built a harness for %s on %s", p.name(), p.Arch)
	answer.Warnings, answer.NextSteps = b.warnings, p.profiling(answer)
	if answer.Resources == nil {
		answer.Summary += "."
		answer.Warnings = append(answer.Warnings, "The compiler's report did not single out this kernel, so its registers, stack and spills are not given. The log has every kernel's.")
	} else {
		p.describeResources(answer)
	}
	answer.Summary += " It has not been run."
	answer.Warnings = append(answer.Warnings, p.caveats()...)
}

func (p *plan) describeResources(answer *Answer) {
	used := answer.Resources
	used.Kernel = phrase.Shorten(used.Kernel, shownKernel)
	spills := "no spills"
	if used.SpillStoreBytes+used.SpillLoadBytes > 0 {
		spills = fmt.Sprintf("spills of %d bytes stored and %d loaded", used.SpillStoreBytes, used.SpillLoadBytes)
	}
	answer.Summary += fmt.Sprintf(": %d registers, %d bytes of stack and %s.", used.Registers, used.StackBytes, spills)
	if used.StackBytes > 0 {
		answer.Warnings = append(answer.Warnings, "The kernel uses local memory. Only a profile tells whether that costs time: look for the local_memory finding.")
	}
	fit, err := occupancy.Calculate(occupancy.Launch{
		ComputeCapability: p.Arch, ThreadsPerBlock: int(product(p.Block)), RegistersPerThread: used.Registers,
		SharedBytesPerBlock: used.StaticSharedBytes + p.SharedBytes, BarriersPerBlock: used.Barriers,
	})
	if err != nil {
		answer.Warnings = append(answer.Warnings, "The limits of "+p.Arch+" are not known, so the occupancy is not given.")
		return
	}
	answer.OccupancyPct = &fit.OccupancyPct
	if fit.BlocksPerSM == 0 {
		answer.Summary += " Its launch will fail, since not one block fits on an SM."
		answer.Warnings = slices.Insert(answer.Warnings, 0, fit.Summary)
		answer.NextSteps = []string{"Lower block, shared_bytes or the kernel's registers as the warning says, and call create_harness again."}
	}
}

func (p *plan) caveats() []string {
	warnings := []string{"Nothing checks that the grid and the scalars keep the kernel inside its buffers."}
	if slices.ContainsFunc(p.bindings, func(bound binding) bool { return bound.random }) {
		warnings = append(warnings, "Some inputs are random. If the kernel's branches or addresses depend on their values, it will not behave as in production: pass real ones with path.")
	}
	if slices.Contains(p.ExtraArgs, "-G") || slices.Contains(p.ExtraArgs, "--device-debug") {
		warnings = append(warnings, "-G turns optimisation off, so neither these figures nor a profile will be those of a release build.")
	}
	if slices.ContainsFunc(p.ExtraArgs, func(word string) bool {
		return strings.HasPrefix(word, "-rdc") || strings.HasPrefix(word, "--relocatable-device-code")
	}) {
		warnings = append(warnings, "With relocatable device code these figures are from before linking, and called functions can raise them. A profile has the final ones.")
	}
	return warnings
}

func (p *plan) profiling(answer *Answer) []string {
	program := answer.inHarness(programName())
	return []string{
		"On the GPU, check its accesses once: " + phrase.ShellLine("compute-sanitizer", program),
		fmt.Sprintf(`Call profile_ncu with {"command":[%q],"kernel":"^%s$","depth":"full"}.`, program, p.function),
		"The harness holds a copy of the source. After a change to the kernel, call create_harness and profile_ncu again, and compare the two reports with compare_ncu.",
	}
}
