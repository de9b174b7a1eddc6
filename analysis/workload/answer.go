package workload

import (
	"gpudiag/analysis"
	"gpudiag/analysis/harness"
)

// Answer shows a dataset's definitions, one definition's workloads, or one workload.
type Answer struct {
	Summary       string             `json:"summary"`
	WorkloadCount int                `json:"workload_count" jsonschema_description:"The workloads that definition, filter and uuid select."`
	Definitions   []Definition       `json:"definitions,omitempty" jsonschema_description:"Listed if no single definition is selected."`
	Definition    *Signature         `json:"definition,omitempty" jsonschema_description:"The selected definition."`
	Axes          []Axis             `json:"axes" jsonschema_description:"Its axes, with their distribution over the selected workloads."`
	Suggested     []Workload         `json:"suggested" jsonschema_description:"Up to three workloads to profile."`
	Workloads     []Workload         `json:"workloads,omitempty" jsonschema_description:"The selected workloads, smallest first."`
	Total         int                `json:"total" jsonschema_description:"The length of the whole list of definitions, or else of workloads."`
	Arguments     []harness.Argument `json:"arguments,omitempty" jsonschema_description:"With uuid: the workload's inputs and then its outputs, as create_harness takes them."`
	analysis.Notes
}

// Definition is one operation of a dataset.
type Definition struct {
	Name          string `json:"name"`
	OpType        string `json:"op_type,omitempty"`
	WorkloadCount int    `json:"workload_count"`
	VariableAxes  string `json:"variable_axes,omitempty"`
}

// Signature is what an operation takes and gives.
type Signature struct {
	Name        string   `json:"name"`
	Description string   `json:"description,omitempty"`
	Inputs      []string `json:"inputs" jsonschema_description:"Each as name: dtype[axes]."`
	Outputs     []string `json:"outputs"`
	Constraints []string `json:"constraints,omitempty" jsonschema_description:"As the dataset states them. They are not checked."`
	Path        string   `json:"path" jsonschema_description:"The definition's file, which also holds its reference code."`
}

// Axis is one dimension of an operation. A constant one has only its Value.
type Axis struct {
	Name      string `json:"name"`
	Value     *int64 `json:"value,omitempty" jsonschema_description:"Set if the definition, or the workload chosen by uuid, fixes it."`
	Min       *int64 `json:"min,omitempty"`
	Median    *int64 `json:"median,omitempty" jsonschema_description:"A size that occurs: of two middle ones, the lower."`
	Max       *int64 `json:"max,omitempty"`
	Distinct  int    `json:"distinct,omitempty"`
	Histogram string `json:"histogram,omitempty" jsonschema_description:"Sizes or ranges of sizes, each with its number of workloads in brackets."`
}

// Workload is one set of sizes that the operation was called with.
type Workload struct {
	UUID        string `json:"uuid"`
	Axes        string `json:"axes" jsonschema_description:"Its variable axes, written as a filter."`
	TensorBytes *int64 `json:"tensor_bytes,omitempty" jsonschema_description:"Its inputs and outputs together. Absent if a dtype or an axis is not known."`
	Reason      string `json:"reason,omitempty" jsonschema_description:"Why it is suggested."`
}
