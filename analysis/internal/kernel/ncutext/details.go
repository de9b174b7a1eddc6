package ncutext

import (
	"cmp"
	"strconv"
	"strings"

	"gpudiag/analysis/internal/input"
	"gpudiag/analysis/internal/kernel/ncudata"
)

var severities = map[string]ncudata.Severity{
	"OK": ncudata.Info, "INF": ncudata.Info, "WRN": ncudata.Warning, "ERR": ncudata.RuleFailed, "OPT": ncudata.Optimization,
}

// detailsTable reads `ncu --csv`: a row for each metric or rule message of each launch.
type detailsTable struct {
	rowReader
	name, unit, value int
	launches          map[string]*draft
}

func newDetailsTable(r *reader, h header) *detailsTable {
	t := &detailsTable{name: h.column("metric name"), unit: h.column("metric unit"), value: h.column("metric value", "average"), launches: map[string]*draft{}}
	t.rowReader = rowReader{reader: r, header: h, needed: max(t.name, t.unit, t.value, h.nameColumn()) + 1}
	return t
}

func (t *detailsTable) take(line input.Line) (bool, error) {
	fields, mine, err := t.next(line)
	if fields == nil {
		return mine, err
	}
	if keyOf(fields[t.name]) == "metric name" {
		return false, nil // the next table's header
	}
	if name := fields[t.name]; name != "" {
		t.addCell(t.launchOf(fields), name, field(fields, t.unit), fields[t.value])
	}
	if message := field(fields, t.header.column("rule description")); message != "" {
		t.addRule(t.launchOf(fields), t.ruleOf(fields, message))
	}
	return true, nil
}

// launchOf finds a row's launch by its ID or, in a per-kernel summary, by everything that describes it.
func (t *detailsTable) launchOf(fields []string) *draft {
	id := t.id(fields)
	key := strconv.Itoa(id) + "\x00" + field(fields, t.header.nameColumn()) + "\x00" + field(fields, t.header.column("process id"))
	if id == noID {
		for _, column := range []string{"block size", "grid size", "device"} {
			key += "\x00" + field(fields, t.header.column(column))
		}
	}
	d, seen := t.launches[key]
	if !seen {
		d = t.newDraft(id)
		t.launches[key] = d
		for column, key := range t.header.keys {
			t.setIdentity(d, key, field(fields, column))
		}
	}
	return d
}

func (t *detailsTable) ruleOf(fields []string, message string) ncudata.Rule {
	cell := func(key string) string { return field(fields, t.header.column(key)) }
	rule := ncudata.Rule{
		ID:       t.word(cell("rule name")),
		Severity: cmp.Or(severities[strings.ToUpper(cell("rule type"))], ncudata.Info),
		Message:  t.word(message),
	}
	if estimate, ok := parseDecimal(cell("estimated speedup")); ok {
		rule.SpeedupPct, rule.WholeKernel = ncudata.Measured(estimate), strings.EqualFold(cell("estimated speedup type"), "global")
	}
	return rule
}
