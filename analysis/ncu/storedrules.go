package ncu

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/kernel/ncudata"
)

const (
	maxStoredRules = 5
	// maxRuleMessage holds the opening sentences, which carry the numbers. The rest is the same in every report.
	maxRuleMessage = 330
	// storedRuleSize is the most JSON that one of them usually takes.
	storedRuleSize = maxRuleMessage + 90
)

// ruleLink matches the GUI's links: @section:ID:Label@, @source:ID:Label@ and @url:Label:Address@.
var ruleLink = regexp.MustCompile(`@url:([^:@]*):[^@]*@|@[a-z]+:[^@ ]*?:([^@]*)@`)

// storedRules picks NVIDIA's advice: whole-kernel estimates first, then local ones, then the rest in report order.
func storedRules(rules []ncudata.Rule, most int) (listed []StoredRule, warnings []string) {
	var advice []ncudata.Rule
	failed := 0
	for _, rule := range rules {
		switch rule.Severity {
		case ncudata.Warning, ncudata.Optimization:
			advice = append(advice, rule)
		case ncudata.RuleFailed:
			failed++ // the text is a Python traceback, with paths on the capturing machine
		case ncudata.Info:
		}
	}
	slices.SortStableFunc(advice, func(a, b ncudata.Rule) int {
		return cmp.Or(estimateRank(a)-estimateRank(b), cmp.Compare(b.SpeedupPct.Value, a.SpeedupPct.Value))
	})
	for _, rule := range advice[:min(len(advice), most)] {
		stored := StoredRule{Rule: phrase.Shorten(rule.ID, maxShortText), Message: openingSentences(ruleLink.ReplaceAllString(rule.Message, "$1$2"))}
		if rule.WholeKernel {
			stored.KernelSpeedupPct = rounded(rule.SpeedupPct)
		} else {
			stored.LocalSpeedupPct = rounded(rule.SpeedupPct)
		}
		listed = append(listed, stored)
	}
	if len(advice) > len(listed) {
		warnings = append(warnings, fmt.Sprintf("nvidia_rules lists %d of %d; ncu's details page has them all.", len(listed), len(advice)))
	}
	if failed > 0 {
		warnings = append(warnings, fmt.Sprintf("NVIDIA's rules left %s for this launch, so their advice is incomplete.", phrase.Count(failed, "error", "errors")))
	}
	return listed, warnings
}

func estimateRank(rule ncudata.Rule) int {
	switch {
	case !rule.SpeedupPct.Known:
		return 2
	case !rule.WholeKernel:
		return 1
	}
	return 0
}

func openingSentences(message string) string {
	short := phrase.Shorten(message, maxRuleMessage)
	if end := strings.LastIndex(short, ". "); strings.HasSuffix(short, "…") && end > 0 {
		return short[:end+1]
	}
	return short
}

// storedEstimate returns the first estimate that one of those rules left, as evidence under a name that says what it is of.
func storedEstimate(rules []ncudata.Rule, ids []string) evidence {
	i := slices.IndexFunc(rules, func(rule ncudata.Rule) bool { return rule.SpeedupPct.Known && slices.Contains(ids, rule.ID) })
	switch {
	case i < 0:
		return nil
	case rules[i].WholeKernel:
		return evidence{}.add("nvidia_kernel_speedup_pct", rules[i].SpeedupPct, "%")
	}
	return evidence{}.add("nvidia_local_speedup_pct", rules[i].SpeedupPct, "%")
}
