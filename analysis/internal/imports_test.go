package internal

import (
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const importPrefix = "gpudiag/analysis/internal/"

var (
	// subjects each hold one model and its readers.
	subjects = []string{"kernel", "trace", "engine", "tensors"}
	// shared groups hold what two subjects need.
	shared = []string{"input", "encoding", "cuda", "answer"}
)

// groupOf is the first folder of a path below this one.
func groupOf(path string) string {
	group, _, _ := strings.Cut(filepath.ToSlash(path), "/")
	return group
}

func mayImport(importer, imported string) bool {
	if importer == imported || !slices.Contains(subjects, imported) {
		return true
	}
	return !slices.Contains(subjects, importer) && !slices.Contains(shared, importer)
}

func TestNeitherASubjectNorSharedCodeImportsAnotherSubject(t *testing.T) {
	for _, group := range slices.Concat(subjects, shared) {
		require.DirExists(t, group)
	}
	err := filepath.WalkDir(".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".go" {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ImportsOnly)
		require.NoError(t, err)
		for _, spec := range file.Imports {
			imported, err := strconv.Unquote(spec.Path.Value)
			require.NoError(t, err)
			if below, isInternal := strings.CutPrefix(imported, importPrefix); isInternal {
				assert.True(t, mayImport(groupOf(path), groupOf(below)), "%s imports %s", path, imported)
			}
		}
		return nil
	})
	require.NoError(t, err)
}
