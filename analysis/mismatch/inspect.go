package mismatch

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/page"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/input"
	"gpudiag/analysis/internal/tensors/tensor"
	"gpudiag/analysis/internal/tensors/tensordiff"
	"gpudiag/analysis/internal/tensors/tensorfile"
)

const (
	headElements   = 8
	defaultTensors = 25
	tensorsBudget  = 10_000
	// maxTensorsInPage is more than the budget holds. It keeps a large limit from reading tensors that cannot be shown.
	maxTensorsInPage = 80
)

// InspectRequest names a dump, and the part of it to list.
type InspectRequest struct {
	Path string
	// Pattern is a regular expression on the names, in any case.
	Pattern       string
	Offset, Limit int
}

// Contents is the answer of Inspect.
type Contents struct {
	Summary     string   `json:"summary"`
	Format      string   `json:"format" jsonschema_description:"npy, npz, safetensors, torch, pickle, tensorproto, polygraphy, trtexec_output, trtexec_raw or folder."`
	TensorCount int      `json:"tensor_count" jsonschema_description:"All tensors of the dump. Each runner's and iteration's count separately."`
	Total       int      `json:"total" jsonschema_description:"Those that match pattern."`
	Runners     []string `json:"runners,omitempty" jsonschema_description:"Of a Polygraphy file."`
	Tensors     []Tensor `json:"tensors" jsonschema_description:"In the file's order. min, max, mean and std are over the finite values, and absent if there are none."`
	analysis.Notes
}

// Tensor describes one tensor of a dump.
type Tensor struct {
	Name      string   `json:"name"`
	Runner    string   `json:"runner,omitempty" jsonschema_description:"Set if the file has several."`
	Iteration *int     `json:"iteration,omitempty" jsonschema_description:"Set if the file has several."`
	DType     string   `json:"dtype" jsonschema_description:"As NumPy spells it."`
	Shape     []int64  `json:"shape"`
	Min       *float64 `json:"min,omitempty"`
	Max       *float64 `json:"max,omitempty"`
	Mean      *float64 `json:"mean,omitempty"`
	Std       *float64 `json:"std,omitempty"`
	NaNCount  int64    `json:"nan_count"`
	InfCount  int64    `json:"inf_count"`
	ZeroCount int64    `json:"zero_count"`
	Head      []string `json:"head" jsonschema_description:"The first 8 values in C order."`
}

// Inspect lists a dump's tensors, and reads only those that it lists. Every error has a code.
func Inspect(ctx context.Context, request InspectRequest) (Contents, error) {
	pattern, err := input.AnyCasePattern("pattern", request.Pattern)
	if err != nil {
		return Contents{}, err
	}
	dump, err := tensorfile.Open(ctx, request.Path)
	if err != nil {
		return Contents{}, err
	}
	defer dump.Close()
	matching := slices.DeleteFunc(slices.Clone(dump.Tensors), func(t *tensor.Tensor) bool { return !pattern.MatchString(t.Name) })
	paging := page.Request{List: "tensors", Offset: request.Offset, Limit: min(cmp.Or(request.Limit, defaultTensors), maxTensorsInPage), Budget: tensorsBudget}
	from, to := paging.Range(len(matching))
	descriptions, err := tensordiff.Describe(ctx, matching[from:to], 2*headElements) // a complex value is two
	if err != nil {
		return Contents{}, err
	}
	contents := Contents{Format: dump.Format, TensorCount: len(dump.Tensors), Total: len(matching)}
	if runners := dump.Runners(); runners[0] != "" {
		for _, runner := range runners[:min(len(runners), headElements)] {
			contents.Runners = append(contents.Runners, shortName(runner))
		}
	}
	iterates := slices.ContainsFunc(dump.Tensors, func(t *tensor.Tensor) bool { return t.Iteration > 0 })
	for i, t := range matching[from:to] {
		row := describeTensor(t, descriptions[i])
		if len(contents.Runners) > 1 {
			row.Runner = shortName(t.Runner)
		}
		if iterates {
			row.Iteration = &t.Iteration
		}
		contents.Tensors = append(contents.Tensors, row)
	}
	contents.Tensors, contents.Warnings = page.Fit(paging, contents.Tensors, len(matching))
	contents.annotate(dump, request.Pattern)
	return contents, nil
}

func describeTensor(t *tensor.Tensor, d tensordiff.Description) Tensor {
	row := Tensor{Name: shortName(t.Name), DType: t.DType.String(), Shape: t.Shape, NaNCount: d.NaNs, InfCount: d.Infs, ZeroCount: d.Zeros, Head: d.Head[:min(len(d.Head), headElements)]}
	if d.Finite > 0 {
		row.Min, row.Max, row.Mean, row.Std = figure(d.Min), figure(d.Max), figure(d.Mean), figure(d.Std)
	}
	if t.Complex {
		row.DType = fmt.Sprint("complex", 16*t.DType.Width())
		row.Shape = t.Shape[:len(t.Shape)-1]
		row.Head = nil
		for parts := range slices.Chunk(d.Head, 2) {
			row.Head = append(row.Head, strings.Replace(parts[0]+"+"+parts[1]+"j", "+-", "-", 1))
		}
	}
	return row
}

func (c *Contents) annotate(dump *tensorfile.Dump, pattern string) {
	var elements int64
	for _, t := range dump.Tensors {
		elements += t.Shape.Count()
	}
	c.Summary = fmt.Sprintf("The dump (%s) holds %s with %d values.", c.Format, phrase.Count(c.TensorCount, "tensor", "tensors"), elements)
	if pattern != "" {
		c.Summary += fmt.Sprintf(" The pattern matches %d.", c.Total)
	}
	var nonFinite []string
	for _, t := range c.Tensors {
		if t.NaNCount+t.InfCount > 0 {
			nonFinite = append(nonFinite, t.Name)
		}
	}
	if len(nonFinite) > 0 {
		c.Summary += fmt.Sprintf(" Of the %d listed, NaN or inf is in %s.", len(c.Tensors), listNames(nonFinite))
	} else if len(c.Tensors) > 0 {
		c.Summary += fmt.Sprintf(" There is no NaN or inf in the %d listed.", len(c.Tensors))
	}
	c.Warnings = append(c.Warnings, dump.Warnings...)
	if len(dump.Unreadable) > 0 {
		c.Warnings = append(c.Warnings, "Not counted: "+phrase.List(dump.Unreadable, 2)+".")
	}
	if dump.Format == "trtexec_output" {
		c.Warnings = append(c.Warnings, "--exportOutput stores no type and prints floats with six digits, so dtype is only how the text was read.")
	}
	if len(c.Runners) > 1 {
		c.NextSteps = append(c.NextSteps, "To compare two of its runners, call bisect_mismatch with this file as both reference and candidate.")
	}
}
