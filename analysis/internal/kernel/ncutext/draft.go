package ncutext

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strconv"
	"strings"

	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/kernel/ncudata"
)

const noID = -1

// A draft is a launch whose numbers are still text.
type draft struct {
	launch     ncudata.Launch
	capability string
	deviceName string
	cells      []cell
	locale     style
	rules      []ncudata.Rule
	nvtx       []string
}

func (r *reader) newDraft(id int) *draft {
	d := &draft{launch: ncudata.Launch{ID: id}}
	r.drafts = append(r.drafts, d)
	return d
}

func (r *reader) addRule(d *draft, rule ncudata.Rule) {
	d.rules = append(d.rules, rule)
	r.values = r.values + otherCost
}

func (r *reader) addRange(d *draft, name string) {
	d.nvtx = append(d.nvtx, r.word(name))
	r.values = r.values + otherCost
}

// setIdentity stores a column that describes the launch, and reports whether key was one.
// Columns for the host and the process are recognised only to be dropped.
func (r *reader) setIdentity(d *draft, key, value string) bool {
	switch key {
	case "kernel name", "demangled name":
		d.launch.Name = cmp.Or(r.word(value), d.launch.Name)
	case "function name":
		d.launch.Function = r.word(value)
	case "mangled name":
		d.launch.Mangled = r.word(value)
	case "grid size":
		d.launch.Grid = parseShape(value)
	case "block size":
		d.launch.Block = parseShape(value)
	case "cc":
		d.capability = r.word(value)
	case "device name":
		d.deviceName = r.word(value)
	case "invocations":
		d.launch.Averaged, _ = parseCount(value)
	case "id", "process", "process id", "process name", "host name", "thread id", "time", "kernel time", "api call id",
		"context", "stream", "device", "original demangled name", "cuprogram", "cufunction", "grid offset", "grid dimensions":
	default:
		if !strings.Contains(key, "_range:") {
			return false
		}
		for _, name := range nvtxNames(value) {
			r.addRange(d, name)
		}
	}
	return true
}

// nvtxNames reads a cell such as `77  "<default domain>:step:none:none:none:none:none:none" `.
func nvtxNames(value string) (names []string) {
	const attributes = 6 // payload, colour and message, each with its type
	for i, quoted := range strings.SplitN(value, `"`, maxColumns) {
		parts := strings.SplitN(quoted, ":", maxColumns)
		if i%2 == 0 || len(parts) < attributes+2 {
			continue
		}
		parts = parts[:len(parts)-attributes]
		if _, err := strconv.Atoi(parts[0]); err == nil && len(parts) > 2 {
			parts = parts[1:] // a start/end range has its id first
		}
		names = append(names, strings.Join(parts[1:], ":"))
	}
	return names
}

// parseShape reads "(16, 16, 1)" and the GUI's "16384,    2,    1".
func parseShape(text string) (shape [3]uint64) {
	text = strings.Trim(text, "() ")
	axes := strings.SplitN(text, ", ", len(shape)+1)
	if len(axes) != len(shape) {
		axes = strings.SplitN(text, ",", len(shape)+1)
	}
	if len(axes) != len(shape) {
		return [3]uint64{}
	}
	for i, axis := range axes {
		size, ok := parseCount(axis)
		if !ok {
			return [3]uint64{}
		}
		shape[i] = uint64(size)
	}
	return shape
}

// report lists the launches. Their metrics take several times the room of their cells, so Load makes only those that a call needs.
func (r *reader) report() *ncudata.Report {
	report := &ncudata.Report{FromText: true}
	numbers := numberReader{fileStyle: styleOfFile(r.drafts)}
	var listed []*draft
	for _, d := range r.drafts {
		if len(d.cells) == 0 && len(d.rules) == 0 {
			continue
		}
		launch := d.launch
		launch.Name = cmp.Or(launch.Name, launch.Function, launch.Mangled, "(unnamed)")
		launch.Kind = kindOf(launch)
		launch.DurationNS = numbers.survey(d)
		report.Launches = append(report.Launches, launch)
		listed = append(listed, d)
	}
	report.Warnings = append(append(r.warnings, numbers.warnings()...), settleIDs(report.Launches)...)
	if len(r.log.Errors) > 0 {
		report.Warnings = append(report.Warnings, "ncu reported errors in this run: "+phrase.List(r.log.Errors, 3))
	}
	report.Load = func(_ context.Context, positions []int, _ ncudata.Detail, visit func(int, *ncudata.Results)) error {
		for _, position := range positions {
			d := listed[position]
			visit(position, &ncudata.Results{Metrics: ncudata.NewMetrics(append(numbers.metricsOf(d), d.deviceMetrics()...)), Rules: d.rules, NVTX: d.nvtx})
		}
		return nil
	}
	return report
}

// kindOf goes by the name that ncu prints for results that are not kernels.
func kindOf(launch ncudata.Launch) ncudata.Kind {
	kinds := map[string]ncudata.Kind{"range": ncudata.Range, "graph": ncudata.Graph, "cmdlist": ncudata.CommandList}
	if kind, ok := kinds[launch.Name]; ok && launch.Grid[0] == 0 {
		return kind
	}
	return ncudata.KernelLaunch
}

// deviceMetrics stores what the identity columns said where a binary report keeps it.
func (d *draft) deviceMetrics() (metrics []ncudata.Metric) {
	if d.deviceName != "" {
		metrics = append(metrics, ncudata.Metric{Name: ncudata.DeviceName[0], Value: ncudata.Value{Text: d.deviceName}})
	}
	// A spreadsheet saves 8.6 as "8,6", and 9.0 as "9".
	if capability, ok := parseDecimal(d.capability); ok {
		major := math.Floor(capability)
		metrics = append(metrics,
			ncudata.Metric{Name: ncudata.CapabilityMajor[0], Value: ncudata.Value{Number: ncudata.Measured(major)}},
			ncudata.Metric{Name: ncudata.CapabilityMinor[0], Value: ncudata.Value{Number: ncudata.Measured(math.Round(10 * (capability - major)))}})
	}
	return metrics
}

// settleIDs keeps the file's ID column where it tells the launches apart, and numbers them otherwise.
func settleIDs(launches []ncudata.Launch) (warnings []string) {
	seen := map[int]bool{}
	usable := true
	for _, launch := range launches {
		if launch.ID != noID && seen[launch.ID] && warnings == nil {
			warnings = []string{fmt.Sprintf("ID %d appears twice, so the file joins several exports. Here id is a launch's position in the file.", launch.ID)}
		}
		usable = usable && launch.ID != noID && !seen[launch.ID]
		seen[launch.ID] = true
	}
	if !usable {
		for position := range launches {
			launches[position].ID = position
		}
	}
	return warnings
}
