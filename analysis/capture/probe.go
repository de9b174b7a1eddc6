package capture

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/kernel/ncudata"
	"gpudiag/analysis/internal/kernel/ncufile"
	"gpudiag/analysis/internal/run/process"
	"gpudiag/analysis/internal/run/programs"
	"gpudiag/analysis/internal/run/runfolder"
)

const (
	// probeMetric is a real hardware counter on every chip, and any kernel moves it.
	probeMetric  = "smsp__inst_executed.sum"
	probeTimeout = 2 * time.Minute
)

// A static Go binary cannot call the CUDA driver, so the probe's kernel is launched by one of these.
var (
	//go:embed probe/launch.py
	pythonProbe []byte
	//go:embed probe/launch.cu
	cudaProbe []byte
)

// probeCounters profiles an empty kernel in a temporary folder. nvcc may be "".
func probeCounters(ctx context.Context, ncu, nvcc string) (Counters, error) {
	release, err := takeTurn(ctx)
	if err != nil {
		return Counters{}, err
	}
	defer release()
	scratch, err := os.MkdirTemp("", "gpudiag-probe-")
	if err != nil {
		return Counters{}, analysis.Errorf(analysis.PermissionDenied, "the probe has no temporary folder (%v). Set TMPDIR to one that this user may write to.", err)
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	limited, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()

	counters := Counters{Detail: "The probe needs python3 or nvcc to launch a kernel, and neither works here. Run profile_ncu on a program of your own instead."}
	for _, prepare := range []func() []string{
		func() []string { return pythonCommand(scratch) },
		func() []string { return compiledCommand(limited, nvcc, scratch) },
	} {
		if command := prepare(); command != nil {
			counters, err = probeWith(limited, ncu, Target{Command: command, Cwd: scratch, Timeout: probeTimeout})
		}
		if err != nil || counters.Readable != nil {
			break
		}
	}
	if ctx.Err() == nil && errors.Is(limited.Err(), context.DeadlineExceeded) {
		return Counters{Detail: fmt.Sprintf("The probe did not finish in %.0f s. The GPU may be hung, or another ncu may hold it.", probeTimeout.Seconds())}, nil
	}
	return counters, errors.Join(ctx.Err(), err)
}

// pythonCommand needs no toolkit: the driver compiles the script's PTX for whatever GPU it has.
func pythonCommand(scratch string) []string {
	script := filepath.Join(scratch, "launch.py")
	for _, name := range []string{"python3", "python"} {
		if python, ok := programs.Locate(name); ok && os.WriteFile(script, pythonProbe, 0o600) == nil {
			return []string{python, script}
		}
	}
	return nil
}

func compiledCommand(ctx context.Context, nvcc, scratch string) []string {
	source := filepath.Join(scratch, "launch.cu")
	program := filepath.Join(scratch, "launch.exe")
	if nvcc == "" || os.WriteFile(source, cudaProbe, 0o600) != nil {
		return nil
	}
	// Code for the GPU itself runs on a driver older than the toolkit, where PTX would not. nvcc before 11.6 lacks the flag.
	for _, arch := range [][]string{{"-arch=native"}, nil} {
		if _, status, err := process.Query(ctx, append([]string{nvcc, "-o", program, source}, arch...)...); err == nil && status == 0 {
			return []string{program}
		}
	}
	return nil
}

// probeOptions leave the clocks alone: locking them fails on MIG for reasons of its own, and would disturb whoever else uses the GPU.
func probeOptions() options {
	return sharedOptions(nil, "").with("--metrics", probeMetric).with("--clock-control", "none").withLaunches(0, 1)
}

// probeWith leaves Readable nil if the failure may be the probe program's own.
func probeWith(ctx context.Context, ncu string, target Target) (Counters, error) {
	folder, err := runfolder.Create(target.Cwd, "probe", runfolder.Record{Versions: map[string]string{}})
	if err != nil {
		return Counters{}, err
	}
	run := &ncuRun{ncu: ncu, session: session{target: target, folder: folder}}
	p, err := run.pass(ctx, "probe", "reading a counter", probeOptions())
	if err != nil {
		return Counters{}, err
	}
	if len(p.reports) > 0 {
		if count := readProbe(ctx, p.reports[0]); count.Value > 0 {
			return Counters{Readable: new(true), Detail: fmt.Sprintf("ncu read %s = %.0f from a test kernel on the first visible GPU.", probeMetric, count.Value)}, nil
		}
	}
	failure := p.failure()
	if failure.Code == analysis.NoDriver || failure.Code == analysis.PermissionDenied || failure.Code == analysis.CountersBusy {
		return Counters{Readable: new(false), Code: failure.Code, Detail: failure.Message}, nil
	}
	return Counters{Detail: "The probe's own kernel was not measured, so this proves nothing about the counters: " + failure.Message}, nil
}

// readProbe returns the counter, which is missing if the report cannot be read.
func readProbe(ctx context.Context, report string) ncudata.Number {
	file, err := ncufile.Open(ctx, report)
	if err != nil {
		return ncudata.Number{}
	}
	defer file.Close()
	results, err := file.Results(ctx, 0, ncudata.Totals)
	if err != nil {
		return ncudata.Number{}
	}
	return results.Metrics.Number(ncudata.Quantity{probeMetric})
}
