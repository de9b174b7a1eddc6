package nsysexport

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEviction(t *testing.T) {
	ages := map[string]time.Duration{
		"in-use.sqlite": 0, "recent.sqlite": time.Hour, "older.sqlite": 2 * time.Hour, "stale.sqlite": 2 * maxExportAge,
		scratchPrefix + "live": time.Hour, scratchPrefix + "left": 2 * maxScratchAge, "not-ours": 2 * maxExportAge,
	}
	for room, want := range map[int64][]string{0: {"in-use.sqlite"}, 25: {"in-use.sqlite", "recent.sqlite"}, 1000: {"in-use.sqlite", "recent.sqlite", "older.sqlite"}} {
		folder := t.TempDir()
		for name, age := range ages {
			require.NoError(t, os.WriteFile(filepath.Join(folder, name), make([]byte, 10), 0o600))
			require.NoError(t, os.Chtimes(filepath.Join(folder, name), time.Time{}, time.Now().Add(-age)))
		}
		cache(folder).evict(room)
		entries, err := os.ReadDir(folder)
		require.NoError(t, err)
		var left []string
		for _, entry := range entries {
			left = append(left, entry.Name())
		}
		assert.ElementsMatch(t, append(want, scratchPrefix+"live", "not-ours"), left)
	}
}
