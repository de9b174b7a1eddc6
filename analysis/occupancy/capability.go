package occupancy

import (
	"regexp"
	"slices"
	"strings"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
)

// maxQuotedLength keeps an error short, whatever was passed as the capability.
const maxQuotedLength = 40

// capabilityPattern captures the prefix, the digits and the minor version of 9.0, 9,0, 90, sm_90a or compute_120.
var capabilityPattern = regexp.MustCompile(`^(sm_?|compute_?)?(\d+)(?:[.,](\d))?[af]?$`)

func findMultiprocessor(capability string) (multiprocessor, error) {
	candidates := parseCapability(capability)
	var known []string
	for _, sm := range multiprocessors {
		if slices.Contains(candidates, sm.capability) {
			return sm, nil
		}
		known = append(known, sm.capability)
	}
	return multiprocessor{}, analysis.Errorf(analysis.InvalidArgument,
		"compute_capability %q is not known. Pass one of %s.",
		phrase.Shorten(capability, maxQuotedLength), strings.Join(known, ", "))
}

// parseCapability lists what a text may mean: 12 is 1.2 or 12.0. At most one of those is in the table.
func parseCapability(text string) []string {
	match := capabilityPattern.FindStringSubmatch(strings.ToLower(strings.TrimSpace(text)))
	if match == nil {
		return nil
	}
	prefix := match[1]
	digits := match[2]
	minor := match[3]
	if minor != "" {
		return []string{digits + "." + minor}
	}
	last := len(digits) - 1
	lastDigitAsMinor := digits[:last] + "." + digits[last:]
	if prefix != "" { // sm_12 is 1.2, never 12.0
		return []string{lastDigitAsMinor}
	}
	return []string{lastDigitAsMinor, digits + ".0"}
}
