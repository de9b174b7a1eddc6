package ncudata

import (
	"strings"

	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/internal/lazy"
)

// maxShownName keeps the start of a template's arguments, which is where CUTLASS and PyTorch kernels differ.
const maxShownName = 140

// literalCast matches the "(int)" in "gemm<(int)64>", which ncu's own output leaves out too.
var literalCast = lazy.Regexp(`\((?:unsigned )?(?:int|bool|long|long long|short|char)\)(-?\d)`)

// PlainName is the name without its return type and parameter list.
func (l *Launch) PlainName() string {
	name := strings.TrimPrefix(l.Name, "void ")
	if strings.HasSuffix(name, ")") {
		if open := openingBracket(name, '(', ')'); open > 0 {
			name = withoutReturnType(name[:open])
		}
	}
	if strings.Contains(name, "(") {
		name = literalCast().ReplaceAllString(name, "$1")
	}
	return name
}

// withoutReturnType cuts at the last space outside brackets: cuBLAS kernels return an enable_if<...>::type.
func withoutReturnType(name string) string {
	depth, start := 0, 0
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

// ShownName is the name as answers give it.
func (l *Launch) ShownName() string { return phrase.Shorten(l.PlainName(), maxShownName) }

// FunctionName is the bare function name, worked out from Name where the file does not store it.
func (l *Launch) FunctionName() string {
	if l.Function != "" {
		return l.Function
	}
	name := l.PlainName()
	if strings.HasSuffix(name, ">") {
		if open := openingBracket(name, '<', '>'); open > 0 {
			name = name[:open]
		}
	}
	return name[strings.LastIndexAny(name, ": ")+1:]
}

// openingBracket finds the partner of the bracket that ends text, or returns -1.
func openingBracket(text string, opener, closer byte) int {
	depth := 0
	for i := len(text) - 1; i >= 0; i-- {
		switch text[i] {
		case closer:
			depth++
		case opener:
			if depth--; depth == 0 {
				return i
			}
		}
	}
	return -1
}

// ListNames names the first few kernels, for an error message.
func (r *Report) ListNames(kernels []Kernel) string {
	const most = 12
	names := make([]string, len(kernels))
	for i, kernel := range kernels[:min(len(kernels), most)] {
		names[i] = r.Launches[kernel.Longest].ShownName()
	}
	return phrase.List(names, most)
}
