package trtfile

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strings"

	"gpudiag/analysis/internal/engine/trtdata"
	"gpudiag/analysis/internal/input"
)

const (
	// maxRepairedBytes bounds a profile that has to be held in memory. One of 100,000 layers has 20 MB.
	maxRepairedBytes = 256 << 20
	// maxTimeMs is thirty years. It keeps every sum finite.
	maxTimeMs = 1e12
)

// addProfileRecord takes the count, or one layer's row.
func addProfileRecord(profile *trtdata.Profile, from value) error {
	if from.has("count") && !from.has("name") {
		return setCount(profile, from.get("count").number())
	}
	row := trtdata.Row{
		Name:     from.get("name").text,
		TotalMs:  from.get("timeMs").number(),
		MedianMs: from.get("medianMs").number(),
		Percent:  from.get("percentage").number(),
	}
	average := from.get("averageMs").number()
	if !from.has("averageMs") && row.TotalMs != nil && profile.Count > 0 {
		average = new(*row.TotalMs / float64(profile.Count))
	}
	switch {
	case from.get("name").kind != text:
		return fmt.Errorf("row %d has no name", len(profile.Rows))
	case !isTime(average):
		return fmt.Errorf("row %d has no averageMs that is a time", len(profile.Rows))
	}
	row.AverageMs = *average
	profile.Rows = append(profile.Rows, row)
	return nil
}

func setCount(profile *trtdata.Profile, count *float64) error {
	switch {
	case count == nil, *count < 0, *count > math.MaxInt32, *count != math.Trunc(*count):
		return errors.New("count is not a whole number of runs")
	case *count == 0:
		return errors.New("count is 0: the profiler saw no inference")
	}
	profile.Count = int(*count)
	return nil
}

func isTime(ms *float64) bool { return ms != nil && *ms >= 0 && *ms < maxTimeMs }

func finishProfile(profile *trtdata.Profile) error {
	if len(profile.Rows) == 0 {
		return errors.New("the profile has a count and no layer: the engine reported none to the profiler")
	}
	if slices.ContainsFunc(profile.Rows, func(row trtdata.Row) bool { return row.AverageMs >= maxTimeMs }) {
		return errors.New("the samples are too large to be times in milliseconds")
	}
	if profile.Rows[0].MedianMs == nil && profile.Rows[0].TotalMs != nil && !profile.Table {
		profile.Dialect += " without medians"
		profile.Version = trtdata.Version{Newest: 8, Minor: new(4)}
	}
	return nil
}

var (
	unescapedRecord = regexp.MustCompile(
		`^[\s,]*\{\s*(?:"name"\s*:\s*"((?s:.*?))"\s*,\s*("timeMs"[^{}]*)|("count"[^{}]*))\}`)
	unescapedNumber = regexp.MustCompile(`"(\w+)"\s*:\s*([^\s,]+)`)
)

// readUnescapedProfile reads what trtexec writes where that is not JSON:
// names as they are, and nan for a share of nothing.
// It returns nil if that does not explain the file, and the caller then reports the JSON error.
func readUnescapedProfile(ctx context.Context, file *input.File) *Contents {
	stream, err := file.Stream(ctx)
	if err != nil {
		return nil
	}
	defer stream.Close()
	whole, err := io.ReadAll(&boundedText{source: stream.Text(), limit: maxRepairedBytes})
	rest, isList := strings.CutPrefix(strings.TrimSpace(string(whole)), "[")
	if err != nil || !isList {
		return nil
	}
	profile := &trtdata.Profile{Dialect: "trtexec JSON"}
	for strings.TrimLeft(rest, " \t\r\n") != "]" {
		match := unescapedRecord.FindStringSubmatch(rest)
		// A damaged row would be read as a part of the next row's name.
		if match == nil || strings.Contains(match[1], `"name"`) {
			return nil
		}
		row := value{kind: record}
		if match[2] != "" {
			// The name is copied, so that the profile does not keep the whole text alive.
			row.items = []value{member("name", strings.Clone(cleanText(match[1])))}
		}
		for _, number := range unescapedNumber.FindAllStringSubmatch(match[2]+match[3], -1) {
			row.items = append(row.items, member(number[1], number[2]))
		}
		rest = rest[len(match[0]):]
		if addProfileRecord(profile, row) != nil {
			return nil
		}
	}
	if finishProfile(profile) != nil {
		return nil
	}
	const warning = "The profile is not valid JSON: trtexec writes nan, and does not escape " +
		"quotes or backslashes in names. Its rows were read anyway."
	return &Contents{Role: Profile, Profile: profile, Warnings: []string{warning}}
}
