package page

import (
	"encoding/json"
	"fmt"
)

// Request is the part of a list that a caller asked for.
type Request struct {
	List   string // the answer field, for the warning
	Offset int
	Limit  int
	// Budget is how many characters of JSON the rows may take. Stopping here, and not
	// in the adapter's last-resort cut, keeps the offset in the warning right.
	Budget int
}

// Range returns the bounds that Offset and Limit select from total items.
func (r Request) Range(total int) (from, to int) {
	from = min(max(r.Offset, 0), total)
	return from, from + min(max(r.Limit, 0), total-from)
}

// Fit keeps as many of rows, the items in Range, as the budget allows and at least one.
// Unless they reach the list's end, it also returns a warning that says how to go on.
func Fit[Row any](r Request, rows []Row, total int) ([]Row, []string) {
	used := 0
	for i, row := range rows {
		encoded, _ := json.Marshal(row) // a row that cannot be sized is left to the adapter
		used += len(encoded) + 1
		if used > r.Budget && i > 0 {
			rows = rows[:i]
			break
		}
	}
	from, _ := r.Range(total)
	switch next := from + len(rows); {
	case next < total:
		return rows, []string{fmt.Sprintf("%s lists %d of %d. Pass offset %d for the next ones.", r.List, len(rows), total, next)}
	case len(rows) == 0 && total > 0:
		return rows, []string{fmt.Sprintf("%s is empty because offset %d is past the last of %d.", r.List, r.Offset, total)}
	}
	return rows, nil
}
