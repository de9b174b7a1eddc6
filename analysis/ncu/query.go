package ncu

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/page"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/input"
	"gpudiag/analysis/internal/kernel/ncudata"
)

const (
	metricListBudget = 10_000
	// maxMetricText holds a whole breakdown list.
	maxMetricText = 3000
	maxMetricName = 250
)

// MetricQuery chooses metrics of one launch.
type MetricQuery struct {
	// Pattern is a regular expression on the name, or on the label in a details export. Case is ignored.
	Pattern       string
	Offset, Limit int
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
	report, chosen, results, err := loadOne(ctx, selection, detail)
	if err != nil {
		return Metrics{}, err
	}

	matches := matchingMetrics(results.Metrics, pattern)
	request := page.Request{List: "metrics", Offset: query.Offset, Limit: query.Limit, Budget: metricListBudget}
	from, to := request.Range(len(matches))
	var rows []Metric
	for _, metric := range matches[from:to] {
		rows = append(rows, describeMetric(metric, query.Instances, report.FromText))
	}
	rows, pageWarnings := page.Fit(request, rows, len(matches))
	answer := Metrics{
		Summary: fmt.Sprintf("The pattern matches %d of the %d metrics of %s (id %d).",
			len(matches), len(results.Metrics), phrase.Shorten(chosen.launch.PlainName(), maxSubjectName), chosen.launch.ID),
		ID: chosen.launch.ID, Kernel: chosen.launch.ShownName(), Total: len(matches), Metrics: rows,
		Notes: analysis.Notes{Warnings: slices.Concat(chosen.warnings, pageWarnings)},
	}
	if report.FromText {
		answer.Warnings = append(answer.Warnings, "The file is a text export, so values are rounded as ncu printed them and have no instances.")
	}
	if len(matches) == 0 {
		answer.NextSteps = []string{"Try a shorter pattern, such as dram or stalled. If the metric was not collected, capture it: " + captureCommand(chosen.launch, []string{"--set", "full"})}
	}
	return answer, nil
}

// matchingMetrics puts ncu's long lists of other metrics' names last, behind the measurements.
func matchingMetrics(metrics ncudata.Metrics, pattern *regexp.Regexp) []ncudata.Metric {
	var measurements, lists []ncudata.Metric
	for _, metric := range metrics {
		if !pattern.MatchString(metric.Name) && (metric.Label == "" || !pattern.MatchString(metric.Label)) {
			continue
		}
		if kind, _, _ := strings.Cut(metric.Name, ":"); kind == "breakdown" || kind == "group" || kind == "regex" {
			lists = append(lists, metric)
		} else {
			measurements = append(measurements, metric)
		}
	}
	return append(measurements, lists...)
}

func describeMetric(metric ncudata.Metric, instances int, fromText bool) Metric {
	row := Metric{
		Name: phrase.Shorten(metric.Name, maxMetricName), Value: exact(metric.Number), Text: phrase.Shorten(metric.Text, maxMetricText),
		Unit: phrase.Shorten(metric.Unit, maxShortText), Label: phrase.Shorten(metric.Label, maxMetricName), InstanceCount: metric.InstanceCount,
	}
	if !fromText && (row.Value != nil || row.Text == "") {
		row.Unit = ncudata.UnitOf(metric.Name)
	}
	if row.Value == nil && row.InstanceCount == 0 {
		row.Text = cmp.Or(row.Text, "n/a")
	}
	if metric.Instances == nil {
		return row
	}
	for key, value := range metric.Instances {
		if len(row.Instances) >= instances {
			break
		}
		if key.Text == "" && key.Number.Known {
			key.Text = strconv.FormatFloat(key.Number.Value, 'f', -1, 64)
		}
		row.Instances = append(row.Instances, Instance{Key: phrase.Shorten(key.Text, maxShortText), Value: exact(value.Number), Text: phrase.Shorten(value.Text, maxShortText)})
	}
	return row
}

func exact(number ncudata.Number) *float64 {
	if !number.Known {
		return nil
	}
	return &number.Value
}
