package timeline

import (
	"regexp"
	"slices"
	"strings"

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

// spellings differ between the demanglers of PyTorch, nsys and ncu, so a filter cannot rely on them.
var spellings = []string{"anonymous", "namespace", "unnamed", "lambda", "instance", "operator", "const", "int", "bool", "unsigned", "signed", "long", "short", "char", "void"}

// kernelFilter is the function's name, and as many words of its template arguments as tell it from its other forms.
func kernelFilter(target tracedata.NameID, names map[tracedata.NameID]string) (filter string, matched map[tracedata.NameID]bool) {
	function := kernelname.Function(names[target])
	rivals := map[tracedata.NameID][]string{}
	for id, name := range names {
		if id != target && kernelname.Function(name) == function {
			rivals[id] = argumentWords(name)
		}
	}
	own := argumentWords(names[target])
	quoted := regexp.QuoteMeta(phrase.Shorten(function, maxFilterLength))
	remaining := func(words []string) map[tracedata.NameID]bool {
		left := map[tracedata.NameID]bool{target: true}
		for id, theirs := range rivals {
			if holdsInOrder(theirs, words) {
				left[id] = true
			}
		}
		return left
	}
	matched = remaining(nil)
	pattern := func(words []string) string { return `\b` + quoted + "<" + wordsPattern(words) }
	var chosen []string
	for i, word := range own {
		// A demangler may write a repeated type as T1, so only a name's first use is sure to be there.
		if with := append(slices.Clip(chosen), word); len(matched) > 1 && word[0] > '9' && slices.Index(own, word) == i && len(pattern(with)) <= maxFilterLength {
			if left := remaining(with); len(left) < len(matched) {
				chosen = with
				matched = left
			}
		}
	}
	// Forms that differ only in numbers need all the words, which is safe without a lambda's signature among them.
	if left := remaining(own); len(left) < len(matched) && !strings.Contains(names[target], "lambda") && len(pattern(own)) <= maxFilterLength {
		chosen = own
		matched = left
	}
	if len(chosen) == 0 {
		if start, cut := strings.CutSuffix(quoted, "…"); cut {
			return "^" + start, matched
		}
		return "^" + quoted + "$", matched
	}
	return pattern(chosen), matched
}

// argumentWords are the names and numbers among the template arguments, without namespaces, which ncu may leave out.
func argumentWords(name string) (words []string) {
	_, rest, _ := strings.Cut(kernelname.Plain(name), kernelname.Function(name)+"<")
	for rest != "" && len(words) < maxWords {
		end := len(rest) - len(strings.TrimLeftFunc(rest, isWordCharacter))
		word := rest[:end]
		rest = rest[max(end, 1):]
		switch {
		case word == "" || strings.HasPrefix(rest, "::") || slices.Contains(spellings, word):
		case word[0] <= '9':
			words = append(words, strings.TrimRight(word, "ulUL"))
		case word == "true":
			words = append(words, "1")
		case word == "false":
			words = append(words, "0")
		case !strings.HasPrefix(rest, ")") || !startsWithDigit(rest[1:]): // not an enum's cast
			words = append(words, word)
		}
	}
	return words
}

func isWordCharacter(r rune) bool {
	return r == '_' || (r >= '0' && r <= '9') || (r >= 'a' && r <= 'z') || (r >= 'A' && r <= 'Z')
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

// wordsPattern suits ncu's names, which write true as 1 and put no suffix on a number.
func wordsPattern(words []string) (pattern string) {
	for _, word := range words {
		pattern += `.*\b` + word + `\b`
	}
	return pattern
}
