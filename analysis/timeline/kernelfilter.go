package timeline

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/cuda/kernelname"
	"gpudiag/analysis/internal/trace/tracedata"
)

const (
	// maxFilterLength keeps a filter readable.
	maxFilterLength = 400
	// maxWords bounds the work on a name of any length.
	maxWords = 500
)

// unstableWords differ between the demanglers of PyTorch, nsys and ncu, so a filter cannot rely on them.
var unstableWords = []string{
	"anonymous", "namespace", "unnamed", "lambda", "instance", "operator", "const",
	"int", "bool", "unsigned", "signed", "long", "short", "char", "void",
}

// A kernelFilter is a regular expression by which ncu finds a kernel.
type kernelFilter struct {
	pattern string
	// usesArguments is set if the pattern needs the demangled name, and not only the function's.
	usesArguments bool
	// matches has the kernel, and the other instantiations that the pattern cannot tell from it.
	matches map[tracedata.NameID]bool
}

// A filterBuilder picks the words of a kernel's template arguments that tell it from its other instantiations.
type filterBuilder struct {
	target         tracedata.NameID
	quotedFunction string
	otherWords     map[tracedata.NameID][]string

	chosen  []string
	matches map[tracedata.NameID]bool
}

func newKernelFilter(target tracedata.NameID, names map[tracedata.NameID]string) kernelFilter {
	function := kernelname.Function(names[target])
	b := filterBuilder{
		target:         target,
		quotedFunction: regexp.QuoteMeta(phrase.Shorten(function, maxFilterLength)),
		otherWords:     map[tracedata.NameID][]string{},
	}
	for id, name := range names {
		if id != target && kernelname.Function(name) == function {
			b.otherWords[id] = argumentWords(name)
		}
	}
	b.matches = b.matchesOf(nil)

	words := argumentWords(names[target])
	for i, word := range words {
		// A demangler may write a repeated type as T1, so only a name's first use is sure to be there.
		if !startsWithDigit(word) && slices.Index(words, word) == i {
			b.chooseIfNarrower(append(slices.Clip(b.chosen), word))
		}
	}
	// Instantiations that differ only in numbers need all the words. That is safe without a lambda's signature.
	if !strings.Contains(names[target], "lambda") {
		b.chooseIfNarrower(words)
	}
	return b.filter()
}

func (b *filterBuilder) chooseIfNarrower(words []string) {
	if len(b.matches) == 1 || len(b.patternOf(words)) > maxFilterLength {
		return
	}
	if matches := b.matchesOf(words); len(matches) < len(b.matches) {
		b.chosen = words
		b.matches = matches
	}
}

func (b *filterBuilder) matchesOf(words []string) map[tracedata.NameID]bool {
	matches := map[tracedata.NameID]bool{b.target: true}
	for id, theirs := range b.otherWords {
		if holdsInOrder(theirs, words) {
			matches[id] = true
		}
	}
	return matches
}

func (b *filterBuilder) patternOf(words []string) string {
	var pattern strings.Builder
	pattern.WriteString(`\b` + b.quotedFunction + "<")
	for _, word := range words {
		pattern.WriteString(`.*\b` + word + `\b`)
	}
	return pattern.String()
}

func (b *filterBuilder) filter() kernelFilter {
	if len(b.chosen) > 0 {
		return kernelFilter{pattern: b.patternOf(b.chosen), usesArguments: true, matches: b.matches}
	}
	if start, isShortened := strings.CutSuffix(b.quotedFunction, "…"); isShortened {
		return kernelFilter{pattern: "^" + start, matches: b.matches}
	}
	return kernelFilter{pattern: "^" + b.quotedFunction + "$", matches: b.matches}
}

// argumentWords are the names and numbers among the template arguments, as ncu writes them:
// true is 1, a number has no suffix, and namespaces may be missing.
func argumentWords(name string) (words []string) {
	_, rest, _ := strings.Cut(kernelname.Plain(name), kernelname.Function(name)+"<")
	for rest != "" && len(words) < maxWords {
		end := len(rest) - len(strings.TrimLeftFunc(rest, isWordCharacter))
		word := rest[:end]
		rest = rest[max(end, 1):]
		isNamespace := strings.HasPrefix(rest, "::")
		isEnumCast := strings.HasPrefix(rest, ")") && startsWithDigit(rest[1:])
		switch {
		case word == "" || isNamespace || slices.Contains(unstableWords, word):
		case startsWithDigit(word):
			words = append(words, strings.TrimRight(word, "ulUL"))
		case word == "true":
			words = append(words, "1")
		case word == "false":
			words = append(words, "0")
		case !isEnumCast:
			words = append(words, word)
		}
	}
	return words
}

func isWordCharacter(r rune) bool {
	return r == '_' || (r <= unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r)))
}

func startsWithDigit(text string) bool { return text != "" && text[0] >= '0' && text[0] <= '9' }

func holdsInOrder(all, wanted []string) bool {
	for _, word := range wanted {
		at := slices.Index(all, word)
		if at < 0 {
			return false
		}
		all = all[at+1:]
	}
	return true
}
