package report

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"gpudiag/analysis/internal/answer/phrase"
)

const notMeasured = "not measured"

// number has four significant digits, and an exponent only where zeros would be hard to count.
func number(value float64) string {
	switch size := math.Abs(value); {
	case size != 0 && (size < 1e-4 || size >= 1e15):
		return strings.NewReplacer("e-0", "e-", "e+", "e").Replace(strconv.FormatFloat(phrase.RoundTo(value, 3), 'e', -1, 64))
	case size >= 1000:
		return count(int(math.Round(value)))
	}
	return phrase.Number(value)
}

func count(n int) string {
	text := strconv.Itoa(n)
	for at := len(text) - 3; at > 0 && text[at-1] != '-'; at -= 3 {
		text = text[:at] + "," + text[at:]
	}
	return text
}

func counted(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return count(n) + " " + many
}

// percent never writes a small share as 0.
func percent(pct float64) string { return strings.Replace(phrase.Percent(pct), "under ", "< ", 1) }

func milliseconds(ms float64) string {
	return strings.Replace(phrase.Duration(ms*1e6), "us", "µs", 1)
}

func microseconds(us float64) string { return milliseconds(us / 1000) }

// optional is empty for a figure that is absent.
func optional[Number int | float64](value *Number, format func(Number) string) string {
	if value == nil {
		return ""
	}
	return format(*value)
}

// ifAny is for the counts that an analysis leaves at 0 when it cannot tell.
func ifAny(n int) string {
	if n == 0 {
		return ""
	}
	return count(n)
}

func shown(name string) string { return phrase.Abridge(name, maxName) }

// joined leaves out the empty parts.
func joined(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), separator)
}

// spaced turns an id such as host_to_device into words.
func spaced(id string) string { return strings.ReplaceAll(id, "_", " ") }

func first[Row any](rows []Row, most int) []Row { return rows[:min(len(rows), most)] }

func exact(value float64) string { return strconv.FormatFloat(value, 'g', -1, 64) }
