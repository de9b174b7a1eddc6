package trtdata

import (
	"cmp"
	"fmt"
	"math"

	"gpudiag/analysis/internal/answer/phrase"
)

const (
	// countTolerance and percentTolerance are far above what six digits and 32-bit sums can be off by.
	countTolerance   = 0.05
	percentTolerance = 2
	// These are half of the last digit of a total, and of an average, in a log's table.
	tableTotalRounding   = 0.005
	tableAverageRounding = 0.00005
)

// Profile holds a time for each layer that ran.
type Profile struct {
	Rows []Row
	// Count is the number of profiled runs, or 0 if the file does not say.
	Count   int
	Dialect string
	Version Version
	// Table is set for a log's table, whose numbers are rounded.
	Table bool
	// OmitsIdle is set if the table leaves out the layers that took no time.
	OmitsIdle bool
	// StatedSumMs is the sum of averages in a table's last row.
	StatedSumMs *float64
}

// Row is one layer's time.
type Row struct {
	Name      string
	AverageMs float64
	// These are nil where the file lacks them, or has nan.
	TotalMs, MedianMs, Percent *float64
}

// SumMs is the sum of the averages. It is not the latency: the profiler adds a cost to each layer.
func (p *Profile) SumMs() (sum float64) {
	for _, row := range p.Rows {
		sum += row.AverageMs
	}
	return sum
}

// Inconsistencies lists the ways in which the numbers contradict each other. trtexec writes none; editing does.
func (p *Profile) Inconsistencies() (found []string) {
	var offCount []string
	for _, row := range p.Rows {
		if row.TotalMs != nil && p.Count > 0 && !p.agreesWithCount(row) {
			offCount = append(offCount, row.Name)
		}
	}
	if len(offCount) > 0 {
		found = append(found,
			fmt.Sprintf("In %s, the total time is not %d x the average.", countRows(offCount), p.Count))
	}
	if problem := cmp.Or(p.checkStatedSum(), p.checkPercentages()); problem != "" {
		found = append(found, problem)
	}
	return found
}

func (p *Profile) checkStatedSum() (problem string) {
	if p.StatedSumMs == nil {
		return ""
	}
	sum := p.SumMs()
	stated := *p.StatedSumMs
	slack := float64(len(p.Rows))*tableAverageRounding + stated*percentTolerance/100
	if math.Abs(sum-stated) <= slack {
		return ""
	}
	return fmt.Sprintf("The table's rows add up to %s ms, and its Total says %s ms: rows were removed or added.",
		phrase.Number(sum), phrase.Number(stated))
}

func (p *Profile) checkPercentages() (problem string) {
	sum := p.SumMs()
	if sum == 0 {
		return ""
	}
	var offShare []string
	totalPct := 0.0
	shouldAddUp := !p.Table // a table's percentages have one decimal
	for _, row := range p.Rows {
		if row.Percent == nil {
			shouldAddUp = false
			continue
		}
		totalPct += *row.Percent
		if math.Abs(*row.Percent-100*row.AverageMs/sum) > percentTolerance {
			offShare = append(offShare, row.Name)
		}
	}
	switch {
	case shouldAddUp && math.Abs(totalPct-100) > percentTolerance:
		return fmt.Sprintf("The percentages add up to %s, not 100: rows were removed, added or changed.",
			phrase.Number(totalPct))
	case len(offShare) > 0:
		return fmt.Sprintf("The percentage is not the row's share of the time in %s.", countRows(offShare))
	}
	return ""
}

func countRows(names []string) string {
	return fmt.Sprintf("%s (first: %s)", phrase.Count(len(names), "row", "rows"), phrase.Shorten(names[0], 80))
}

func (p *Profile) agreesWithCount(row Row) bool {
	expected := row.AverageMs * float64(p.Count)
	slack := countTolerance * expected
	if p.Table {
		slack += tableTotalRounding + tableAverageRounding*float64(p.Count)
	}
	return math.Abs(*row.TotalMs-expected) <= slack
}
