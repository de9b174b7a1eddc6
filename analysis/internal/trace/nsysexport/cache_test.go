package nsysexport

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const day = 24 * time.Hour

// leftAfterEviction starts from files of 10 bytes and of those ages.
func leftAfterEviction(t *testing.T, room int64, ages map[string]time.Duration) (left []string) {
	folder := t.TempDir()
	for name, age := range ages {
		require.NoError(t, os.WriteFile(filepath.Join(folder, name), make([]byte, 10), 0o600))
		require.NoError(t, os.Chtimes(filepath.Join(folder, name), time.Time{}, time.Now().Add(-age)))
	}
	cache(folder).evict(room)
	entries, err := os.ReadDir(folder)
	require.NoError(t, err)
	for _, entry := range entries {
		left = append(left, entry.Name())
	}
	return left
}

func TestEvictionKeepsTheNewestExportsThatFit(t *testing.T) {
	ages := map[string]time.Duration{"in-use.sqlite": 0, "recent.sqlite": time.Hour, "older.sqlite": 2 * time.Hour}
	for room, want := range map[int64][]string{
		0:    {"in-use.sqlite"},
		25:   {"in-use.sqlite", "recent.sqlite"},
		1000: {"in-use.sqlite", "recent.sqlite", "older.sqlite"},
	} {
		assert.ElementsMatch(t, want, leftAfterEviction(t, room, ages))
	}
}

func TestThresholdsOfEvictionByAge(t *testing.T) {
	left := leftAfterEviction(t, 1000, map[string]time.Duration{
		"fresh.sqlite":         7*day - time.Hour,
		"stale.sqlite":         7*day + time.Hour,
		scratchPrefix + "live": 23 * time.Hour,
		scratchPrefix + "left": 25 * time.Hour,
		"not-ours":             30 * day,
	})
	assert.ElementsMatch(t, []string{"fresh.sqlite", scratchPrefix + "live", "not-ours"}, left)
}
