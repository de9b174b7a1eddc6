package workload

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"gpudiag/analysis/internal/answer/page"
	"gpudiag/analysis/internal/answer/phrase"
)

const (
	// The characters of JSON for a list. That of workloads shares its answer with the signature and the axes.
	definitionsBudget = 9000
	workloadsBudget   = 5000
	shownDescription  = 400
)

func paged[Row any](name string, rows []Row, query Query, budget int) ([]Row, []string) {
	request := page.Request{List: name, Offset: query.Offset, Limit: query.Limit, Budget: budget}
	from, to := request.Range(len(rows))
	return page.Fit(request, rows[from:to], len(rows))
}

func (d *dataset) showDefinitions(chosen []*definition, conditions filter, query Query) (answer Answer) {
	var rows []Definition
	for _, each := range chosen {
		count := len(conditions.keep(each, d.workloads[each.Name]))
		answer.WorkloadCount += count
		if count > 0 || conditions == nil {
			rows = append(rows, Definition{Name: each.Name, OpType: each.OpType, WorkloadCount: count, VariableAxes: strings.Join(each.variableAxes(), ",")})
		}
	}
	answer.Total = len(rows)
	answer.Definitions, answer.Warnings = paged("definitions", rows, query, definitionsBudget)
	answer.Summary = fmt.Sprintf("%s with %s", phrase.Count(len(rows), "definition", "definitions"), phrase.Count(answer.WorkloadCount, "workload", "workloads"))
	if query.Definition != "" || conditions != nil {
		answer.Summary += fmt.Sprintf(" selected, of the dataset's %d with %d", len(d.definitions), d.workloadCount)
	}
	answer.Summary += "."
	answer.NextSteps = []string{"Pass one name as definition, for the spread of its axes and the workloads to profile."}
	return answer
}

func (d *dataset) showDefinition(of *definition, conditions filter, query Query) Answer {
	all := d.workloads[of.Name]
	kept := conditions.keep(of, all)
	rows, sized := of.rank(kept)
	answer := Answer{WorkloadCount: len(kept), Total: len(kept), Definition: of.signature(), Axes: of.spread(kept)}
	answer.Suggested = suggest(sized, answer.Axes)
	answer.Workloads, answer.Warnings = paged("workloads", rows, query, workloadsBudget)
	answer.Summary = fmt.Sprintf("%s has %s", short(of.Name), phrase.Count(len(all), "workload", "workloads"))
	if conditions != nil {
		answer.Summary += fmt.Sprintf(", and the filter keeps %d", len(kept))
	}
	answer.Summary += ranges(answer.Axes) + "."
	if len(sized) < len(rows) {
		answer.Warnings = append(answer.Warnings, fmt.Sprintf("%d of the workloads leave out an axis or are impossibly large. They are listed last, and not suggested.", len(rows)-len(sized)))
	}
	if len(answer.Suggested) == 0 {
		answer.NextSteps = []string{"There is no workload to suggest. Loosen the filter if there is one, or pass sizes of your own to create_harness."}
		return answer
	}
	answer.Summary += " Profile " + short(answer.Suggested[0].UUID) + " first."
	answer.Warnings = append(answer.Warnings, "Suggestions go by shapes alone, and the largest tensors need not be the most work. They cannot see a kernel's dispatch paths or uneven sequence lengths: use filter to cover each path.")
	answer.NextSteps = []string{"Call list_workloads with a suggested uuid, for that workload's inputs in the form that create_harness takes."}
	return answer
}

func ranges(axes []Axis) string {
	const most = 4
	var parts []string
	for _, axis := range axes {
		if axis.Distinct > 1 {
			parts = append(parts, fmt.Sprintf("%s from %d to %d", short(axis.Name), *axis.Min, *axis.Max))
		}
	}
	if len(parts) == 0 {
		return ""
	}
	return ": " + phrase.List(parts, most)
}

func (d *dataset) showWorkload(ctx context.Context, chosen []*definition, conditions filter, uuid string) (Answer, error) {
	of, w, err := d.find(chosen, conditions, uuid)
	if err != nil {
		return Answer{}, err
	}
	if err := d.problemWith(of.Name); err != nil {
		return Answer{}, err
	}
	answer := Answer{WorkloadCount: 1, Total: 1, Definition: of.signature(), Workloads: []Workload{of.weigh(w).Workload}}
	for _, axis := range of.Axes {
		if size, ok := of.size(w, axis.name); ok {
			answer.Axes = append(answer.Axes, Axis{Name: axis.name, Value: &size})
		}
	}
	answer.Arguments, answer.Warnings, err = d.arguments(ctx, of, w)
	if err != nil {
		return Answer{}, err
	}
	answer.Summary = fmt.Sprintf("Workload %s of %s has %s and %s", short(w.UUID), short(of.Name), phrase.Count(len(of.Inputs), "input", "inputs"), phrase.Count(len(of.Outputs), "output", "outputs"))
	if sizes := answer.Workloads[0].Axes; sizes != "" {
		answer.Summary += ", at " + short(sizes)
	}
	answer.Summary += "."
	if len(answer.Warnings) > 0 {
		answer.Summary += " Its arguments are not ready for a harness: see the warnings."
	}
	answer.NextSteps = []string{`Call create_harness with your kernel's source, its grid and block for these sizes, and these arguments. Put them in the order of the kernel's parameters, and add the sizes that it takes, as in {"name":"n","value":"128"}.`}
	return answer, nil
}

func (d *definition) signature() *Signature {
	describe := func(tensors members[tensorSpec]) (texts []string) {
		for _, tensor := range tensors {
			text := tensor.name + ": " + tensor.value.Dtype
			if tensor.value.Shape != nil {
				text += "[" + strings.Join(tensor.value.Shape, ", ") + "]"
			}
			texts = append(texts, short(text))
		}
		return texts
	}
	constraints := slices.Clone(d.Constraints)
	for i, constraint := range constraints {
		constraints[i] = short(constraint)
	}
	return &Signature{
		Name: d.Name, Description: phrase.Shorten(d.Description, shownDescription),
		Inputs: describe(d.Inputs), Outputs: describe(d.Outputs), Constraints: constraints, Path: d.path,
	}
}
