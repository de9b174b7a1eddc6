package timeline

import (
	"cmp"
	"fmt"
	"slices"

	"gpudiag/analysis/internal/answer/page"
	"gpudiag/analysis/internal/answer/phrase"
)

const (
	kernelsList = "top_kernels"
	ranksList   = "ranks"
	// noList is for a classification, which shows none.
	noList = "none"
	// listBudget is the characters that the chosen list may take. With the rest of an answer at its usual size, all of it fits.
	listBudget = 3600
	// shownRows and shownDevices are what the other lists get.
	shownRows    = 5
	shownDevices = 8
	// fullRows and fullOtherRows take their place in a report.
	fullRows, fullOtherRows = 1024, 50
)

var listNames = []string{kernelsList, "api_calls", "copies", "ranges", "gaps", "devices", ranksList}

// page cuts one file's lists. It copies what it keeps, so that a folder's results stay small.
func (found *result) page(request Request) {
	cut(found, request, kernelsList, &found.TopKernels, shownRows)
	cut(found, request, "api_calls", &found.APICalls, shownRows)
	cut(found, request, "copies", &found.Copies, shownRows)
	cut(found, request, "ranges", &found.Ranges, shownRows)
	cut(found, request, "gaps", &found.Gaps, shownRows)
	cut(found, request, "devices", &found.Devices, shownDevices)
}

func cut[Row any](found *result, request Request, name string, list *[]Row, shown int) {
	rows := *list
	if request.InFull && request.List == name {
		*list = slices.Clone(rows[:min(len(rows), fullRows)])
		found.Total = len(rows)
		return
	} else if request.InFull {
		shown = fullOtherRows
	}
	if request.List != name {
		// The other lists are rankings, whose top is all that most callers want. These two look complete unless we say so.
		if len(rows) > shown && request.List != noList && !request.InFull && (name == "devices" || name == ranksList) {
			found.Warnings = append(found.Warnings, fmt.Sprintf("%[1]s lists %[2]d of %[3]d. Pass list %[1]q for more.", name, shown, len(rows)))
		}
		*list = slices.Clone(rows[:min(len(rows), shown)])
		return
	}
	wanted := page.Request{List: name, Offset: request.Offset, Limit: request.Limit, Budget: listBudget}
	from, to := wanted.Range(len(rows))
	kept, warnings := page.Fit(wanted, rows[from:to], len(rows))
	*list = slices.Clone(kept)
	found.Total = len(rows)
	found.Warnings = append(found.Warnings, warnings...)
}

// finish writes what a folder's ranks can still change.
func (found *result) finish(request Request) {
	if found.KernelCount > 0 {
		found.KernelSumMS = new(milliseconds(found.kernelSumNS))
	}
	shown := min(len(found.leads), cmp.Or(max(request.Findings, 0), defaultFindings))
	for _, l := range found.leads[:shown] {
		found.Findings = append(found.Findings, l.finding())
	}
	var rest []string
	for _, l := range found.leads[shown:] {
		rest = append(rest, l.id)
	}
	if len(rest) > 0 && request.List != noList {
		found.Warnings = append(found.Warnings, "Smaller findings were left out: "+phrase.List(rest, len(rest))+". Raise max_findings to see them.")
	}
}
