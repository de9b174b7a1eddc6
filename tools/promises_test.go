package tools

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// exportedBy lists a file's exported functions, methods, types, fields, constants and variables.
func exportedBy(file *ast.File) (names []string) {
	for _, declaration := range file.Decls {
		switch d := declaration.(type) {
		case *ast.FuncDecl:
			owner := ""
			if d.Recv != nil {
				owner = strings.TrimPrefix(types.ExprString(d.Recv.List[0].Type), "*") + "."
			}
			if d.Name.IsExported() && (owner == "" || token.IsExported(owner)) {
				names = append(names, owner+d.Name.Name+" "+types.ExprString(d.Type))
			}
		case *ast.GenDecl:
			for _, spec := range d.Specs {
				names = append(names, exportedBySpec(spec)...)
			}
		}
	}
	return names
}

func exportedBySpec(spec ast.Spec) (names []string) {
	add := func(prefix string, identifiers []*ast.Ident, suffix string) {
		for _, identifier := range identifiers {
			if identifier.IsExported() {
				names = append(names, prefix+identifier.Name+suffix)
			}
		}
	}
	switch s := spec.(type) {
	case *ast.ValueSpec:
		add("", s.Names, "")
	case *ast.TypeSpec:
		add("", []*ast.Ident{s.Name}, "")
		if record, ok := s.Type.(*ast.StructType); ok && s.Name.IsExported() {
			for _, field := range record.Fields.List {
				add(s.Name.Name+".", field.Names, " "+types.ExprString(field.Type))
				if field.Names == nil {
					names = append(names, s.Name.Name+" embeds "+types.ExprString(field.Type))
				}
			}
		}
	}
	return names
}

// A line of this snapshot may be added, and never changed or removed.
func TestTheGoAPIMatchesItsSnapshot(t *testing.T) {
	var lines []string
	for _, pattern := range []string{"../analysis/*.go", "../analysis/*/*.go", "../tools/*.go", "../skills/*.go"} {
		paths, err := filepath.Glob(pattern)
		require.NoError(t, err)
		for _, path := range paths {
			if strings.HasSuffix(path, "_test.go") {
				continue
			}
			file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
			require.NoError(t, err)
			for _, name := range exportedBy(file) {
				lines = append(lines, fmt.Sprintf("%s.%s\n", file.Name, name))
			}
		}
	}
	slices.Sort(lines)
	assertSnapshot(t, "testdata/go_api.txt", strings.Join(slices.Compact(lines), ""))
}
