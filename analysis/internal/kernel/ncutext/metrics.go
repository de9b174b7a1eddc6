package ncutext

import (
	"cmp"
	"fmt"
	"strings"

	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/kernel/ncudata"
)

// numberReader turns cells into metrics, and remembers where it had to choose a reading.
type numberReader struct {
	fileStyle      style
	ambiguous      int
	firstAmbiguous string
	firstBadUnit   string
}

// styleOfFile is the locale style on which all of a file's launches agree. It notes each one's own.
func styleOfFile(drafts []*draft) (seen style) {
	for _, d := range drafts {
		d.locale = styleOf(d.cells)
		seen |= d.locale
	}
	return seen
}

// styleOf collects what a launch's numbers show of the locale.
func styleOf(cells []cell) (seen style) {
	const rescaledDecimals = 6
	for _, c := range cells {
		text, _ := withoutInstances(c.value)
		mark := max(strings.LastIndexByte(text, '.'), strings.LastIndexByte(text, ','))
		switch decimals := len(text) - mark - 1; {
		case mark < 0:
		case decimals < 3 && seen == styleReading(text[mark:], true):
			// Too few digits follow for a group, so it could only show the same again. Most numbers end here.
		case decimals == rescaledDecimals && text[mark] == '.':
			// A raw CSV has "3.762850" under every locale, beside "1.056" for a thousand and fifty-six.
		case c.unit == "" && decimals < 2:
			// This can be a list, such as "0,1" under "Enabled TPC IDs".
		default:
			seen |= styleShownBy(text)
		}
	}
	return seen
}

// localeOf prefers a launch's own numbers, since exports from two machines may have been joined.
func (n *numberReader) localeOf(d *draft) style { return cmp.Or(d.locale, n.fileStyle) }

// survey returns a launch's duration, and notes any number that is in doubt.
func (n *numberReader) survey(d *draft) (durationNS ncudata.Number) {
	var durations []ncudata.Metric
	locale := n.localeOf(d)
	for _, c := range d.cells {
		if c.isDuration {
			durations = append(durations, n.metricOf(c, locale))
		} else if !locale.settled() {
			n.metricOf(c, locale)
		}
	}
	return ncudata.NewMetrics(durations).Number(ncudata.Duration)
}

func (n *numberReader) metricsOf(d *draft) []ncudata.Metric {
	metrics := make([]ncudata.Metric, len(d.cells))
	locale := n.localeOf(d)
	for i, c := range d.cells {
		metrics[i] = n.metricOf(c, locale)
	}
	return metrics
}

func (n *numberReader) metricOf(c cell, locale style) ncudata.Metric {
	unit := c.baseUnit
	exponent := c.exponent
	metric := ncudata.Metric{Name: c.metric, Label: c.label, Unit: unit}
	text, instances := withoutInstances(c.value)
	metric.InstanceCount = instances

	number, ok := parseNumber(text, locale, exponent)
	if ok && isAmbiguous(text) && !locale.settled() {
		// ncu scales a unit until the value is below 1000, and a percentage stays there too.
		// An unscaled unit counts whole things, and ncu never prints three decimals.
		number, ok = parseNumber(text, styleReading(text, exponent != 0 || unit == "%"), exponent)
		n.ambiguous++
		if n.ambiguous == 1 {
			n.firstAmbiguous = fmt.Sprintf("%s %q was read as %v %s", phrase.Shorten(c.name, 80), strings.TrimSpace(text+" "+phrase.Shorten(c.unit, 20)), number, unit)
		}
	}
	switch {
	case !ok || metric.Name == "launch__tpc_enabled": // a list of ids
		metric.Text = missingOrText(c.value)
	case c.isDuration && unit != "ns":
		metric.Text = c.value
		n.firstBadUnit = fmt.Sprintf("A duration has the unit %q, which is not one of time, so it was left out.", phrase.Shorten(c.unit, 20))
	default:
		metric.Number = ncudata.Measured(number)
	}
	return metric
}

func (n *numberReader) warnings() (warnings []string) {
	if n.ambiguous > 0 {
		warnings = append(warnings, fmt.Sprintf("The file does not show whether its separator marks thousands or decimals, so %s ambiguous: %s. "+
			"Export under LC_ALL=C, or pass the .ncu-rep, to be sure.", phrase.Count(n.ambiguous, "number is", "numbers are"), strings.TrimSpace(n.firstAmbiguous)))
	}
	if n.firstBadUnit != "" {
		warnings = append(warnings, n.firstBadUnit)
	}
	return warnings
}

// withoutInstances takes the total from "0 {8}" (the GUI's instance count) and from "9 (3; 6)" (listed instances).
func withoutInstances(value string) (total string, count int) {
	if strings.IndexByte(value, ' ') < 0 {
		return value, 0
	}
	if total, rest, ok := strings.Cut(value, " {"); ok {
		count, _ = parseCount(strings.TrimSuffix(rest, "}"))
		return total, count
	}
	total, _, _ = strings.Cut(value, " (")
	return total, 0
}

// missingOrText gives ncu's several spellings of a missing value the ones that a binary report gets.
func missingOrText(value string) string {
	switch strings.ToLower(strings.TrimSpace(strings.TrimPrefix(value, "(!)"))) {
	case "", "n/a", "no data":
		return "n/a"
	case "nan", "-nan", "-nan(ind)":
		return "NaN"
	case "inf":
		return "+Inf"
	case "-inf":
		return "-Inf"
	}
	return value
}
