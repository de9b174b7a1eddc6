package runfolder

import (
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gpudiag/analysis"
)

func create(base, name string) (string, error) {
	folder, err := Create(base, name, Record{})
	if err != nil {
		return "", err
	}
	relative, err := filepath.Rel(base, folder.Path)
	return filepath.ToSlash(relative), err
}

func TestNothingIsOverwritten(t *testing.T) {
	base := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(base, "empty"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(base, "file"), []byte("mine"), 0o600))
	for _, c := range []struct{ name, want string }{
		{"a", "profile/a"}, {"a", "profile/a-2"}, {"a", "profile/a-3"}, {"out/a", "out/a"},
		{filepath.Join(base, "empty"), "empty"}, {"./empty", "empty-2"}, {"./file", "file-2"},
	} {
		got, err := create(base, c.name)
		require.NoError(t, err)
		assert.Equal(t, c.want, got)
		assert.FileExists(t, filepath.Join(base, got, recordName))
	}
	_, err := create(base, "file/below")
	assert.Equal(t, analysis.InvalidArgument, analysis.Coded(err).Code)
}

func TestRacersGetFoldersOfTheirOwn(t *testing.T) {
	base := t.TempDir()
	var paths sync.Map
	var racers sync.WaitGroup
	for range 16 {
		racers.Go(func() {
			path, err := create(base, "run")
			assert.NoError(t, err)
			_, shared := paths.LoadOrStore(path, true)
			assert.False(t, shared, path)
		})
	}
	racers.Wait()
}
