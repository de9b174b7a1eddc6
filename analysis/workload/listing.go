package workload

import (
	"context"
	"fmt"
	"strings"

	"gpudiag/analysis/internal/answer/phrase"
)

// How much of the dataset's own text an answer repeats.
const (
	maxShownText        = 160
	maxShownDescription = 400
	listedNames         = 20
	listedAxisRanges    = 4
)

func short(text string) string { return phrase.Shorten(text, maxShownText) }

func shortEach(texts []string) (shortened []string) {
	for _, text := range texts {
		shortened = append(shortened, short(text))
	}
	return shortened
}

func listNames(names []string) string { return phrase.List(shortEach(names), listedNames) }

func countWorkloads(count int) string { return phrase.Count(count, "workload", "workloads") }

// listDefinitions answers a query that selects no single definition. byName is set if it gave a part of names.
func (d *dataset) listDefinitions(selected []*definition, conditions filter, byName bool) (answer Answer) {
	for _, def := range selected {
		count := len(conditions.apply(def, d.workloads[def.Name]))
		if count == 0 && conditions != nil {
			continue
		}
		answer.WorkloadCount += count
		answer.Definitions = append(answer.Definitions, Definition{
			Name:          def.Name,
			OpType:        def.OpType,
			WorkloadCount: count,
			VariableAxes:  strings.Join(def.variableAxes(), ","),
		})
	}
	answer.Total = len(answer.Definitions)

	definitions := phrase.Count(answer.Total, "definition", "definitions")
	workloads := countWorkloads(answer.WorkloadCount)
	if byName || conditions != nil {
		answer.Summary = fmt.Sprintf("Selected %s with %s (of %d and %d in the dataset).",
			definitions, workloads, len(d.definitions), d.workloadCount)
	} else {
		answer.Summary = fmt.Sprintf("%s with %s.", definitions, workloads)
	}
	answer.NextSteps = []string{"Pass one name as definition to get its axis ranges and suggested workloads."}
	return answer
}

// listWorkloads answers a query for one definition.
func (d *dataset) listWorkloads(def *definition, conditions filter) (Answer, error) {
	if err := d.checkUsable(def.Name); err != nil {
		return Answer{}, err
	}
	all := d.workloads[def.Name]
	matching := conditions.apply(def, all)
	sized, unsized := newSizer(def).sortBySize(matching)
	answer := Answer{
		WorkloadCount: len(matching),
		Total:         len(matching),
		Definition:    def.signature(),
		Axes:          def.summarizeAxes(matching),
		Workloads:     append(rowsOf(sized), rowsOf(unsized)...),
	}
	answer.Suggested = suggest(sized, answer.Axes)

	answer.Summary = fmt.Sprintf("%s has %s", short(def.Name), countWorkloads(len(all)))
	if conditions != nil {
		answer.Summary += fmt.Sprintf(" (%d after the filter)", len(matching))
	}
	answer.Summary += axisRanges(answer.Axes) + "."
	if len(unsized) > 0 {
		answer.Warnings = append(answer.Warnings, fmt.Sprintf(
			"Listed last and not suggested: %s with a missing axis or an impossible size.",
			countWorkloads(len(unsized))))
	}
	adviseOnSuggestions(&answer)
	return answer, nil
}

func adviseOnSuggestions(answer *Answer) {
	if len(answer.Suggested) == 0 {
		answer.NextSteps = []string{
			"No workload to suggest. Loosen the filter, if any, or pass your own sizes to create_harness.",
		}
		return
	}
	answer.Summary += fmt.Sprintf(" Profile %s first.", short(answer.Suggested[0].UUID))
	answer.Warnings = append(answer.Warnings,
		"Suggestions use shapes only, and the largest tensors are not always the most work. "+
			"They ignore dispatch paths and uneven sequence lengths. Use filter to cover each path.")
	answer.NextSteps = []string{
		"Call list_workloads with a suggested uuid to get its arguments for create_harness.",
	}
}

// axisRanges is the end of a sentence about the axes that vary, or "".
func axisRanges(axes []Axis) string {
	var ranges []string
	for _, axis := range axes {
		if axis.Distinct > 1 {
			ranges = append(ranges, fmt.Sprintf("%s from %d to %d", short(axis.Name), *axis.Min, *axis.Max))
		}
	}
	if len(ranges) == 0 {
		return ""
	}
	return ": " + phrase.List(ranges, listedAxisRanges)
}

// describeWorkload answers a query for one uuid.
func (d *dataset) describeWorkload(
	ctx context.Context, selected []*definition, conditions filter, uuid string,
) (Answer, error) {
	match, err := d.findWorkload(selected, conditions, uuid)
	if err != nil {
		return Answer{}, err
	}
	def := match.definition
	if err := d.checkUsable(def.Name); err != nil {
		return Answer{}, err
	}
	row := newSizer(def).measure(match.workload).row
	answer := Answer{
		WorkloadCount: 1,
		Total:         1,
		Definition:    def.signature(),
		Axes:          def.axesOf(match.workload),
		Workloads:     []Workload{row},
	}
	answer.Arguments, answer.Warnings, err = d.harnessArguments(ctx, def, match.workload)
	if err != nil {
		return Answer{}, err
	}

	answer.Summary = fmt.Sprintf("Workload %s of %s has %s and %s",
		short(row.UUID), short(def.Name),
		phrase.Count(len(def.Inputs), "input", "inputs"), phrase.Count(len(def.Outputs), "output", "outputs"))
	if row.Axes != "" {
		answer.Summary += ", at " + short(row.Axes)
	}
	answer.Summary += "."
	if len(answer.Warnings) > 0 {
		answer.Summary += " Its arguments are not ready for a harness: see the warnings."
	}
	answer.NextSteps = []string{
		"Call create_harness with your kernel's source, its grid and block for these sizes, and these arguments. " +
			"Put them in the order of the kernel's parameters, and add the sizes that it takes, " +
			`as in {"name":"n","value":"128"}.`,
	}
	return answer, nil
}

func (d *definition) signature() *Signature {
	return &Signature{
		Name:        d.Name,
		Description: phrase.Shorten(d.Description, maxShownDescription),
		Inputs:      describeTensors(d.Inputs),
		Outputs:     describeTensors(d.Outputs),
		Constraints: shortEach(d.Constraints),
		Path:        d.path,
	}
}

func describeTensors(tensors members[tensorSpec]) (texts []string) {
	for _, tensor := range tensors {
		text := tensor.name + ": " + tensor.value.Dtype
		if !tensor.value.isScalar() {
			text += "[" + strings.Join(tensor.value.Shape, ", ") + "]"
		}
		texts = append(texts, short(text))
	}
	return texts
}
