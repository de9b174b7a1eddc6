package trtfixture

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// LayersJSON is detailed layer info, as TensorRT 10 exports it.
func (e *Engine) LayersJSON() string {
	rows := make([]string, len(e.Layers))
	for i, layer := range e.Layers {
		rows[i] = encoded(layer)
	}
	return e.root(rows)
}

// NamesJSON is layer info at trtexec's default verbosity.
func (e *Engine) NamesJSON() string {
	rows := make([]string, len(e.Layers))
	for i, layer := range e.Layers {
		rows[i] = encoded(layer.Name)
	}
	return e.root(rows)
}

func (e *Engine) root(rows []string) string {
	bindings := append(slices.Clone(e.Inputs), e.Last.Name)
	return fmt.Sprintf("{\"Layers\": [\n%s],\n\"Bindings\": %s}\n", strings.Join(rows, ",\n"), encoded(bindings))
}

func encoded[Value *Layer | string | []string](value Value) string {
	text, _ := json.Marshal(value) // these types always encode
	return string(text)
}

func (e *Engine) sumMs() (sum float64) {
	for _, layer := range e.Layers {
		sum += layer.Ms
	}
	return sum
}

// ProfileJSON is the file of --exportProfile. Like trtexec, it does not escape names.
func (e *Engine) ProfileJSON() string {
	var out strings.Builder
	fmt.Fprintf(&out, "[\n  { \"count\" : %d }\n", e.Samples)
	sum := e.sumMs()
	for _, layer := range e.Layers {
		fmt.Fprintf(&out,
			`, { "name" : "%s", "timeMs" : %.6g, "averageMs" : %.6g, "medianMs" : %.6g, "percentage" : %.6g }`+"\n",
			layer.Name, layer.Ms*float64(e.Samples), layer.Ms, layer.Ms, 100*layer.Ms/sum)
	}
	return out.String() + "]\n"
}

// Table is the lines of --dumpProfile from TensorRT 8.6 on, which leaves out layers that took no time.
func (e *Engine) Table() []string {
	lines := []string{
		fmt.Sprintf("=== Profile (%d iterations ) ===", e.Samples),
		"   Time(ms)     Avg.(ms)   Median(ms)   Time(%)   Layer",
	}
	sum := e.sumMs()
	for _, layer := range append(slices.Clone(e.Layers), &Layer{Name: "Total", Ms: sum}) {
		if layer.Ms > 0 {
			lines = append(lines, fmt.Sprintf("%11.2f %12.4f %12.4f %9.1f   %s",
				layer.Ms*float64(e.Samples), layer.Ms, layer.Ms, 100*layer.Ms/sum, layer.Name))
		}
	}
	return lines
}

// Save writes the engine's two files, and returns their paths.
func (e *Engine) Save(t testing.TB) (layers, profile string) {
	t.Helper()
	folder := Folder(t, map[string]string{"layers.json": e.LayersJSON(), "profile.json": e.ProfileJSON()})
	return filepath.Join(folder, "layers.json"), filepath.Join(folder, "profile.json")
}

// Folder writes files into a new folder.
func Folder(t testing.TB, files map[string]string) string {
	t.Helper()
	folder := t.TempDir()
	for name, content := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(folder, name)), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(folder, name), []byte(content), 0o644))
	}
	return folder
}

// File writes one file, under a name that says nothing.
func File(t testing.TB, content string) string {
	t.Helper()
	return filepath.Join(Folder(t, map[string]string{"f": content}), "f")
}

// Run is a run of trtexec. The times are medians in ms; without Compute there is no summary.
type Run struct {
	// Version is the banner's number, such as 100300, and Flags the command line.
	Version                    int
	Flags                      string
	Enqueue, H2D, Compute, D2H float64
	// Options go under the inference options, and Lines before the last line. A line may start with its own level.
	Options, Lines []string
	Failed         bool
}

// Log is what trtexec prints.
func (r Run) Log() string {
	lines := []string{"=== Inference Options ==="}
	lines = append(lines, r.Options...)
	lines = append(lines, "=== Device Information ===", "Selected Device: Synthetic GPU")
	if r.Compute > 0 {
		lines = append(lines,
			"=== Performance summary ===",
			fmt.Sprintf("Throughput: %.6g qps", 1000/r.Compute),
			summaryLine("Latency", r.H2D+r.Compute+r.D2H),
			summaryLine("Enqueue Time", r.Enqueue),
			summaryLine("H2D Latency", r.H2D),
			summaryLine("GPU Compute Time", r.Compute),
			summaryLine("D2H Latency", r.D2H))
	}
	lines = append(lines, r.Lines...)

	var out strings.Builder
	out.WriteString(r.banner("RUNNING"))
	for _, line := range lines {
		if !strings.HasPrefix(line, "[") {
			line = "[I] " + line
		}
		out.WriteString("[01/02/2026-03:04:05] " + line + "\n")
	}
	if r.Failed {
		return out.String() + r.banner("FAILED")
	}
	return out.String() + r.banner("PASSED")
}

func (r Run) banner(state string) string {
	return fmt.Sprintf("&&&& %s TensorRT.trtexec [TensorRT v%d] # trtexec %s\n", state, r.Version, r.Flags)
}

func summaryLine(name string, ms float64) string {
	const format = "%s: min = %.6g ms, max = %.6g ms, mean = %.6g ms, median = %.6g ms, percentile(99%%) = %.6g ms"
	return fmt.Sprintf(format, name, 0.99*ms, 1.02*ms, ms, ms, 1.01*ms)
}

// TimesJSON is the file of --exportTimes, with one run for each of the factors on the compute time.
func (r Run) TimesJSON(factors ...float64) string {
	rows := make([]string, len(factors))
	for i, factor := range factors {
		start := 200 + 10*float64(i)
		rows[i] = fmt.Sprintf(`{ "startEnqMs" : %.6g, "endEnqMs" : %.6g, `+
			`"h2dMs" : %.6g, "computeMs" : %.6g, "d2hMs" : %.6g, "latencyMs" : %.6g }`,
			start, start+r.Enqueue, r.H2D, factor*r.Compute, r.D2H, r.H2D+factor*r.Compute+r.D2H)
	}
	return "[\n  " + strings.Join(rows, "\n, ") + "\n]\n"
}
