// Package mismatch finds where a candidate's tensors first leave the reference's, and why, under a gate that belongs to the user.
package mismatch

import (
	"context"
	"errors"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/page"
	"gpudiag/analysis/internal/input"
	"gpudiag/analysis/internal/onnx"
	"gpudiag/analysis/internal/tensors/gate"
	"gpudiag/analysis/internal/tensors/tensordiff"
	"gpudiag/analysis/internal/tensors/tensorfile"
	"gpudiag/internal/guard"
)

// Request names two dumps and the gate between them.
type Request struct {
	Reference, Candidate string
	// ReferenceRunner and CandidateRunner choose within a Polygraphy file, by the start of a runner's name.
	ReferenceRunner, CandidateRunner string
	Model, Gate                      string
	// Atol, Rtol and Cosine are the gate if there is no file, and may tighten one.
	Atol, Rtol, Cosine *float64
	// NameMap gives the candidate's name for a reference name that it lacks.
	NameMap map[string]string
	// Offset and Limit page Diagnosis.Boundaries. Without an offset the page starts just before the origin.
	Offset *int
	Limit  int
}

// A comparison is the state of one call.
type comparison struct {
	Request
	ctx                  context.Context
	gate                 *gate.Gate
	graph                *onnx.Graph // nil without a model
	reference, candidate *side
	// graphNames gives the model's name for a reference name, and referenceNames the reverse.
	graphNames, referenceNames map[string]string
	// candidateNames gives the candidate's name where it is another.
	candidateNames map[string]string
	// boundaries are in execution order, and byKey finds them.
	boundaries []*boundary
	byKey      map[key]*boundary
	// holders gives the name that has each particular role.
	holders map[gate.Role]string
	answer  Diagnosis
}

// A boundary is a tensor that both sides hold.
type boundary struct {
	key
	tensordiff.Pair
	position int
	roles    gate.Role
	stats    tensordiff.Stats
	outcome  gate.Outcome
	// own is its relative error, and inherited the largest among what it is computed from.
	own, inherited level
}

func (b *boundary) fails() bool { return b.outcome.Failure != "" }

// rowsBeforeOrigin starts the default page early enough to show the error before the origin.
const rowsBeforeOrigin = 2

// boundariesList has a budget that leaves room for the rest of the answer.
var boundariesList = page.List{Name: "boundaries", DefaultLimit: 8, Budget: 4000}

// Bisect compares every tensor that both dumps hold, and lists one page of them. Every error has a code.
func Bisect(ctx context.Context, request Request) (Diagnosis, error) {
	diagnosis, err := BisectInFull(ctx, request)
	if err != nil {
		return Diagnosis{}, err
	}

	wanted := page.Range{Limit: request.Limit}
	switch {
	case request.Offset != nil:
		wanted.Offset = *request.Offset
	case diagnosis.Origin != nil:
		wanted.Offset = max(diagnosis.Origin.Index-rowsBeforeOrigin, 0)
	}
	rows, warnings := page.Cut(boundariesList, wanted, diagnosis.Boundaries, pageRow)
	diagnosis.Boundaries = rows
	diagnosis.Warnings = append(diagnosis.Warnings, warnings...)
	return diagnosis, nil
}

// pageRow drops the failure text, since first_boundary has the one that matters.
func pageRow(row Boundary) Boundary {
	row.Failure = ""
	return row.shortened()
}

// BisectInFull is Bisect with every compared tensor in Boundaries. It ignores Offset and Limit.
func BisectInFull(ctx context.Context, request Request) (Diagnosis, error) {
	c := &comparison{Request: request, ctx: ctx, gate: &gate.Gate{}}
	if err := c.readGate(); err != nil {
		return Diagnosis{}, err
	}
	var dumps [2]*tensorfile.Dump
	err := guard.All(
		func() (err error) { dumps[0], err = tensorfile.Open(ctx, request.Reference); return err },
		func() (err error) { dumps[1], err = tensorfile.Open(ctx, request.Candidate); return err },
		c.readModel,
	)
	for _, dump := range dumps {
		if dump != nil {
			defer dump.Close()
		}
	}
	if err == nil {
		err = c.chooseSides(ctx, dumps[0], dumps[1])
	}
	for _, stage := range []func() error{c.pair, c.measure, c.judge, c.diagnose} {
		if err == nil {
			err = stage()
		}
	}
	if err != nil {
		return Diagnosis{}, err
	}
	return c.answer, nil
}

func (c *comparison) readGate() (err error) {
	if c.Gate != "" {
		c.gate, err = gate.Read(c.ctx, c.Gate)
		if err != nil {
			return err
		}
	}
	return c.gate.Tighten(gate.Arguments{Atol: c.Atol, Rtol: c.Rtol, Cosine: c.Cosine})
}

func (c *comparison) readModel() error {
	if c.Model == "" {
		return nil
	}
	file, err := input.Open(c.ctx, c.Model)
	if err != nil {
		return err
	}
	defer file.Close()
	content, release, err := tensorfile.Content(c.ctx, file)
	defer release()
	if err != nil {
		return err
	}
	// Protobuf has no magic number, so a file that does not look like a model still gets its try.
	c.graph, err = onnx.ReadGraph(c.ctx, c.Model, content)
	if coded, ok := errors.AsType[*analysis.Error](err); ok && coded.Code == analysis.Malformed && file.Kind() != input.ONNXModel {
		return file.WrongKind("an ONNX model")
	}
	return err
}

func (c *comparison) measure() error {
	tolerance, _ := c.gate.Tolerance()
	stats, err := tensordiff.Compare(c.ctx, pairsOf(c.boundaries), tolerance)
	for i, b := range c.boundaries {
		b.stats = stats[i]
	}
	return err
}

func pairsOf(boundaries []*boundary) []tensordiff.Pair {
	pairs := make([]tensordiff.Pair, len(boundaries))
	for i, b := range boundaries {
		pairs[i] = b.Pair
	}
	return pairs
}

func (c *comparison) warn(warning string) { c.answer.Warnings = append(c.answer.Warnings, warning) }

func (c *comparison) suggest(step string) { c.answer.NextSteps = append(c.answer.NextSteps, step) }

func (c *comparison) leftUnchecked(what string) {
	c.answer.NotChecked = append(c.answer.NotChecked, what)
}
