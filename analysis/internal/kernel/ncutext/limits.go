package ncutext

import (
	"gpudiag/analysis"
)

// An export is held in memory, and these keep that near a gigabyte. 200 MB of raw CSV has about 20 million values.
const (
	maxLaunches = 500_000
	maxValues   = 20_000_000
	// maxWords bounds the different names, units and rule messages.
	maxWords = 1_000_000
	// maxColumns is ten times the metrics of --set full, or as many launches of a transposed table.
	maxColumns = 50_000
	// maxRowLines and maxRowBytes bound a quoted cell with line breaks, so that a lost quote cannot swallow the file.
	maxRowLines, maxRowBytes = 40, 64 << 20
	// otherCost is what a rule, or a line of one, or an NVTX range counts for in values.
	otherCost = 5
)

func (r *reader) checkLimits() error {
	var limit int
	var what string
	switch {
	case len(r.drafts) > maxLaunches:
		limit = maxLaunches
		what = "launches"
	case r.values > maxValues:
		limit = maxValues
		what = "values"
	case len(r.words)+len(r.headings) > maxWords:
		limit = maxWords
		what = "different names"
	case r.columns > maxColumns:
		limit = maxColumns
		what = "columns"
	default:
		return nil
	}
	return analysis.Errorf(analysis.TooLarge, "%s has more than %d %s. Pass the .ncu-rep, which is not held in memory, or export fewer launches.", r.path, limit, what)
}
