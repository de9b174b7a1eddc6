package trtfile

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"gpudiag/analysis/internal/engine/trtdata"
	"gpudiag/analysis/internal/input"
)

var (
	banner = regexp.MustCompile(
		`&&&& (RUNNING|PASSED|FAILED) TensorRT\.\S+(?: \[TensorRT\S* v(\d{4,6})\])?[^#]*(?:# (.*))?`)
	summaryFigure = regexp.MustCompile(`(min|max|mean|median|percentile\(99%\)) = (\S+) ms`)
	variation     = regexp.MustCompile(`coefficient of varia\w+ = ([\d.]+)%`)
	stageStarts   = []struct{ message, stage string }{
		{"Start parsing network model", "parsing"},
		{"Finish parsing network model", "building"},
		{"Finished parsing network model", "building"},
		{"Engine built in", "loading"},
		{"Engine loaded in", "loading"},
		{"Loaded engine size", "loading"},
		{"Starting inference", "inference"},
	}
)

// A logLine is a line without its timestamp and tags.
type logLine struct {
	number int
	text   string
	// level is I, W, E, V or F, and 0 for a line without a tag.
	level       byte
	fromLibrary bool
}

// splitLogLine takes the timestamp and the tags off a line.
func splitLogLine(raw input.Line) logLine {
	line := logLine{number: raw.Number, text: afterTimestamp(raw.Text)}
	for {
		line.text = strings.TrimLeft(line.text, " \t")
		switch {
		case strings.HasPrefix(line.text, "[TRT]"):
			line.text = line.text[len("[TRT]"):]
			line.fromLibrary = true
		case line.level == 0 && startsWithLevel(line.text):
			line.level = line.text[1]
			line.text = line.text[len("[I]"):]
		default:
			line.text = strings.TrimRight(line.text, " \t")
			return line
		}
	}
}

// afterTimestamp also skips what a container or a scheduler put before the timestamp.
func afterTimestamp(line string) string {
	const maxPrefixLength = 100
	for at := 0; at < maxPrefixLength && at+len(timestampLayout) <= len(line); at++ {
		if line[at] == '[' && startsWithTimestamp(line[at:]) {
			return line[at+len(timestampLayout):]
		}
	}
	return line
}

const timestampLayout = "[01/02/2006-15:04:05]"

// startsWithTimestamp compares the punctuation of the date. line is at least as long as the layout.
func startsWithTimestamp(line string) bool {
	for _, at := range []int{0, 3, 6, 11, 20} {
		if line[at] != timestampLayout[at] {
			return false
		}
	}
	return true
}

func startsWithLevel(line string) bool {
	isTag := len(line) >= len("[I]") && line[0] == '[' && line[2] == ']'
	return isTag && strings.IndexByte("IWEVF", line[1]) >= 0
}

// A logRun gathers one run of trtexec, or whatever part of one was pasted into a file.
type logRun struct {
	setup        trtdata.Setup
	timing       trtdata.Timing
	layers       layerListing
	table        profileTable
	errors       errorList
	summary      listedSummary
	begun, ended bool
	// inOptions is set below a heading whose lines are settings.
	inOptions, sawOptions bool
}

func readLog(ctx context.Context, file *input.File) (*Contents, error) {
	run := &logRun{}
	runs := 0
	err := file.EachLine(ctx, func(raw input.Line) error {
		raw.Text = cleanText(raw.Text)
		if strings.Contains(raw.Text, "&&&& RUNNING TensorRT") {
			runs++
			if runs > 1 {
				run = &logRun{}
			}
		}
		run.read(splitLogLine(raw))
		if run.layers.count()+len(run.table.rows) > maxRecords {
			return tooManyRecords(file.Path)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	contents, err := run.contents(file.Path)
	if err == nil && runs > 1 {
		contents.Warnings = append(contents.Warnings, fmt.Sprintf(
			"The log holds %d runs of trtexec, and only the last was read. "+
				"Save each in a file of its own to compare them.", runs))
	}
	return contents, err
}

func (r *logRun) read(line logLine) {
	switch {
	case strings.Contains(line.text, "&&&& "):
		r.readBanner(line.text)
	case r.table.read(line), r.layers.read(line), r.errors.read(line):
	case line.level == 'V':
	case strings.HasPrefix(line.text, "=== "):
		r.inOptions = strings.HasSuffix(line.text, " Options ===") || line.text == "=== Device Information ==="
		r.sawOptions = r.sawOptions || line.text == "=== Inference Options ==="
	default:
		r.readMessage(line)
	}
}

func (r *logRun) readBanner(line string) {
	match := banner.FindStringSubmatch(line)
	if match == nil {
		return
	}
	r.begun = true
	r.ended = match[1] != "RUNNING"
	r.setup.Failed = match[1] == "FAILED"
	if number, err := strconv.Atoi(match[2]); err == nil {
		r.setup.Version = r.setup.Version.And(trtdata.VersionOfBanner(number))
	} else if !strings.Contains(line, "[TensorRT") { // the number came with 8.0
		r.setup.Version = r.setup.Version.And(trtdata.Version{Newest: 7})
	}
	if words := strings.Fields(match[3]); len(words) > 0 {
		r.setup.Arguments = words[1:]
	}
}

func (r *logRun) readMessage(line logLine) {
	for _, start := range stageStarts {
		// A failed parse still ends with "Finished parsing".
		if strings.HasPrefix(line.text, start.message) && len(r.errors.messages) == 0 {
			r.setup.Stage = start.stage
			r.inOptions = false
		}
	}
	key, content, _ := strings.Cut(line.text, ":")
	key = normalKey(key)
	content = strings.TrimSpace(content)
	switch {
	case strings.HasPrefix(line.text, "[DlaLayer]"):
		r.setup.UsesDLA = true
	case line.fromLibrary, r.summary.read(&r.timing, line.text):
	case strings.HasPrefix(content, "min = "):
		r.readSummaryLine(key, content)
	case key == "throughput" && strings.HasSuffix(content, " qps"):
		r.timing.ThroughputQPS = parseNumber(strings.TrimSuffix(content, " qps"))
	case strings.HasPrefix(line.text, "Timing trace has "):
		r.timing.Runs, _ = strconv.Atoi(strings.Fields(line.text)[3]) // 0 is unknown
	case strings.Contains(line.text, "coefficient of varia"):
		if match := variation.FindStringSubmatch(line.text); match != nil {
			r.timing.VariationPct = parseNumber(match[1])
		}
	case strings.Contains(line.text, "put binding for "):
		addBinding(&r.setup, line.text)
	case r.inOptions:
		setOption(&r.setup, key, content)
	}
}

func (r *logRun) readSummaryLine(key, content string) {
	figures := map[string]*float64{}
	for _, match := range summaryFigure.FindAllStringSubmatch(content, -1) {
		figures[match[1]] = parseNumber(match[2])
	}
	for _, name := range []string{"min", "max", "mean", "median"} {
		if !isTime(figures[name]) {
			return
		}
	}
	setPart(&r.timing, key, &trtdata.Spread{
		Min:    *figures["min"],
		Max:    *figures["max"],
		Mean:   *figures["mean"],
		Median: *figures["median"],
		P99:    figures["percentile(99%)"],
	})
}

func (r *logRun) contents(path string) (contents *Contents, err error) {
	r.setup.Errors = r.errors.messages
	contents = &Contents{Role: Log, Setup: new(r.setup)} // a copy, so that the run itself is not kept alive
	contents.Profile, contents.Warnings = r.table.profile()
	contents.Engine, err = r.layers.engine(path, r.ended)
	if err != nil {
		if r.timing.Compute == nil && contents.Profile == nil {
			return nil, err
		}
		contents.Warnings = append(contents.Warnings, fmt.Sprintf(
			"The log's list of layers is cut off or wrapped at line %d, and was left out.", r.layers.damaged))
	}
	if contents.Engine != nil && len(contents.Engine.Ports) == 0 {
		for _, port := range r.setup.Ports {
			named := trtdata.Port{Tensor: trtdata.Tensor{Name: port.Name}}
			contents.Engine.Ports = append(contents.Engine.Ports, named)
		}
	}
	dropUnmeasuredCopies(&r.timing)
	if r.timing.Compute != nil {
		contents.Timing = new(r.timing)
	}
	contents.Setup.Profiled = r.setup.Profiled || contents.Profile != nil
	hasResults := contents.Timing != nil || r.table.began
	isRun := r.begun || r.sawOptions || hasResults
	switch {
	case !isRun && contents.Engine == nil:
		return nil, errUnrelated
	case !isRun:
		contents.Role = Layers
		contents.Setup = nil
	case r.begun && !r.ended:
		contents.Warnings = append(contents.Warnings,
			"The log ends before trtexec's last line: it was cut off, or trtexec crashed or was killed.")
	}
	return contents, nil
}
