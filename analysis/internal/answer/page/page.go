// Package page cuts a whole answer's long list down to the part that one reply can hold.
// It is the only code that applies an offset or a limit, or that words a warning about them.
package page

import (
	"encoding/json"
	"fmt"
	"slices"
)

// List describes one of an answer's long lists.
type List struct {
	// Name is the answer's field, which the warning names.
	Name string
	// DefaultLimit is the tool's default, so that a Go caller's zero means the same.
	DefaultLimit int
	// Budget is how many characters of JSON the rows may take. Stopping here, and not
	// in the adapter's last-resort cut, keeps the offset in the warning right.
	Budget int
}

// Within is the list with another budget, for one that gets the room which the rest of its answer leaves.
func (l List) Within(budget int) List {
	l.Budget = budget
	return l
}

// Range is the part of a list that a caller asked for. The zero value is the first page, of the default length.
type Range struct {
	Offset int
	Limit  int
}

// Cut makes the rows of one page: as many of the wanted items as the budget allows, and at least one.
// Unless they reach the list's end, it also returns a warning that says how to go on.
// The rows share no memory with items, which may belong to a cached model.
func Cut[Item, Row any](list List, wanted Range, items []Item, rowOf func(Item) Row) (rows []Row, warnings []string) {
	used := 0
	for _, item := range Select(list, wanted, items) {
		row := rowOf(item)
		used += Size(row) + len(",")
		if used > list.Budget && len(rows) > 0 {
			break
		}
		rows = append(rows, row)
	}

	total := len(items)
	next := wanted.start(total) + len(rows)
	switch {
	case next < total:
		warnings = []string{
			fmt.Sprintf("%s lists %d of %d. Pass offset %d for the next ones.", list.Name, len(rows), total, next),
		}
	case len(rows) == 0 && total > 0:
		warnings = []string{
			fmt.Sprintf("%s is empty because offset %d is past the last of %d.", list.Name, wanted.Offset, total),
		}
	}
	return rows, warnings
}

// First returns the start of a list that the caller did not choose to page through. It shares memory with rows.
// It gives no warning, so it suits a ranking, whose top is all that most callers want.
func First[Row any](rows []Row, count int) []Row { return slices.Clip(rows[:min(count, len(rows))]) }

// Preview is First for a list that would look complete. It warns of the rest, which the argument "list" can choose.
func Preview[Row any](name string, rows []Row, count int) (kept []Row, warnings []string) {
	kept = First(rows, count)
	if len(kept) < len(rows) {
		warnings = []string{fmt.Sprintf("%s lists %d of %d. Pass list %q for more.", name, len(kept), len(rows), name)}
	}
	return kept, warnings
}

// AsIs is the rowOf for a list whose items are rows already.
func AsIs[Row any](row Row) Row { return row }

// Select returns the items that Cut may make rows of, for a caller that must first read their data from a file.
func Select[Item any](list List, wanted Range, items []Item) []Item {
	limit := wanted.Limit
	if limit <= 0 {
		limit = list.DefaultLimit
	}
	return First(items[wanted.start(len(items)):], limit)
}

// Size is the length of a value's JSON.
func Size[Value any](value Value) int {
	encoded, _ := json.Marshal(value) // what cannot be sized is left to the adapter
	return len(encoded)
}

func (r Range) start(total int) int { return min(max(r.Offset, 0), total) }
