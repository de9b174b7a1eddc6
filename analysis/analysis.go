// Package analysis holds the words that all analyzers share: classes, evidence, notes and coded errors.
package analysis

// Class names what limits a piece of GPU work.
type Class string

// The classes of a kernel.
const (
	Compute     Class = "compute"     // the SM's arithmetic side is near its peak
	Memory      Class = "memory"      // some unit of the memory system is near its peak
	Balanced    Class = "balanced"    // both sides are well used
	Latency     Class = "latency"     // neither side is, although there are enough blocks
	Underfilled Class = "underfilled" // the grid is too small to fill the GPU
	Unknown     Class = "unknown"     // the input cannot tell
)

// The classes of a whole run: a timeline, or an engine's inferences.
const (
	Kernel        Class = "kernel"        // the time is in kernels
	Launch        Class = "launch"        // the GPU waits for launches
	Sync          Class = "sync"          // the GPU waits for round trips to the host
	Host          Class = "host"          // the GPU waits for other host work
	Transfer      Class = "transfer"      // the time is in copies
	Communication Class = "communication" // the time is in collectives that compute does not hide
)

// Confidence says how clearly the numbers support a verdict.
type Confidence string

// The levels of confidence.
const (
	High   Confidence = "high"
	Medium Confidence = "medium"
	Low    Confidence = "low"
)

// Evidence is one measured number behind a verdict.
type Evidence struct {
	Name  string  `json:"name"`
	Value float64 `json:"value"`
	Unit  string  `json:"unit"`
}

// Notes close every answer.
type Notes struct {
	Warnings  []string `json:"warnings" jsonschema_description:"What limits this answer."`
	NextSteps []string `json:"next_steps" jsonschema_description:"The next experiment or tool call, or the command that captures what is missing."`
}

// Classification is a bottleneck verdict with its evidence.
type Classification struct {
	Summary    string     `json:"summary"`
	Class      Class      `json:"class" jsonschema_description:"For a kernel: compute, memory, balanced, latency or underfilled. For a whole run: kernel, launch, sync, host, transfer or communication. Otherwise unknown."`
	Limiter    string     `json:"limiter,omitempty" jsonschema_description:"The unit nearest its peak, such as dram, l2, l1, shared, lsu, fp64, fp32, tensor or alu. Absent if no unit is near its peak or the input does not name it."`
	Confidence Confidence `json:"confidence" jsonschema_description:"high, medium or low."`
	Evidence   []Evidence `json:"evidence"`
	ID         *int       `json:"id,omitempty" jsonschema_description:"The launch that was judged."`
	Kernel     string     `json:"kernel,omitempty" jsonschema_description:"Its name, shortened."`
	Notes
}
