package ncu

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/page"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/input"
	"gpudiag/analysis/internal/kernel/ncudata"
)

const (
	// maxMetricText holds a whole breakdown list.
	maxMetricText = 3000
	maxMetricName = 250
)

var metricList = page.List{Name: "metrics", DefaultLimit: 50, Budget: 10_000}

// MetricQuery chooses metrics of one launch. A zero field means the tool's default.
type MetricQuery struct {
	// Pattern is a regular expression on the name, or on the label in a details export. Case is ignored.
	Pattern string
	// Offset and Limit page through the matching metrics. Limit defaults to 50.
	Offset int
	Limit  int
	// Instances is how many of each metric's per-instance values to list.
	Instances int
}

// Metrics is the answer to a MetricQuery.
type Metrics struct {
	Summary string   `json:"summary"`
	ID      int      `json:"id" jsonschema_description:"The launch that the metrics belong to."`
	Kernel  string   `json:"kernel" jsonschema_description:"Its name, shortened."`
	Total   int      `json:"total" jsonschema_description:"How many metrics match."`
	Metrics []Metric `json:"metrics"`
	analysis.Notes
}

// Metric is one stored measurement.
type Metric struct {
	Name          string     `json:"name"`
	Value         *float64   `json:"value,omitempty" jsonschema_description:"Unrounded, in base units."`
	Text          string     `json:"text,omitempty" jsonschema_description:"A text value; or NaN, +Inf or n/a where there is no number; or the exact digits of an integer above 2^53."`
	Unit          string     `json:"unit,omitempty"`
	Label         string     `json:"label,omitempty" jsonschema_description:"What a details export called it."`
	InstanceCount int        `json:"instance_count,omitempty"`
	Instances     []Instance `json:"instances,omitempty"`
}

// Instance is a metric's value for one address, opcode, sample or unit.
type Instance struct {
	Key   string   `json:"key,omitempty"`
	Value *float64 `json:"value,omitempty"`
	Text  string   `json:"text,omitempty"`
}

// QueryMetrics lists a launch's metrics by name.
func QueryMetrics(ctx context.Context, selection Selection, query MetricQuery) (Metrics, error) {
	pattern, err := input.AnyCasePattern("pattern", query.Pattern)
	if err != nil {
		return Metrics{}, err
	}
	detail := ncudata.Totals
	if query.Instances > 0 {
		detail = ncudata.WithInstances
	}
	d, err := loadDiagnosis(ctx, selection, detail)
	if err != nil {
		return Metrics{}, err
	}
	matches := matchingMetrics(d.results.Metrics, pattern)
	answer := d.describeMatches(len(matches))

	rowOf := func(metric ncudata.Metric) Metric { return metricRow(metric, query.Instances, d.report.FromText) }
	rows, warnings := page.Cut(metricList, page.Range{Offset: query.Offset, Limit: query.Limit}, matches, rowOf)
	answer.Metrics = rows
	answer.Warnings = append(answer.Warnings, warnings...)
	return answer, nil
}

// describeMatches is the answer without its metrics.
func (d diagnosis) describeMatches(count int) Metrics {
	answer := Metrics{
		Summary: fmt.Sprintf("The pattern matches %d of the %d metrics of %s (id %d).",
			count, len(d.results.Metrics), d.shortName(), d.launch.ID),
		ID:     d.launch.ID,
		Kernel: d.launch.ShownName(),
		Total:  count,
		Notes:  analysis.Notes{Warnings: d.selectedLaunch.warnings},
	}
	if d.report.FromText {
		answer.Warnings = append(answer.Warnings,
			"The file is a text export, so values are rounded as ncu printed them and have no instances.")
	}
	if count == 0 {
		answer.NextSteps = []string{
			"Try a shorter pattern, such as dram or stalled. If the metric was not collected, capture it: " +
				captureCommand(d.launch, []string{"--set", "full"}),
		}
	}
	return answer
}

// matchingMetrics puts ncu's long lists of other metrics' names last, behind the measurements.
func matchingMetrics(metrics ncudata.Metrics, pattern *regexp.Regexp) []ncudata.Metric {
	var measurements, nameLists []ncudata.Metric
	for _, metric := range metrics {
		matches := pattern.MatchString(metric.Name) || (metric.Label != "" && pattern.MatchString(metric.Label))
		switch {
		case !matches:
		case isNameList(metric):
			nameLists = append(nameLists, metric)
		default:
			measurements = append(measurements, metric)
		}
	}
	return append(measurements, nameLists...)
}

func isNameList(metric ncudata.Metric) bool {
	kind, _, _ := strings.Cut(metric.Name, ":")
	return kind == "breakdown" || kind == "group" || kind == "regex"
}

func metricRow(metric ncudata.Metric, maxInstances int, fromText bool) Metric {
	row := Metric{
		Name:          phrase.Shorten(metric.Name, maxMetricName),
		Value:         unrounded(metric.Number),
		Text:          phrase.Shorten(metric.Text, maxMetricText),
		Unit:          phrase.Shorten(metric.Unit, maxShortText),
		Label:         phrase.Shorten(metric.Label, maxMetricName),
		InstanceCount: metric.InstanceCount,
		Instances:     instanceRows(metric, maxInstances),
	}
	isNumeric := row.Value != nil || row.Text == ""
	if !fromText && isNumeric {
		row.Unit = ncudata.UnitOf(metric.Name) // a binary report stores no units
	}
	if row.Value == nil && row.InstanceCount == 0 {
		row.Text = cmp.Or(row.Text, "n/a")
	}
	return row
}

func instanceRows(metric ncudata.Metric, most int) (rows []Instance) {
	if metric.Instances == nil {
		return nil
	}
	for key, value := range metric.Instances {
		if len(rows) >= most {
			break
		}
		if key.Text == "" && key.Number.Known {
			key.Text = strconv.FormatFloat(key.Number.Value, 'f', -1, 64)
		}
		rows = append(rows, Instance{
			Key:   phrase.Shorten(key.Text, maxShortText),
			Value: unrounded(value.Number),
			Text:  phrase.Shorten(value.Text, maxShortText),
		})
	}
	return rows
}

func unrounded(number ncudata.Number) *float64 {
	if !number.Known {
		return nil
	}
	return &number.Value
}
