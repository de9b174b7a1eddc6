// Package workload browses a flashinfer-trace dataset: the real shapes and inputs that kernels were called with.
package workload

import (
	"context"
	"slices"

	"gpudiag/analysis/internal/answer/page"
)

// defaultLimit is the default of the tool's limit.
const defaultLimit = 20

// An answer has one of these lists. That of workloads shares its answer with the signature and the axes.
var (
	definitionList = page.List{Name: "definitions", DefaultLimit: defaultLimit, Budget: 9000}
	workloadList   = page.List{Name: "workloads", DefaultLimit: defaultLimit, Budget: 5000}
)

// Query chooses a part of a dataset.
type Query struct {
	// Dataset is the root folder. Empty means that of FIB_DATASET_PATH.
	Dataset string
	// Definition is a name, or else a part of names or an op_type to list.
	Definition string
	// Filter is conditions such as "batch_size>=16,num_pages<1000".
	Filter string
	// UUID is a workload's, or the start of it.
	UUID string
	// Limit and Offset choose a page of the definitions or workloads. A zero Limit means 20.
	Limit, Offset int
}

// List returns the definitions that the query selects, or the workloads of one, or one workload's inputs.
func List(ctx context.Context, query Query) (Answer, error) {
	answer, err := listInFull(ctx, query)
	if err != nil || query.UUID != "" { // one workload has no pages
		return answer, err
	}
	wanted := page.Range{Offset: query.Offset, Limit: query.Limit}
	var paging []string
	if answer.Definition == nil {
		answer.Definitions, paging = page.Cut(definitionList, wanted, answer.Definitions, page.AsIs)
	} else {
		answer.Workloads, paging = page.Cut(workloadList, wanted, answer.Workloads, page.AsIs)
	}
	answer.Warnings = slices.Concat(paging, answer.Warnings)
	return answer, nil
}

// listInFull is List with every row. It ignores the query's Limit and Offset.
func listInFull(ctx context.Context, query Query) (Answer, error) {
	conditions, err := parseFilter(query.Filter)
	if err != nil {
		return Answer{}, err
	}
	data, err := loadDataset(ctx, query.Dataset)
	if err != nil {
		return Answer{}, err
	}
	selected, err := data.selectDefinitions(query.Definition)
	if err != nil {
		return Answer{}, err
	}
	if err := conditions.checkAxes(selected); err != nil {
		return Answer{}, err
	}

	var answer Answer
	switch {
	case query.UUID != "":
		answer, err = data.describeWorkload(ctx, selected, conditions, query.UUID)
	case query.Definition != "" && len(selected) == 1:
		answer, err = data.listWorkloads(selected[0], conditions)
	default:
		answer = data.listDefinitions(selected, conditions, query.Definition != "")
	}
	if err != nil {
		return Answer{}, err
	}
	answer.Warnings = append(answer.Warnings, data.warnings()...)
	return answer, nil
}
