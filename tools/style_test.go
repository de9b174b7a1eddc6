package tools

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// testsItsHeader reports whether an if statement's header does no more than name a value for its condition.
func testsItsHeader(statement *ast.IfStmt) bool {
	if statement.Init == nil {
		return true
	}
	assignment, isAssignment := statement.Init.(*ast.AssignStmt)
	if !isAssignment || len(assignment.Rhs) > 1 {
		return false
	}
	var names []string
	for _, target := range assignment.Lhs {
		name, isName := target.(*ast.Ident)
		if !isName || (assignment.Tok != token.DEFINE && name.Name != "err" && name.Name != "_") {
			return false
		}
		names = append(names, name.Name)
	}
	for node := range ast.Preorder(statement.Cond) {
		if name, isName := node.(*ast.Ident); isName && slices.Contains(names, name.Name) {
			return true
		}
	}
	return false
}

// No linter checks this.
func TestAnIfHeaderHoldsOnlyWhatItsConditionTests(t *testing.T) {
	files := token.NewFileSet()
	require.NoError(t, filepath.WalkDir("..", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") {
			return err
		}
		file, err := parser.ParseFile(files, path, nil, parser.SkipObjectResolution)
		require.NoError(t, err)
		for node := range ast.Preorder(file) {
			if statement, isIf := node.(*ast.IfStmt); isIf {
				assert.True(t, testsItsHeader(statement), "%s: give that work its own line", files.Position(node.Pos()))
			}
		}
		return nil
	}))
}
