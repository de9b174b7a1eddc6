package rules

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gpudiag/analysis"
)

// sizes is an input: how much there is of each pattern that was measured.
type sizes map[string]float64

// firesAtTen gains as much as there is of its pattern.
func firesAtTen(id string) *Rule[sizes] {
	return &Rule[sizes]{
		ID:      id,
		Effort:  analysis.LowEffort,
		Applies: func(in sizes) bool { return in[id] >= 0 },
		Measured: func(in sizes) bool {
			_, measured := in[id]
			return measured
		},
		Check: func(in sizes) *Result {
			if in[id] < 10 {
				return nil
			}
			return &Result{Title: "much " + id, Action: "Fix " + id, GainPct: in[id], IsEstimate: true}
		},
		Size: func(in sizes) (float64, bool) { return in[id], true },
	}
}

var playbook = []*Rule[sizes]{firesAtTen("a"), firesAtTen("b"), firesAtTen("c"), firesAtTen("d")}

func ids(results []*Result) (found []string) {
	for _, result := range results {
		found = append(found, result.ID)
	}
	return found
}

func TestResultsAreRankedByGainAndThenByOrder(t *testing.T) {
	in := sizes{"a": 20, "b": 30.4, "c": 20, "d": 1}
	outcome := Run(playbook, in, nil)
	assert.Equal(t, []string{"b", "a", "c"}, ids(outcome.Results))
	want := analysis.Finding{
		ID:        "b",
		Title:     "Much b",
		Action:    "Fix b",
		Effort:    analysis.LowEffort,
		ImpactPct: new(30.0),
	}
	assert.Equal(t, want, outcome.Results[0].Finding())

	doubtB := func(result *Result) {
		if result.ID == "b" {
			result.GainPct /= 2
			result.IsEstimate = false
		}
	}
	outcome = Run(playbook, in, doubtB)
	assert.Equal(t, []string{"a", "c", "b"}, ids(outcome.Results))
	assert.Nil(t, outcome.Result("b").Finding().ImpactPct)
}

func TestARuleThatCannotRunIsNotChecked(t *testing.T) {
	outcome := Run(playbook, sizes{"a": -1, "c": 0, "d": 10}, nil)
	assert.Equal(t, []string{"b", "a"}, outcome.NotChecked)
	assert.Equal(t, []string{"b"}, outcome.Unmeasured)
	assert.False(t, outcome.Checked("a"))
	assert.True(t, outcome.Checked("c"))
	assert.False(t, outcome.Has("c"))
}

func TestResultsWithOneActionBecomeOne(t *testing.T) {
	gaps := analysis.Evidence{Name: "gaps", Value: 1}
	calls := analysis.Evidence{Name: "calls", Value: 2}
	outcome := Outcome{Results: []*Result{
		{
			ID:       "a",
			Title:    "one",
			Action:   "Use a graph.",
			Remedy:   "graph",
			GainPct:  9,
			Evidence: []analysis.Evidence{gaps},
		},
		{ID: "b", Title: "two", Action: "Pin it."},
		{ID: "c", Title: "three", Action: "Capture it.", Remedy: "graph", Evidence: []analysis.Evidence{gaps, calls}},
		{ID: "d", Title: "four", Action: "Pin it.", Items: []int{7}, Location: &analysis.Location{Line: 3}},
		{ID: "e", Title: "five", Action: "Fuse them."},
	}}
	distinct := outcome.Distinct()
	require.Equal(t, []string{"a", "b", "e"}, ids(distinct))
	assert.Equal(t, "one; three", distinct[0].Title)
	assert.Equal(t, []analysis.Evidence{gaps, calls}, distinct[0].Evidence)
	assert.Equal(t, 9.0, distinct[0].GainPct)
	assert.Equal(t, []string{"d"}, distinct[1].Finding().Covers)
	assert.Equal(t, []int{7}, distinct[1].Items)
	assert.Equal(t, 3, distinct[1].Location.Line)
	assert.Equal(t, "one", outcome.Results[0].Title, "the outcome itself stays as it was")
}

func TestTopNamesWhatItLeavesOut(t *testing.T) {
	findings := []analysis.Finding{{ID: "a"}, {ID: "b"}, {ID: "c"}, {ID: "d"}, {ID: "e"}, {ID: "f"}, {ID: "g"}}
	kept, warnings := Top(findings, 0, IDOf)
	assert.Equal(t, findings[:5], kept)
	assert.Equal(t, []string{"findings lists 5 of 7. Left out: f, g. Raise max_findings to see them."}, warnings)

	kept, warnings = Top(findings, 7, IDOf)
	assert.Equal(t, findings, kept)
	assert.Empty(t, warnings)
}

func TestDiff(t *testing.T) {
	only := []string{"a"}
	for name, c := range map[string]struct {
		before, after sizes
		want          Changes
	}{
		"fell by 21%":          {sizes{"a": 10}, sizes{"a": 7.9}, Changes{Resolved: only}},
		"fell by 19%":          {sizes{"a": 10}, sizes{"a": 8.1}, Changes{Unmoved: only}},
		"rose from far below":  {sizes{"a": 7.9}, sizes{"a": 10}, Changes{Introduced: only}},
		"rose from just below": {sizes{"a": 8.1}, sizes{"a": 10}, Changes{Unmoved: only}},
		"fell, and is found":   {sizes{"a": 90}, sizes{"a": 10}, Changes{Remaining: only}},
		"not measured after":   {sizes{"a": 50}, sizes{}, Changes{Undecided: only}},
		"not measured before":  {sizes{}, sizes{"a": 50}, Changes{Undecided: only}},
		"does not apply":       {sizes{"a": 50}, sizes{"a": -1}, Changes{Undecided: only}},
		"found on neither":     {sizes{"a": 9}, sizes{"a": 0}, Changes{}},
	} {
		t.Run(name, func(t *testing.T) {
			changes := Diff(Run(playbook, c.before, nil), Run(playbook, c.after, nil))
			assert.Equal(t, c.want, changes)
			assert.Len(t, changes.Warnings(), len(c.want.Undecided)+len(c.want.Unmoved))
		})
	}
}

func TestARuleWithoutASizeIsNeverResolved(t *testing.T) {
	rule := firesAtTen("a")
	rule.Size = nil
	all := []*Rule[sizes]{rule}
	changes := Diff(Run(all, sizes{"a": 50}, nil), Run(all, sizes{"a": 0}, nil))
	assert.Equal(t, Changes{Undecided: []string{"a"}}, changes)
}
