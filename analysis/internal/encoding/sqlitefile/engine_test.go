package sqlitefile

import (
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	fixture "gpudiag/internal/timelinefixture"
)

var comparedColumns = []string{"id", "n", "text", "added"}

func nullable(n sql.NullInt64) Value { return Value{Int: n.Int64, IsNumber: n.Valid} }

// selected is what the engine itself reads.
func selected(t *testing.T, db *sql.DB) (all [][]Value) {
	rows, err := db.QueryContext(t.Context(), "SELECT id, n, text, added FROM t ORDER BY rowid")
	require.NoError(t, err)
	defer func() { require.NoError(t, rows.Close()) }()
	for rows.Next() {
		var id, n, added sql.NullInt64
		var text []byte
		require.NoError(t, rows.Scan(&id, &n, &text, &added))
		all = append(all, []Value{nullable(id), nullable(n), {Text: text}, nullable(added)})
	}
	require.NoError(t, rows.Err())
	return all
}

func filesOf(t testing.TB, path string) (file, log []byte) {
	file, err := os.ReadFile(path)
	require.NoError(t, err)
	log, _ = os.ReadFile(path + "-wal") // only some journal modes have one
	return file, log
}

func loggedRows(t *testing.T, file, log []byte) ([][]Value, error) {
	whole, err := WithLog(t.Context(), section(file), section(log))
	if err != nil {
		return nil, err
	}
	return rowsIn(t.Context(), whole, "t", comparedColumns...)
}

// oddScript makes a table with random settings, and then fills and changes it four times.
func oddScript(random *rand.Rand) []string {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	script := []string{
		fmt.Sprint("PRAGMA page_size=", 512<<random.IntN(8)),
		"PRAGMA encoding=" + pick("'UTF-8'", "'UTF-16le'", "'UTF-16be'"),
		"PRAGMA auto_vacuum=" + pick("0", "1", "2"),
		"PRAGMA synchronous=OFF",
		"PRAGMA journal_mode=" + pick("DELETE", "WAL"),
		"CREATE TABLE t " + pick(
			"(id INTEGER PRIMARY KEY, n, text)",
			"(id INTEGER PRIMARY KEY DESC, n, text)",
			`(n, "text" TEXT, "id" INTEGER, PRIMARY KEY("id" AUTOINCREMENT))`,
			`(twice AS (2 * n), id INT, next INT GENERATED ALWAYS AS (n + 1) STORED,
				n INT CHECK (n IN (n, 1)), text)`,
			"(id INTEGER, n INTEGER, text, PRIMARY KEY (id, n))",
		),
		"CREATE INDEX i ON t (text)",
	}
	const fill = `WITH RECURSIVE c(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM c WHERE i < 60)
		INSERT OR REPLACE INTO t (id, n, text)
		SELECT i * %d %% 401 - 50, nullif(%d >> i, 0), 'µ𝄞' || hex(zeroblob(i * i * i * i * %d %% %d)) || i FROM c`
	for round := range 4 {
		idStep := 1 + random.IntN(400)
		number := int64(random.Uint64())
		lengthStep := 1 + random.IntN(99)
		maxLength := 1 + random.IntN(1<<random.IntN(14))
		script = append(script, fmt.Sprintf(fill, idStep, number, lengthStep, maxLength))
		script = append(script, pick(
			"DELETE FROM t WHERE id % 3 = 0",
			"UPDATE t SET text = text || text WHERE id % 5 = 0",
			"VACUUM",
			"PRAGMA wal_checkpoint(RESTART)",
		))
		if round == 2 {
			script = append(script, "ALTER TABLE t ADD COLUMN added "+pick("", "DEFAULT 7", "INT NOT NULL DEFAULT -7"))
		}
	}
	return script
}

func TestItAgreesWithTheEngineOnOddDatabases(t *testing.T) {
	for seed := range uint64(60) {
		script := oddScript(rand.New(rand.NewPCG(seed, 3)))
		path := filepath.Join(t.TempDir(), "odd")
		want := selected(t, fixture.HoldOpen(t, path, strings.Join(script, "; ")))
		file, log := filesOf(t, path)
		got, err := loggedRows(t, file, log)
		require.NoError(t, err, script)
		require.NotEmpty(t, want)
		require.Equal(t, want, got, script)
	}
}

func twoCommits(t testing.TB) (file, log []byte) {
	path := filepath.Join(t.TempDir(), "logged")
	fixture.HoldOpen(t, path, `PRAGMA page_size=512; PRAGMA journal_mode=WAL; CREATE TABLE t (n, text);
		INSERT INTO t VALUES (1, 'a'); INSERT INTO t VALUES (2, hex(zeroblob(400)))`)
	return filesOf(t, path)
}

func TestALogCountsUpToItsLastSoundCommit(t *testing.T) {
	for name, c := range map[string]struct {
		change func(log []byte) []byte
		rows   int
	}{
		"whole":         {func(log []byte) []byte { return log }, 2},
		"cut off":       {func(log []byte) []byte { return log[:len(log)-1] }, 1},
		"torn":          {func(log []byte) []byte { log[len(log)-1]++; return log }, 1},
		"another's log": {func(log []byte) []byte { log[16]++; return log }, 0},
	} {
		file, log := twoCommits(t)
		rows, err := loggedRows(t, file, c.change(log))
		require.NoError(t, err, name)
		assert.Len(t, rows, c.rows, name)
	}
}

func FuzzLog(f *testing.F) {
	file, log := twoCommits(f)
	f.Add(file, log)
	f.Fuzz(func(t *testing.T, file, log []byte) {
		_, err := loggedRows(t, file, log)
		if _, named := errors.AsType[*FormatError](err); !named {
			require.NoError(t, err)
		}
	})
}
