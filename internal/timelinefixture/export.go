package timelinefixture

import (
	"database/sql"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	_ "modernc.org/sqlite" // the real engine writes what our own reader has to read
)

// Secret stands in an export where nsys keeps the environment. No answer may repeat it.
const Secret = "secret-token"

// The columns that tables share. nsys writes comments into its schemas too.
const (
	columnComment = "-- in ns, (not us)\n"
	timing        = "start INTEGER NOT NULL, " + columnComment + " end INTEGER NOT NULL, "
	onGPU         = timing +
		"deviceId INTEGER, greenContextId INTEGER, streamId INTEGER, correlationId INTEGER, globalPid INTEGER"
)

// The values of nsys's enumerations.
const (
	pageableMemory = 0
	pinnedMemory   = 1
	deviceMemory   = 2
	unknownMemory  = 7
	prefetchCause  = 1
	faultCause     = 2
	pushPopRange   = 59
)

var tables = map[Kind]struct{ name, columns string }{
	Kernel: {"CUPTI_ACTIVITY_KIND_KERNEL", onGPU + ", demangledName INTEGER, shortName INTEGER"},
	Graph:  {"CUPTI_ACTIVITY_KIND_GRAPH_TRACE", onGPU},
	Copy: {
		"CUPTI_ACTIVITY_KIND_MEMCPY",
		onGPU + ", bytes INTEGER, copyKind INTEGER, srcKind INTEGER, dstKind INTEGER, migrationCause INTEGER",
	},
	Memset: {"CUPTI_ACTIVITY_KIND_MEMSET", onGPU + ", bytes INTEGER"},
	Call:   {"CUPTI_ACTIVITY_KIND_RUNTIME", timing + "globalTid INTEGER, correlationId INTEGER, nameId INTEGER"},
	Annotation: {
		"NVTX_EVENTS",
		"start INTEGER NOT NULL, end INTEGER, eventType INTEGER, text TEXT, globalTid INTEGER, textId INTEGER",
	},
	Overhead: {"PROFILER_OVERHEAD", timing + "globalTid INTEGER, nameId INTEGER"},
}

// Database makes an SQLite file from what fill does in one transaction.
func Database(t testing.TB, pageSize int, fill func(exec func(statement string, values ...any))) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "synthetic.sqlite")
	db, err := sql.Open("sqlite", path)
	require.NoError(t, err)
	defer func() { require.NoError(t, db.Close()) }()
	db.SetMaxOpenConns(1)
	exec := func(statement string, values ...any) {
		_, err := db.ExecContext(t.Context(), statement, values...)
		require.NoError(t, err, statement)
	}
	exec(fmt.Sprintf("PRAGMA page_size=%d; PRAGMA journal_mode=OFF; PRAGMA synchronous=OFF; BEGIN", pageSize))
	fill(exec)
	exec("COMMIT")
	return path
}

// HoldOpen runs statements on a database and keeps it open until the test ends, so that its write-ahead log stays.
func HoldOpen(t testing.TB, path, statements string) *sql.DB {
	t.Helper()
	db, err := sql.Open("sqlite", path)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	db.SetMaxOpenConns(1)
	_, err = db.ExecContext(t.Context(), statements)
	require.NoError(t, err, statements)
	return db
}

// Export saves the run as nsys exports one: a table with no rows is left out.
func (r *Run) Export(t testing.TB) string {
	t.Helper()
	pageSize := 512 // small, so that small runs have trees of some depth
	if r.Repeats > 0 {
		pageSize = 4096
	}
	return Database(t, pageSize, func(exec func(string, ...any)) {
		w := exportWriter{exec: exec, stringIDs: map[string]int{}, rowCounts: map[Kind]int{}}
		w.writeSession(r)
		for _, event := range r.Events {
			w.writeEvent(event)
		}
		w.writeRepeats(r)
		for _, statement := range r.SQL {
			exec(statement)
		}
	})
}

type exportWriter struct {
	exec      func(statement string, values ...any)
	stringIDs map[string]int
	rowCounts map[Kind]int
}

func (w exportWriter) stringID(text string) int {
	if w.stringIDs[text] == 0 {
		w.stringIDs[text] = len(w.stringIDs) + 1
		w.exec("INSERT INTO StringIds VALUES (?, ?)", w.stringIDs[text], text)
	}
	return w.stringIDs[text]
}

func (w exportWriter) writeSession(r *Run) {
	w.exec("CREATE TABLE StringIds (id INTEGER NOT NULL PRIMARY KEY, value TEXT NOT NULL)")
	w.exec("CREATE TABLE META_DATA_CAPTURE (name TEXT, value TEXT)")
	w.stringID(Secret)

	environment := []string{`TOKEN="` + Secret + `"`}
	if r.Rank != nil {
		environment = append(environment,
			fmt.Sprintf(`OMPI_COMM_WORLD_RANK="%d"`, *r.Rank),
			fmt.Sprintf(`OMPI_COMM_WORLD_SIZE="%d"`, r.RankCount),
			`SLURM_PROCID="0"`,
		)
	}
	for _, variable := range environment {
		w.exec("INSERT INTO META_DATA_CAPTURE VALUES ('PROCESS_0:ENVIRONMENT_VARIABLE', ?)", variable)
	}
}

func (w exportWriter) writeEvent(event Event) {
	if event.Kind == Operator {
		event.Kind = Annotation
		event.Name = fmt.Sprintf("%s, op_id = %d", event.Name, w.rowCounts[Annotation])
	}
	table := tables[event.Kind]
	values := w.row(event)
	if w.rowCounts[event.Kind] == 0 {
		w.exec(fmt.Sprintf("CREATE TABLE %s (%s)", table.name, table.columns))
	}
	w.rowCounts[event.Kind]++
	w.exec(fmt.Sprintf("INSERT INTO %s VALUES (?%s)", table.name, strings.Repeat(", ?", len(values)-1)), values...)
}

// writeRepeats copies each table's rows, with later times and new correlation ids.
func (w exportWriter) writeRepeats(r *Run) {
	period := int64(r.period())
	for kind, rowCount := range w.rowCounts {
		// The last condition only makes every statement use both parameters.
		statement := fmt.Sprintf("INSERT INTO %[1]s SELECT %[2]s FROM %[1]s WHERE rowid <= %[3]d AND ?2 > 0",
			tables[kind].name, shiftedColumns(tables[kind].columns), rowCount)
		for i := 1; i <= r.Repeats; i++ {
			w.exec(statement, int64(i)*period, i*r.correlation)
		}
	}
}

func shiftedColumns(definitions string) string {
	var columns []string
	for definition := range strings.SplitSeq(strings.Replace(definitions, columnComment, "", 1), ",") {
		column := strings.Fields(definition)[0]
		switch column {
		case "start", "end":
			column += " + ?1"
		case "correlationId":
			column += " + ?2"
		}
		columns = append(columns, column)
	}
	return strings.Join(columns, ", ")
}

func (w exportWriter) row(e Event) []any {
	process := int64(1)<<48 | int64(e.Process)<<24
	thread := process | int64(e.Thread)
	start := int64(e.Start)
	end := int64(e.End)
	work := []any{start, end, e.Device, nil, e.Stream, e.Correlation, process}
	switch e.Kind {
	case Kernel:
		return append(work, w.stringID(e.Name), w.stringID("short"))
	case Copy:
		source, destination := e.memoryKinds()
		cause := faultCause
		if e.Prefetched {
			cause = prefetchCause
		}
		return append(work, e.Bytes, int(e.Route), source, destination, cause)
	case Memset:
		return append(work, e.Bytes)
	case Call:
		return []any{start, end, thread, e.Correlation, w.stringID(e.Name + "_v3020")}
	case Annotation:
		return []any{start, end, pushPopRange, e.Name, thread, nil}
	case Overhead:
		return []any{start, end, thread, w.stringID(e.Name)}
	default:
		return work
	}
}

func (t Transfer) memoryKinds() (source, destination int) {
	host := pageableMemory
	if t.Pinned {
		host = pinnedMemory
	}
	switch t.Route {
	case ToDevice:
		return host, deviceMemory
	case ToHost:
		return deviceMemory, host
	case OnDevice:
		return deviceMemory, deviceMemory
	default:
		return unknownMemory, unknownMemory
	}
}

// Sample adds GPU metrics for device 0, every 100 us over the whole run.
func (r *Run) Sample(percentages map[string]int) *Run {
	const typeID int64 = 1<<48 | 1<<32
	const insertSamples = `
		WITH RECURSIVE times(at) AS (VALUES (0) UNION ALL SELECT at + 100000 FROM times WHERE at < %d)
		INSERT INTO GPU_METRICS SELECT 0, at, %d, %d, %d FROM times`
	r.SQL = append(r.SQL,
		"CREATE TABLE TARGET_INFO_GPU_METRICS (typeId, metricId, metricName)",
		"CREATE TABLE GPU_METRICS (rawTimestamp, timestamp, typeId, metricId, value)",
	)
	metricID := 0
	for name, value := range percentages {
		metricID++
		r.SQL = append(r.SQL,
			fmt.Sprintf("INSERT INTO TARGET_INFO_GPU_METRICS VALUES (%d, %d, '%s')", typeID, metricID, name),
			fmt.Sprintf(insertSamples, r.Now, typeID, metricID, value),
		)
	}
	return r
}
