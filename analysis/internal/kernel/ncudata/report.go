// Package ncudata is the one model of an Nsight Compute result, whichever format it was read from.
package ncudata

import (
	"context"
	"slices"
)

// Kind is what ncu measured as one result.
type Kind string

// The kinds of result.
const (
	KernelLaunch Kind = "kernel"
	Range        Kind = "range"
	Graph        Kind = "graph"
	CommandList  Kind = "command_list"
)

// Report lists a file's launches. What was measured for each is decoded only on request.
// Concurrent calls share the launches and the warnings, so those must not be changed.
type Report struct {
	Launches []Launch
	// ToolVersion is the version of the ncu that captured it, if the file says.
	ToolVersion string
	// FromText marks an export, which is rounded and may leave out what the report held.
	FromText bool
	// Warnings say what limited the reading.
	Warnings []string
	// Load calls visit with the results of the launches at those positions, in any order.
	// The results are the caller's own.
	Load func(ctx context.Context, positions []int, detail Detail, visit func(position int, results *Results)) error
	// LoadCode returns the code that ran in the launch at that position. It is nil for an export, which has none.
	LoadCode func(ctx context.Context, position int, results *Results) ([]Module, error)

	kernels []Kernel
}

// NewReport groups the launches by kernel, once for all the calls that use the report.
func NewReport(launches []Launch, warnings []string) Report {
	return Report{
		Launches: slices.Clip(launches),
		Warnings: slices.Clip(warnings), // so that a caller's append makes a copy
		kernels:  groupByKernel(launches),
	}
}

// Module is one unit of compiled code, as it was loaded on the GPU.
type Module struct {
	Cubin []byte
	// Addresses says where its functions were loaded, by symbol name. Reports from before 2022 do not.
	Addresses map[string]uint64
	// Sources holds the text of the files that ncu imported, by path.
	Sources map[string]string
}

// Detail says how much of a launch's results to load.
type Detail uint8

const (
	// Totals loads one value for each metric.
	Totals Detail = iota
	// WithInstances also keeps the values for each address, opcode or sample, which are most of a report.
	WithInstances
)

// Launch is what it takes to list a result and choose among them.
type Launch struct {
	ID       int
	Kind     Kind
	Name     string // the fullest readable name in the file
	Function string // without namespace, template arguments or parameters; may be empty
	Mangled  string // may be empty
	// Grid and Block are zero where the file does not have them.
	Grid, Block [3]uint64
	DurationNS  Number
	// Averaged is how many launches a row of ncu's per-kernel summary stands for; otherwise 0.
	Averaged int
}

// Results is everything measured for one launch.
type Results struct {
	Metrics Metrics
	Rules   []Rule
	// NVTX names the ranges open at the launch, outermost first.
	NVTX []string
	// ClockLockFailed is set when ncu asked for fixed clocks and did not get them.
	ClockLockFailed bool
	// Modules are the report's references to the code that ran, for LoadCode.
	Modules []uint64
}

// Severity is how NVIDIA's rule rated its message.
type Severity string

// The severities. Versions before 2023 give advice as warnings.
const (
	Info         Severity = "info"
	Warning      Severity = "warning"
	RuleFailed   Severity = "error"
	Optimization Severity = "optimization"
)

// Rule is one message that one of NVIDIA's rules stored.
type Rule struct {
	ID       string // empty in plain text
	Severity Severity
	Message  string
	// SpeedupPct is the share of time that NVIDIA expects a fix to save: of the whole
	// kernel's if WholeKernel is set, else of one unit's. The two do not compare.
	SpeedupPct  Number
	WholeKernel bool
}
