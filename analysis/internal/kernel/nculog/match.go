package nculog

import (
	"fmt"
	"slices"
	"strings"

	"gpudiag/analysis"
)

// Failure is one of ncu's messages, with what to do about it.
type Failure struct {
	Code    analysis.Code
	Message string // ncu's words
	Remedy  string
}

// Failure returns the message that best explains why a run gave no results.
func (l *Log) Failure() (Failure, bool) {
	// An error that we do not know still explains more than "No kernels were profiled".
	if failure, ok := findKnown(l.Errors); ok {
		return failure, true
	}
	if len(l.Errors) > 0 {
		return Failure{Code: analysis.ProgramFailed, Message: l.Errors[0], Remedy: "See the log for details."}, true
	}
	return findKnown(l.Warnings)
}

func findKnown(messages []string) (Failure, bool) {
	for _, known := range knownFailures {
		if i := slices.IndexFunc(messages, known.matches); i >= 0 {
			return Failure{Code: known.code, Message: messages[i], Remedy: known.remedy}, true
		}
	}
	return Failure{}, false
}

func (k knownFailure) matches(message string) bool {
	return slices.ContainsFunc(k.texts, func(text string) bool { return strings.Contains(message, text) })
}

// Sentence gives ncu's words and the remedy, for the middle of an error message.
func (f Failure) Sentence() string {
	return fmt.Sprintf(`ncu says "%s". %s`, strings.TrimSuffix(f.Message, "."), f.Remedy)
}
