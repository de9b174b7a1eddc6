package seen

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEveryKindOfChangeIsNoticed(t *testing.T) {
	for name, change := range map[string]func(folder, file string) error{
		"nothing": func(string, string) error { return nil },
		"the same size and time": func(_, file string) error {
			before, _ := os.Stat(file)
			_ = os.WriteFile(file, []byte("b"), 0o644)
			return os.Chtimes(file, before.ModTime(), before.ModTime())
		},
		"removed": func(_, file string) error { return os.Remove(file) },
		"a sibling": func(folder, _ string) error {
			return os.WriteFile(filepath.Join(folder, "listed", "new"), nil, 0o644)
		},
		"a missing file hidden": func(folder, _ string) error {
			return os.Symlink("missing", filepath.Join(folder, "missing"))
		},
		"a missing file made": func(folder, _ string) error {
			return os.WriteFile(filepath.Join(folder, "missing"), nil, 0o644)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			folder := t.TempDir()
			file := filepath.Join(folder, "file")
			require.NoError(t, os.WriteFile(file, []byte("a"), 0o644))
			require.NoError(t, os.Mkdir(filepath.Join(folder, "listed"), 0o755))
			var files *Files
			require.Eventually(t, func() bool { // until the files are older than a tick
				ctx, record := Record(t.Context())
				_, _ = Stat(ctx, file)
				_, _ = Stat(ctx, filepath.Join(folder, "missing"))
				_, _ = Stat(ctx, filepath.Join(folder, "listed"))
				files = record
				return record.Unchanged()
			}, time.Minute, 20*time.Millisecond)
			require.NoError(t, change(folder, file))
			assert.Equal(t, name == "nothing", files.Unchanged())
		})
	}
}

func TestAVolatileAnswerIsNeverUnchanged(t *testing.T) {
	ctx, files := Record(t.Context())
	assert.True(t, files.Unchanged())
	Volatile(ctx)
	assert.False(t, files.Unchanged())
}
