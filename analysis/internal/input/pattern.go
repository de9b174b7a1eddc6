package input

import (
	"regexp"

	"gpudiag/analysis"
)

// AnyCasePattern compiles an argument as a regular expression that ignores case.
func AnyCasePattern(argument, pattern string) (*regexp.Regexp, error) {
	compiled, err := regexp.Compile(pattern) // first as it is, so that an error quotes only what the caller wrote
	if err == nil {
		compiled, err = regexp.Compile("(?i)" + pattern)
	}
	if err != nil {
		return nil, PatternError(argument, err)
	}
	return compiled, nil
}

// PatternError gives a code and a remedy to an argument that does not compile as a regular expression.
func PatternError(argument string, err error) error {
	return analysis.Errorf(analysis.InvalidArgument,
		"%s is not a valid regular expression (%v). Put a backslash before ( [ + and the like.", argument, err)
}
