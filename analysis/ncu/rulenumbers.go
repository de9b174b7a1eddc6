package ncu

import (
	"regexp"
	"strconv"
	"strings"

	"gpudiag/analysis/internal/kernel/ncudata"
)

// A default details export has some figures only inside the messages of NVIDIA's rules, which print them in the C locale.
var (
	wavesMessage = regexp.MustCompile(`resulting in only ([\d.]+) full waves`)
	wasteMessage = regexp.MustCompile(`total of (\d+) excessive (sectors|wavefronts) \(\d+% of the total (\d+)`)
	stallMessage = regexp.MustCompile(`(?s)cycles being stalled (.{0,100}).*?represents about ([\d.]+)% of the total average`)
)

// stallWords tell the reasons apart by the start of their descriptions. The first that fits wins.
var stallWords = []struct{ words, reason string }{
	{"dependency on a L1TEX", longScoreboard}, {"dependency on a MIO", shortScoreboard}, {"dependency on an MIO", shortScoreboard},
	{"CTA barrier", barrier}, {"memory barrier", membar}, {"local and global", lgThrottle}, {"local/global", lgThrottle},
	{"MIO", mioThrottle}, {"texture operations", texThrottle}, {"execution pipe", mathThrottle}, {"math pipe", mathThrottle},
	{"after EXIT", drain}, {"fixed latency", "wait"}, {"constant cache", "imc_miss"}, {"fetch an instruction", "no_instruction"},
	{"micro scheduler", notSelected}, {"branch target", branchResolving}, {"sleep state", sleeping}, {"WARPGROUP", "gmma"},
}

func wavesInRules(rules []ncudata.Rule) ncudata.Number {
	for _, rule := range rules {
		if !strings.Contains(rule.Message, "full waves") {
			continue
		}
		if match := wavesMessage.FindStringSubmatch(rule.Message); match != nil {
			return parsed(match[1])
		}
	}
	return ncudata.Number{}
}

// wasteInRules looks for "sectors" or "wavefronts".
func wasteInRules(rules []ncudata.Rule, counted string) waste {
	for _, rule := range rules {
		if !strings.Contains(rule.Message, "excessive "+counted) {
			continue
		}
		if match := wasteMessage.FindStringSubmatch(rule.Message); match != nil && match[2] == counted {
			return waste{total: parsed(match[3]), excess: parsed(match[1])}
		}
	}
	return waste{}
}

// stallsInRules returns the shares of the few reasons that NVIDIA's rule found worth a message.
func stallsInRules(rules []ncudata.Rule) (shares []stall) {
	for _, rule := range rules {
		if !strings.Contains(rule.Message, "being stalled") {
			continue
		}
		match := stallMessage.FindStringSubmatch(rule.Message)
		for _, known := range stallWords {
			if match != nil && strings.Contains(match[1], known.words) {
				shares = append(shares, stall{reason: known.reason, pct: parsed(match[2]).Value})
				break
			}
		}
	}
	return shares
}

func parsed(digits string) ncudata.Number {
	value, err := strconv.ParseFloat(digits, 64)
	if err != nil {
		return ncudata.Number{}
	}
	return ncudata.Measured(value)
}
