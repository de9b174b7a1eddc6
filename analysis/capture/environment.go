package capture

import (
	"context"
	"strings"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/run/programs"
	"gpudiag/internal/guard"
)

// Environment is what this machine can capture.
type Environment struct {
	Summary  string    `json:"summary"`
	Programs []Program `json:"programs"`
	GPUs     []GPU     `json:"gpus"`
	Counters Counters  `json:"counters"`
	analysis.Notes
}

// Program is one of NVIDIA's programs, found or not.
type Program struct {
	Name    string `json:"name"`
	Found   bool   `json:"found"`
	Path    string `json:"path,omitempty"`
	Version string `json:"version,omitempty"`
}

// Counters says whether ncu can read the GPU's performance counters.
type Counters struct {
	Readable *bool         `json:"readable,omitempty" jsonschema_description:"Absent unless a probe settled it."`
	Code     analysis.Code `json:"code,omitempty" jsonschema_description:"The error that profile_ncu would give."`
	Detail   string        `json:"detail"`
}

// CheckEnvironment looks for the programs and the GPUs. With probe, it profiles a kernel of its own to read a counter.
func CheckEnvironment(ctx context.Context, probe bool) (Environment, error) {
	wanted := []programs.Program{programs.Ncu, programs.Nsys, programs.Nvcc, programs.Trtexec}
	const ncuAt, nvccAt = 0, 2
	answer := Environment{Programs: make([]Program, len(wanted))}
	missing := make([]error, len(wanted))
	var whyNoGPU string
	jobs := []func() error{func() error {
		answer.GPUs, whyNoGPU = listGPUs(ctx, "/")
		return ctx.Err()
	}}
	for i, program := range wanted {
		jobs = append(jobs, func() error {
			installed, err := program.Find(ctx)
			answer.Programs[i] = Program{Name: program.Name, Found: err == nil, Path: installed.Path, Version: installed.Version}
			missing[i] = err
			return ctx.Err()
		})
	}
	if err := guard.All(jobs...); err != nil {
		return Environment{}, err
	}
	if whyNoGPU != "" {
		answer.Warnings = append(answer.Warnings, whyNoGPU)
	}
	for _, err := range missing {
		if err != nil {
			answer.Warnings = append(answer.Warnings, analysis.Coded(err).Message)
		}
	}

	switch {
	case !probe:
		answer.Counters.Detail = "Not tried: an installed ncu does not prove that counters can be read." + accessHint("/")
		if missing[ncuAt] == nil && len(answer.GPUs) > 0 {
			answer.NextSteps = append(answer.NextSteps, "Call check_environment with probe true before a long capture.")
		}
	case missing[ncuAt] != nil:
		answer.Counters = Counters{Readable: new(false), Code: analysis.ToolMissing, Detail: analysis.Coded(missing[ncuAt]).Message}
	default:
		var err error
		answer.Counters, err = probeCounters(ctx, answer.Programs[ncuAt].Path, answer.Programs[nvccAt].Path)
		if err != nil {
			return Environment{}, err
		}
	}
	answer.conclude()
	return answer, nil
}

// conclude writes the summary and the last step.
func (e *Environment) conclude() {
	var found, absent []string
	for _, program := range e.Programs {
		if program.Found {
			found = append(found, strings.TrimSpace(program.Name+" "+program.Version))
		} else {
			absent = append(absent, program.Name)
		}
	}
	var parts []string
	if len(found) > 0 {
		parts = append(parts, "Found: "+strings.Join(found, ", "))
	}
	if len(absent) > 0 {
		parts = append(parts, "Missing: "+strings.Join(absent, ", "))
	}
	gpus := "No GPU was found"
	if len(e.GPUs) > 0 {
		gpus = phrase.Count(len(e.GPUs), "GPU", "GPUs") + " (" + e.GPUs[0].Name + ")"
	}
	switch readable := e.Counters.Readable; {
	case readable == nil:
		gpus += "; whether counters can be read is not known"
	case *readable:
		gpus += "; counters can be read"
		e.NextSteps = append(e.NextSteps, "Capture with profile_ncu.")
	default:
		gpus += "; counters cannot be read (" + string(e.Counters.Code) + ")"
		e.NextSteps = append(e.NextSteps, "Apply the remedy in counters.detail, then probe again.")
	}
	if len(e.GPUs) == 0 {
		e.NextSteps = append(e.NextSteps, "Reports captured elsewhere can be read here: analyze_ncu needs no GPU and no NVIDIA program.")
	}
	e.Summary = strings.Join(append(parts, gpus), ". ") + "."
}
