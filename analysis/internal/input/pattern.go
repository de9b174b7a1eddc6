package input

import "gpudiag/analysis"

// PatternError gives a code and a remedy to an argument that does not compile as a regular expression.
func PatternError(argument string, err error) error {
	return analysis.Errorf(analysis.InvalidArgument, "%s is not a valid regular expression (%v). Put a backslash before ( [ + and the like.", argument, err)
}
