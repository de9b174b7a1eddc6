package capture

import (
	"regexp"
	"strings"

	"gpudiag/analysis/internal/input"
)

// omitted matches what printed names leave out and ncu's filter still sees:
// casts, such as the "(int)" of "gemm<(int)64>", and namespaces.
const omitted = `(\([^()]+\)|\w+::|<unnamed>::)*`

var (
	// allowOmitted lets a quoted name match with omitted text at the start of each of its parts.
	allowOmitted = strings.NewReplacer("<", "<"+omitted, ", ", ", "+omitted, "::", "::"+omitted)
	// patternToken finds the "<" and ", " that start template arguments in a regular expression. It also consumes
	// escapes, classes, lookbehinds and quantified forms, in which those characters mean something else.
	patternToken = regexp.MustCompile(`\\.|\[[^]]*]|\(\?<|<[*+?{]?|, [*+?{]?`)
)

// isCopiedName tells a name taken from an answer, whose brackets and stars are text, from a regular expression.
func isCopiedName(kernel string) bool {
	if strings.HasSuffix(kernel, "…") {
		return true
	}
	return strings.Contains(kernel, "<") && !hasRegexpSyntax(kernel)
}

// hasRegexpSyntax looks for what a C++ name does not contain.
func hasRegexpSyntax(kernel string) bool {
	return strings.ContainsAny(kernel, `\|^$+?`) || strings.Contains(kernel, ".*") || strings.Contains(kernel, "-9]")
}

// isBareNamePattern reports whether a pattern such as ^gemm$ can only be meant for the function's name alone.
func isBareNamePattern(kernel string) bool {
	anchored := strings.HasPrefix(kernel, "^") || strings.HasSuffix(kernel, "$")
	hasSignature := strings.ContainsAny(kernel, "<>: ") || strings.Contains(kernel, `\(`)
	return anchored && !hasSignature
}

func checkKernelPattern(kernel string) error {
	if _, err := regexp.Compile(kernel); err != nil && !isCopiedName(kernel) {
		return input.PatternError("kernel", err)
	}
	return nil
}

// withKernelPattern makes ncu select what the same pattern selects in analyze_ncu. That needs the
// demangled name, since library kernels differ only in their template arguments.
func (o options) withKernelPattern(kernel string) options {
	base := "demangled"
	pattern := kernel
	switch {
	case o.has("--kernel-name-base"): // the user has chosen what it is matched against
	case isCopiedName(kernel):
		pattern = allowOmitted.Replace(regexp.QuoteMeta(strings.TrimSuffix(kernel, "…")))
	case isBareNamePattern(kernel):
		base = "function"
	default:
		pattern = forDemangledNames(kernel)
	}
	return o.withDefault("--kernel-name-base", base).with("--kernel-name", "regex:"+pattern)
}

// forDemangledNames lets a regular expression skip the return type, the casts and the parameter list in ncu's names.
func forDemangledNames(pattern string) string {
	pattern = patternToken.ReplaceAllStringFunc(pattern, func(token string) string {
		if token == "<" || token == ", " {
			return token + omitted
		}
		return token
	})
	if rest, ok := strings.CutPrefix(pattern, "^"); ok {
		pattern = "(^|void |::type )" + rest
	}
	if rest, ok := strings.CutSuffix(pattern, "$"); ok && !strings.HasSuffix(rest, `\`) {
		pattern = rest + `(\(|$)`
	}
	return pattern
}
