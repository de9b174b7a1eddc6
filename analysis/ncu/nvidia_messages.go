package ncu

import (
	"regexp"
	"strconv"
	"strings"

	"gpudiag/analysis/internal/kernel/ncudata"
)

// A default details export has some figures only inside the messages of NVIDIA's rules,
// which print them in the C locale.
var (
	wavesMessage  = regexp.MustCompile(`resulting in only ([\d.]+) full waves`)
	excessMessage = regexp.MustCompile(`total of (\d+) excessive (sectors|wavefronts) \(\d+% of the total (\d+)`)
	stallMessage  = regexp.MustCompile(
		`(?s)cycles being stalled (.{0,100}).*?represents about ([\d.]+)% of the total average`)
)

// stallKeywords tell the reasons apart by the start of their descriptions. The first that fits wins.
var stallKeywords = []struct{ words, reason string }{
	{"dependency on a L1TEX", longScoreboard},
	{"dependency on a MIO", shortScoreboard},
	{"dependency on an MIO", shortScoreboard},
	{"CTA barrier", barrier},
	{"memory barrier", membar},
	{"local and global", lgThrottle},
	{"local/global", lgThrottle},
	{"MIO", mioThrottle},
	{"texture operations", texThrottle},
	{"execution pipe", mathThrottle},
	{"math pipe", mathThrottle},
	{"after EXIT", drain},
	{"fixed latency", "wait"},
	{"constant cache", "imc_miss"},
	{"fetch an instruction", "no_instruction"},
	{"micro scheduler", notSelected},
	{"branch target", branchResolving},
	{"sleep state", sleeping},
	{"WARPGROUP", "gmma"},
}

// matchMessages returns the pattern's submatches in each message that has them.
// The pattern runs only on messages with the keyword, which is much faster.
func matchMessages(stored []ncudata.Rule, keyword string, pattern *regexp.Regexp) (matches [][]string) {
	for _, message := range stored {
		if !strings.Contains(message.Message, keyword) {
			continue
		}
		if match := pattern.FindStringSubmatch(message.Message); match != nil {
			matches = append(matches, match)
		}
	}
	return matches
}

func wavesInMessages(stored []ncudata.Rule) ncudata.Number {
	matches := matchMessages(stored, "full waves", wavesMessage)
	if len(matches) == 0 {
		return ncudata.Number{}
	}
	return parseNumber(matches[0][1])
}

// accessCountsInMessages looks for the noun "sectors" or "wavefronts".
func accessCountsInMessages(stored []ncudata.Rule, noun string) accessCounts {
	for _, match := range matchMessages(stored, "excessive "+noun, excessMessage) {
		if match[2] == noun {
			return accessCounts{total: parseNumber(match[3]), excess: parseNumber(match[1])}
		}
	}
	return accessCounts{}
}

// stallsInMessages returns the shares of the few reasons that NVIDIA's rule found worth a message.
func stallsInMessages(stored []ncudata.Rule) (shares []stallShare) {
	for _, match := range matchMessages(stored, "being stalled", stallMessage) {
		description := match[1]
		for _, keyword := range stallKeywords {
			if strings.Contains(description, keyword.words) {
				shares = append(shares, stallShare{reason: keyword.reason, pct: parseNumber(match[2]).Value})
				break
			}
		}
	}
	return shares
}

func parseNumber(digits string) ncudata.Number {
	value, err := strconv.ParseFloat(digits, 64)
	if err != nil {
		return ncudata.Number{}
	}
	return ncudata.Measured(value)
}
