package nculog

import (
	"slices"
	"strings"

	"gpudiag/analysis"
)

// Failure is one of ncu's messages, with what to do about it.
type Failure struct {
	Code    analysis.Code
	Message string // ncu's words
	Remedy  string
}

const (
	permissionRemedy = "In a container, start it with --cap-add=SYS_ADMIN. On a Linux host, pass launcher [\"sudo\",\"-n\"], or have an administrator put " +
		"`options nvidia NVreg_RestrictProfilingToAdminUsers=0` in /etc/modprobe.d and reboot. On Windows and WSL, allow access to the performance counters in the host's NVIDIA Control Panel."
	busyRemedy = "Pause DCGM with `dcgmi profile --pause` (--resume afterwards), and stop any other ncu, nsys GPU-metrics or CUPTI client such as the PyTorch profiler."
)

// knownFailures is searched in order. Causes come before the generic lines that follow them in ncu's output.
var knownFailures = []struct {
	texts  []string
	code   analysis.Code
	remedy string
}{
	{[]string{"failed to connect to the CUDA driver", "Driver could not be loaded", "Failed to load the driver"}, analysis.NoDriver,
		"Run on a machine where nvidia-smi lists a GPU; start a container with --gpus all; keep CUDA's stubs folder out of LD_LIBRARY_PATH. Reports captured elsewhere can be analysed here."},
	{[]string{"driver is not compatible", "Insufficient driver version"}, analysis.NoDriver,
		"Update the driver, or set GPUDIAG_NCU to the ncu of the CUDA version that nvidia-smi shows."},
	// This message names both causes, and its link holds ERR_NVGPUCTRPERM, so it goes before either.
	{[]string{"resource was unavailable or the user does not have permission"}, analysis.CountersBusy,
		"ncu cannot tell which. " + busyRemedy + " If nothing holds the counters, it is permission. " + permissionRemedy},
	{[]string{"driver resource was unavailable"}, analysis.CountersBusy, busyRemedy},
	{[]string{"on the target vGPU device"}, analysis.PermissionDenied, "Have the hypervisor's administrator enable profiling for this virtual machine."},
	{[]string{"ERR_NVGPUCTRPERM", "does not have permission to access"}, analysis.PermissionDenied, permissionRemedy},
	{[]string{"sudo needs a password"}, analysis.PermissionDenied, "Allow ncu in sudoers without a password, or drop the launcher and open the counters to all users."},
	{[]string{"Failed to open/create lock", "Failed to open lock file", "Failed to create lock file"}, analysis.PermissionDenied,
		"Another user's ncu owns the lock file. Set TMPDIR in env to a folder of your own."},
	{[]string{"Unable to write to file", "Failed to save the report"}, analysis.PermissionDenied, "Check free space, or pass a run_dir that ncu can write to."},
	{[]string{"already exists. Use"}, analysis.InvalidArgument, "Pass another run_dir."},

	{[]string{"does not exist or is not an executable"}, analysis.NotFound, "Give the program's path, absolute or relative to cwd. A stray word among ncu's options is taken for the program too."},
	{[]string{"is not an executable binary"}, analysis.InvalidArgument, "Make it executable, or put its interpreter first, as in [\"bash\",\"run.sh\"]."},
	{[]string{"did not match any section"}, analysis.InvalidArgument, "`ncu --list-sections` lists the sections."},
	{[]string{"Invalid regex"}, analysis.InvalidArgument, "Fix the regular expression in kernel."},
	{[]string{"Failed to find metric", "Unable to access the following"}, analysis.InvalidArgument, "This GPU does not have that metric. `ncu --query-metrics` lists the ones it has."},
	{[]string{"Invalid chip"}, analysis.InvalidArgument, "`ncu --list-chips` lists the chips."},
	{[]string{"Use --help for further details", "unrecognised option", "is not supported during", "is not compatible with --", "is not compatible with '--"}, analysis.InvalidArgument,
		"Fix extra_args; `ncu --help` lists the options."},
	{[]string{"lock GPU clock frequencies"}, analysis.InvalidArgument, "Pass extra_args [\"--clock-control\",\"none\"]; durations will then vary with the clocks."},

	{[]string{"Multi-Process Server"}, analysis.CountersBusy, "Stop MPS (`echo quit | nvidia-cuda-mps-control`), or use a GPU that it does not serve."},
	{[]string{"SLI group"}, analysis.NoDriver, "Turn SLI off in the driver's settings."},
	{[]string{"Windows Subsystem for Linux"}, analysis.NoDriver, "Update Windows, its NVIDIA driver and ncu to versions that can profile under WSL 2, or profile outside WSL."},
	{[]string{"ERR_NVCMPGPU", "ERR_NVGPU", "onfidential computing", "Protected memory mode"}, analysis.NoDriver, "This GPU offers no counters in its present form. Profile on another one."},
	{[]string{"Profiling is not supported"}, analysis.NoDriver,
		"Set GPUDIAG_NCU to an ncu whose --list-chips has this GPU: a newer one for a new GPU, an older one for Volta and before."},

	{[]string{"Could not open report file"}, analysis.NotFound, "Check the report's path."},
	{[]string{"File is too small", "not an Nsight Compute profiler report", "Failed to load report file"}, analysis.Malformed, "The report is cut off or of another kind. Capture it again."},

	{[]string{"LaunchFailed"}, analysis.ProgramFailed,
		"The kernel crashed or hung under replay. Check it with compute-sanitizer; if it waits for another kernel or the host, pass extra_args [\"--replay-mode\",\"application\"]."},
	{[]string{"Failed to prepare kernel", "Failed to profile"}, analysis.ProgramFailed,
		"Read the log's lines before this one. Replay needs free GPU memory; try depth quick, or extra_args [\"--replay-mode\",\"application\"]."},
	{[]string{"The application returned an error code"}, analysis.ProgramFailed, "Make sure that the command succeeds without ncu. A script needs a #! line."},
	{[]string{"An error occurred while trying to profile"}, analysis.ProgramFailed, "Read the log's lines before this one."},

	{[]string{"terminated before first instrumented API call"}, analysis.NoKernels, "The program made no CUDA call. Check that it uses the GPU, and that CUDA_VISIBLE_DEVICES hides none."},
	{[]string{"were profiled"}, analysis.NoKernels, "No launch passed the filters, or the program launched no kernel."},
}

// Failure returns the message that best explains why a run gave no results.
func (l *Log) Failure() (Failure, bool) {
	// An error that we do not know still explains more than "No kernels were profiled".
	if failure, ok := explain(l.Errors); ok {
		return failure, true
	}
	if len(l.Errors) > 0 {
		return Failure{Code: analysis.ProgramFailed, Message: l.Errors[0], Remedy: "Read the log's lines around it."}, true
	}
	return explain(l.Warnings)
}

func explain(messages []string) (Failure, bool) {
	for _, known := range knownFailures {
		for _, message := range messages {
			if slices.ContainsFunc(known.texts, func(text string) bool { return strings.Contains(message, text) }) {
				return Failure{Code: known.code, Message: message, Remedy: known.remedy}, true
			}
		}
	}
	return Failure{}, false
}

// Sentence gives ncu's words and the remedy, for the middle of an error message.
func (f Failure) Sentence() string {
	return "ncu says \"" + strings.TrimSuffix(f.Message, ".") + "\". " + f.Remedy
}
