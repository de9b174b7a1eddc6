package lazy

import (
	"go/ast"
	"go/constant"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A bad pattern would otherwise show only on the rare input that needs it.
func TestEveryLazyPatternCompiles(t *testing.T) {
	files, patterns := token.NewFileSet(), 0
	require.NoError(t, filepath.WalkDir("../../analysis", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") {
			return err
		}
		file, err := parser.ParseFile(files, path, nil, parser.SkipObjectResolution)
		require.NoError(t, err)
		for node := range ast.Preorder(file) {
			if call, ok := node.(*ast.CallExpr); ok && types.ExprString(call.Fun) == "lazy.Regexp" {
				pattern, err := types.Eval(token.NewFileSet(), nil, token.NoPos, types.ExprString(call.Args[0]))
				require.NoError(t, err, "%s: write the pattern out", files.Position(call.Pos()))
				_, err = regexp.Compile(constant.StringVal(pattern.Value))
				assert.NoError(t, err, files.Position(call.Pos()))
				patterns++
			}
		}
		return nil
	}))
	assert.Positive(t, patterns)
}
