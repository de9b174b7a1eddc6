package page

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"pgregory.net/rapid"
)

func TestCut(t *testing.T) {
	list := List{Name: "rows", DefaultLimit: 2, Budget: 100}
	for name, c := range map[string]struct {
		list    List
		wanted  Range
		rows    []int
		warning string
	}{
		"the zero range":  {list, Range{}, []int{1, 2}, "rows lists 2 of 5. Pass offset 2 for the next ones."},
		"negative values": {list, Range{-3, -1}, []int{1, 2}, "rows lists 2 of 5. Pass offset 2 for the next ones."},
		"the last page":   {list, Range{3, math.MaxInt}, []int{4, 5}, ""},
		"past the end":    {list, Range{9, 1}, nil, "rows is empty because offset 9 is past the last of 5."},
		"a full budget":   {list.Within(6), Range{2, 9}, []int{3, 4, 5}, ""},
		"a short budget": {
			list.Within(5), Range{2, 9}, []int{3, 4}, "rows lists 2 of 5. Pass offset 4 for the next ones.",
		},
		"no budget": {list.Within(0), Range{4, 9}, []int{5}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			rows, warnings := Cut(c.list, c.wanted, []int{1, 2, 3, 4, 5}, AsIs)
			assert.Equal(t, c.rows, rows)
			if c.warning == "" {
				assert.Empty(t, warnings)
			} else {
				assert.Equal(t, []string{c.warning}, warnings)
			}
		})
	}
}

func TestPagesAddUpToTheList(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		items := rapid.SliceOfN(rapid.Int(), 1, 50).Draw(t, "items")
		list := List{Name: "rows", DefaultLimit: 3, Budget: rapid.IntRange(0, 200).Draw(t, "budget")}
		limit := rapid.IntRange(0, 20).Draw(t, "limit")
		var all []int
		for {
			rows, warnings := Cut(list, Range{Offset: len(all), Limit: limit}, items, AsIs)
			all = append(all, rows...)
			if len(warnings) == 0 {
				break
			}
		}
		assert.Equal(t, items, all)
	})
}

func TestPreviewWarnsOnlyOfRowsThatItLeavesOut(t *testing.T) {
	kept, warnings := Preview("rows", []int{1, 2, 3}, 2)
	assert.Equal(t, []int{1, 2}, kept)
	assert.Equal(t, []string{`rows lists 2 of 3. Pass list "rows" for more.`}, warnings)

	for _, count := range []int{3, 4} {
		kept, warnings = Preview("rows", []int{1, 2, 3}, count)
		assert.Equal(t, []int{1, 2, 3}, kept)
		assert.Empty(t, warnings)
	}
}
