package capture

import (
	"regexp"
	"strings"

	"gpudiag/analysis/internal/input"
)

// elided matches what printed names leave out and ncu's filter still sees: the "(int)" of "gemm<(int)64>", and namespaces.
const elided = `(\([^()]+\)|\w+::|<unnamed>::)*`

// isCopiedName tells a name taken from an answer, whose brackets and stars are text, from a regular expression.
func isCopiedName(kernel string) bool {
	return strings.HasSuffix(kernel, "…") || (strings.Contains(kernel, "<") && !strings.ContainsAny(kernel, `\|^$+?`) && !strings.Contains(kernel, ".*") && !strings.Contains(kernel, "-9]"))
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
	switch anchored := strings.HasPrefix(kernel, "^") || strings.HasSuffix(kernel, "$"); {
	case o.has("--kernel-name-base"): // the user has chosen what it is matched against
	case isCopiedName(kernel):
		pattern = strings.NewReplacer("<", "<"+elided, ", ", ", "+elided, "::", "::"+elided).Replace(regexp.QuoteMeta(strings.TrimSuffix(kernel, "…")))
	case anchored && !strings.ContainsAny(kernel, "<>: ") && !strings.Contains(kernel, `\(`):
		base = "function" // it can only be meant for the bare name
	default:
		pattern = loosened(kernel)
	}
	return o.withDefault("--kernel-name-base", base).with("--kernel-name", "regex:"+pattern)
}

// loosened lets a regular expression pass over the return type, the casts and the parameter list of ncu's names.
func loosened(pattern string) string {
	// An argument starts after "<" or ", ". A class or a lookbehind can hold those characters too.
	pattern = regexp.MustCompile(`\\.|\[[^]]*]|\(\?<|<[*+?{]?|, [*+?{]?`).ReplaceAllStringFunc(pattern, func(token string) string {
		if token == "<" || token == ", " {
			return token + elided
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
