package capture

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/kernel/nculog"
)

// ncuRun is what the passes of one capture share.
type ncuRun struct {
	ncu string // its path
	session
}

// A pass is one finished run of ncu.
type pass struct {
	outcome
	log nculog.Log
	// reports has one file for each ncu that the launcher started and that profiled something.
	reports []string
}

// pass runs the target under ncu once. name is that of the step, its log and its report.
func (r *ncuRun) pass(ctx context.Context, name, doing string, ncuOptions options) (p *pass, err error) {
	p = &pass{}
	var profiled atomic.Int64
	p.outcome, err = r.run(ctx, name, append([]string{r.ncu}, ncuOptions.with("--export", r.reportPattern(name)).words()...), watcher{
		line: func(line string) {
			p.log.Add(line)
			profiled.Store(int64(p.log.Profiled))
		},
		status: func() string {
			return doing + ": " + phrase.Count(int(profiled.Load()), "launch", "launches") + " so far"
		},
	})
	p.reports = r.reportsOf(name, ".ncu-rep", ".ncu-repz") // new versions of ncu compress by default
	return p, r.explainStop(err, p)
}

func (r *ncuRun) explainStop(err error, p *pass) error {
	after := survivorNote(err) + "If the GPU's clocks stay locked, `ncu --clock-control reset` frees them. Log: " + p.logPath
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		if len(r.target.Launcher) > 0 {
			after = "Kernels that wait for other ranks, such as NCCL's, can hang under ncu: see its --communicator option. " + after
		}
		return analysis.Errorf(analysis.Timeout, "the capture ran out of its %s, with %s begun in its last pass. "+
			`Raise timeout_s, give the program less work, or pass extra_args ["--kill","yes"] to end it once its launches are profiled. %s`,
			r.target.Timeout, phrase.Count(p.log.Profiled, "launch", "launches"), after)
	case errors.Is(err, context.Canceled):
		return analysis.Errorf(analysis.Cancelled, "the capture was cancelled. %s", after)
	}
	return err
}

// failure explains a pass that measured nothing.
func (p *pass) failure() *analysis.Error {
	code := analysis.NoKernels
	message := "ncu wrote no report and gave no reason. Check that the program launches a kernel."
	if failure, ok := p.log.Failure(); ok {
		code, message = failure.Code, failure.Sentence()
	} else if p.status != 0 {
		code = analysis.ProgramFailed
		message = fmt.Sprintf("ncu or its launcher ended with status %d and gave no reason that we know. Read the end of the log.", p.status)
	}
	if code == analysis.PermissionDenied {
		message += accessHint("/")
	}
	if len(p.log.Available) > 0 {
		message += " The kernels that ran: " + phrase.List(p.log.Available, 20) + "."
	}
	return &analysis.Error{Code: code, Message: message}
}

// warnings passes on what went wrong in a pass that gave results all the same.
func (p *pass) warnings() (warnings []string) {
	if p.outlasted {
		warnings = append(warnings, `The program was still running at the time limit and was stopped; these launches were measured before that. extra_args ["--kill","yes"] ends it as soon as they are.`)
	} else if failure, ok := p.log.Failure(); ok && len(p.log.Errors) > 0 {
		warnings = append(warnings, "The run did not end cleanly, so the results may be partial: "+failure.Sentence()+" Log: "+p.logPath)
	} else if p.status != 0 {
		warnings = append(warnings, fmt.Sprintf("The run ended with status %d, so the results may be partial. Log: %s", p.status, p.logPath))
	}
	if len(p.log.Warnings) > 0 {
		warnings = append(warnings, "ncu warned: "+phrase.List(p.log.Warnings, 2))
	}
	return warnings
}
