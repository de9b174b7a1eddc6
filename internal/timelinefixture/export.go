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

const (
	timing = "start INTEGER NOT NULL, -- in ns, (not us)\n end INTEGER NOT NULL, "
	onGPU  = timing + "deviceId INTEGER, greenContextId INTEGER, streamId INTEGER, correlationId INTEGER, globalPid INTEGER"
	// Secret stands in an export where nsys keeps the environment. No answer may repeat it.
	Secret = "secret-token"
)

var tables = map[Kind]struct{ name, columns string }{
	Kernel:     {"CUPTI_ACTIVITY_KIND_KERNEL", onGPU + ", demangledName INTEGER, shortName INTEGER"},
	Graph:      {"CUPTI_ACTIVITY_KIND_GRAPH_TRACE", onGPU},
	Copy:       {"CUPTI_ACTIVITY_KIND_MEMCPY", onGPU + ", bytes INTEGER, copyKind INTEGER, srcKind INTEGER, dstKind INTEGER, migrationCause INTEGER"},
	Memset:     {"CUPTI_ACTIVITY_KIND_MEMSET", onGPU + ", bytes INTEGER"},
	Call:       {"CUPTI_ACTIVITY_KIND_RUNTIME", timing + "globalTid INTEGER, correlationId INTEGER, nameId INTEGER"},
	Annotation: {"NVTX_EVENTS", "start INTEGER NOT NULL, end INTEGER, eventType INTEGER, text TEXT, globalTid INTEGER, textId INTEGER"},
	Overhead:   {"PROFILER_OVERHEAD", timing + "globalTid INTEGER, nameId INTEGER"},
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

// HoldOpen runs statements on a database and keeps it open until the test ends, so that a write-ahead log stays beside it.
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
		exec("CREATE TABLE StringIds (id INTEGER NOT NULL PRIMARY KEY, value TEXT NOT NULL); CREATE TABLE META_DATA_CAPTURE (name TEXT, value TEXT)")
		ids := map[string]int{}
		id := func(text string) int {
			if ids[text] == 0 {
				ids[text] = len(ids) + 1
				exec("INSERT INTO StringIds VALUES (?, ?)", ids[text], text)
			}
			return ids[text]
		}
		id(Secret)
		variable := func(entry string) {
			exec("INSERT INTO META_DATA_CAPTURE VALUES ('PROCESS_0:ENVIRONMENT_VARIABLE', ?)", entry)
		}
		variable(`TOKEN="` + Secret + `"`)
		if r.Rank != nil {
			variable(fmt.Sprintf(`OMPI_COMM_WORLD_RANK="%d"`, *r.Rank))
			variable(fmt.Sprintf(`OMPI_COMM_WORLD_SIZE="%d"`, r.RankCount))
			variable(`SLURM_PROCID="0"`)
		}
		rows := map[Kind]int{}
		for _, event := range r.Events {
			if event.Kind == Operator {
				event.Kind = Annotation
				event.Name = fmt.Sprintf("%s, op_id = %d", event.Name, rows[Annotation])
			}
			table := tables[event.Kind]
			values := event.row(id)
			rows[event.Kind]++
			if rows[event.Kind] == 1 {
				exec("CREATE TABLE " + table.name + " (" + table.columns + ")")
			}
			exec("INSERT INTO "+table.name+" VALUES (?"+strings.Repeat(", ?", len(values)-1)+")", values...)
		}
		for kind, count := range rows {
			r.repeat(exec, kind, count)
		}
		for _, statement := range r.SQL {
			exec(statement)
		}
	})
}

func (r *Run) repeat(exec func(string, ...any), kind Kind, rows int) {
	var columns []string
	for definition := range strings.SplitSeq(strings.Replace(tables[kind].columns, "-- in ns, (not us)\n", "", 1), ",") {
		name := strings.Fields(definition)[0]
		columns = append(columns, name+map[string]string{"start": " + ?1", "end": " + ?1", "correlationId": " + ?2"}[name])
	}
	statement := fmt.Sprintf("INSERT INTO %[1]s SELECT %[2]s FROM %[1]s WHERE rowid <= %[3]d AND ?2 > 0", tables[kind].name, strings.Join(columns, ", "), rows)
	for i, period := 1, int64(r.period()); i <= r.Repeats; i++ {
		exec(statement, int64(i)*period, i*r.correlation)
	}
}

func (e Event) row(id func(string) int) []any {
	const pageable, pinned, device, pushPop = 0, 1, 2, 59
	process := int64(1)<<48 | int64(e.Process)<<24
	start := int64(e.Start)
	end := int64(e.End)
	thread := process | int64(e.Thread)
	work := []any{start, end, e.Device, nil, e.Stream, e.Correlation, process}
	switch e.Kind {
	case Kernel:
		return append(work, id(e.Name), id("short"))
	case Copy:
		host := pageable
		cause := 2
		if e.Pinned {
			host = pinned
		}
		if e.Prefetched {
			cause = 1
		}
		memories := map[Route][2]int{ToDevice: {host, device}, ToHost: {device, host}, OnDevice: {device, device}, UnifiedToDevice: {7, 7}}[e.Route]
		return append(work, e.Bytes, int(e.Route), memories[0], memories[1], cause)
	case Memset:
		return append(work, e.Bytes)
	case Call:
		return []any{start, end, thread, e.Correlation, id(e.Name + "_v3020")}
	case Annotation:
		return []any{start, end, pushPop, e.Name, thread, nil}
	case Overhead:
		return []any{start, end, thread, id(e.Name)}
	default:
		return work
	}
}

// Sample adds GPU metrics for device 0, every 100 us over the whole run.
func (r *Run) Sample(percentages map[string]int) *Run {
	const typeID = 1<<48 | 1<<32
	r.SQL = append(r.SQL, "CREATE TABLE TARGET_INFO_GPU_METRICS (typeId, metricId, metricName); CREATE TABLE GPU_METRICS (rawTimestamp, timestamp, typeId, metricId, value)")
	metric := 0
	for name, value := range percentages {
		metric++
		r.SQL = append(r.SQL, fmt.Sprintf("INSERT INTO TARGET_INFO_GPU_METRICS VALUES (%d, %d, '%s')", int64(typeID), metric, name), fmt.Sprintf(
			"WITH RECURSIVE times(at) AS (VALUES (0) UNION ALL SELECT at + 100000 FROM times WHERE at < %d) INSERT INTO GPU_METRICS SELECT 0, at, %d, %d, %d FROM times", r.Now, int64(typeID), metric, value))
	}
	return r
}
