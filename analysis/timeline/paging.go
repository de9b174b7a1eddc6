package timeline

import (
	"fmt"
	"slices"

	"gpudiag/analysis/internal/answer/page"
	"gpudiag/analysis/internal/answer/rules"
)

// The values of Request.List.
const (
	kernelsList = "top_kernels"
	callsList   = "api_calls"
	copiesList  = "copies"
	rangesList  = "ranges"
	gapsList    = "gaps"
	devicesList = "devices"
	ranksList   = "ranks"
)

var listNames = []string{kernelsList, callsList, copiesList, rangesList, gapsList, devicesList, ranksList}

const (
	defaultLimit = 8
	// listBudget is the characters that the chosen list may take, beside the rest of a usual answer.
	listBudget = 3600
	// The other lists show their first rows: rankings a few, and devices and ranks enough for one node.
	rankingPreviewRows = 5
	nodePreviewRows    = 8
	// AnalyzeInFull gives as many rows as a report can show.
	fullRows        = 1024
	fullPreviewRows = 50
)

// A pager cuts the lists of one answer.
type pager struct {
	answer *Analysis
	// chosen is the list that Total is about.
	chosen page.List
	wanted page.Range
	inFull bool
}

func (w *wholeAnswer) page(request Request) Analysis {
	answer := w.Analysis
	answer.Warnings = slices.Clone(answer.Warnings)
	p := pager{
		answer: &answer,
		chosen: page.List{Name: w.chosenList(request), DefaultLimit: defaultLimit, Budget: listBudget},
		wanted: page.Range{Offset: request.Offset, Limit: request.Limit},
	}
	p.cutLists()

	findings, warnings := rules.Top(answer.Findings, request.Findings, rules.IDOf)
	answer.Findings = findings
	answer.Warnings = append(answer.Warnings, warnings...)
	return answer.clone()
}

func (w *wholeAnswer) inFull(request Request) Analysis {
	answer := w.Analysis
	p := pager{answer: &answer, chosen: page.List{Name: w.chosenList(request), DefaultLimit: fullRows}, inFull: true}
	p.cutLists()
	return answer.clone()
}

func (w *wholeAnswer) chosenList(request Request) string {
	switch {
	case request.List != "":
		return request.List
	case len(w.Ranks) > 0:
		return ranksList
	}
	return kernelsList
}

func (p pager) cutLists() {
	answer := p.answer
	answer.TopKernels = cutList(p, kernelsList, answer.TopKernels)
	answer.APICalls = cutList(p, callsList, answer.APICalls)
	answer.Copies = cutList(p, copiesList, answer.Copies)
	answer.Ranges = cutList(p, rangesList, answer.Ranges)
	answer.Gaps = cutList(p, gapsList, answer.Gaps)
	answer.Devices = cutList(p, devicesList, answer.Devices)
	answer.Ranks = cutList(p, ranksList, answer.Ranks)
}

func cutList[Row any](p pager, name string, rows []Row) []Row {
	if name != p.chosen.Name {
		return preview(p, name, rows)
	}
	p.answer.Total = len(rows)
	if p.inFull {
		return page.Select(p.chosen, page.Range{}, rows)
	}
	kept, warnings := page.Cut(p.chosen, p.wanted, rows, page.AsIs)
	p.answer.Warnings = append(p.answer.Warnings, warnings...)
	return kept
}

// preview is the start of a list that was not chosen.
func preview[Row any](p pager, name string, rows []Row) []Row {
	first := func(count int) []Row { return page.Select(page.List{DefaultLimit: count}, page.Range{}, rows) }
	if p.inFull {
		return first(fullPreviewRows)
	}
	if name != devicesList && name != ranksList {
		return first(rankingPreviewRows)
	}
	// Unlike the top of a ranking, these two look complete without a warning.
	kept := first(nodePreviewRows)
	if len(kept) < len(rows) {
		warning := fmt.Sprintf("%s lists %d of %d. Pass list %q for more.", name, len(kept), len(rows), name)
		p.answer.Warnings = append(p.answer.Warnings, warning)
	}
	return kept
}
