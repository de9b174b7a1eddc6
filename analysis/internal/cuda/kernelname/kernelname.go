// Package kernelname shortens the demangled name of a kernel, in the same way for every tool.
package kernelname

import (
	"regexp"
	"strings"

	"gpudiag/analysis/internal/answer/phrase"
)

// maxShown keeps the start of a template's arguments, which is where CUTLASS and PyTorch kernels differ.
const maxShown = 140

// literalCast matches the "(int)" in "gemm<(int)64>", which ncu's own output leaves out too.
var literalCast = regexp.MustCompile(`\((?:unsigned )?(?:int|bool|long|long long|short|char)\)(-?\d)`)

// Plain is the name without its return type and parameter list.
func Plain(demangled string) string {
	name := strings.TrimPrefix(demangled, "void ")
	if strings.HasSuffix(name, ")") {
		if open := openingBracket(name, '(', ')'); open > 0 {
			name = withoutReturnType(name[:open])
		}
	}
	if strings.Contains(name, "(") {
		name = literalCast.ReplaceAllString(name, "$1")
	}
	return name
}

// Shown is the name as answers give it.
func Shown(demangled string) string { return phrase.Shorten(Plain(demangled), maxShown) }

// Function is the bare function name, without namespaces and template arguments.
func Function(demangled string) string {
	name := Plain(demangled)
	if strings.HasSuffix(name, ">") {
		if open := openingBracket(name, '<', '>'); open > 0 {
			name = name[:open]
		}
	}
	return name[strings.LastIndexAny(name, ": ")+1:]
}

// withoutReturnType cuts at the last space outside brackets: cuBLAS kernels return an enable_if<...>::type.
func withoutReturnType(name string) string {
	depth := 0
	start := 0
	for i := 0; i < len(name) && depth >= 0; i++ {
		switch name[i] {
		case '<', '(', '[':
			depth++
		case '>', ')', ']':
			depth--
		case ' ':
			if depth == 0 && i+1 < len(name) {
				start = i + 1
			}
		}
	}
	if depth != 0 {
		return name // a template argument holds a comparison, so the brackets do not pair
	}
	return name[start:]
}

// openingBracket finds the partner of the bracket that ends text, or returns -1.
func openingBracket(text string, opener, closer byte) int {
	depth := 0
	for i := len(text) - 1; i >= 0; i-- {
		switch text[i] {
		case closer:
			depth++
		case opener:
			depth--
			if depth == 0 {
				return i
			}
		}
	}
	return -1
}
