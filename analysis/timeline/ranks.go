package timeline

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
)

// compareRanks answers with one rank's result, and every rank's split.
func compareRanks(members []member, request Request) *result {
	doubt := numberRanks(members)
	slices.SortStableFunc(members, func(a, b member) int { return cmp.Compare(a.rank, b.rank) })
	var peers []peer
	total := &result{}
	for i, m := range members {
		row := Rank{Rank: m.rank, File: phrase.Shorten(filepath.Base(m.path), 255), Class: m.Class, KernelCount: m.KernelCount}
		if m.Window != nil {
			row.WindowMS = &m.Window.DurationMS
			row.Split = m.Window.Split
			m.peer.index = i
			m.peer.id = m.rank
			peers = append(peers, *m.peer)
		}
		total.Ranks = append(total.Ranks, row)
		total.KernelCount = total.KernelCount + m.KernelCount
		total.GraphLaunchCount = total.GraphLaunchCount + m.GraphLaunchCount
		total.kernelSumNS = total.kernelSumNS + m.kernelSumNS
	}
	shown := typicalRank(members)
	verdict := "no straggler stands out"
	var late *lag
	if doubt != "" || len(peers) < 2 {
		verdict = "they were not compared"
	} else if late = findLag("rank", peers); late != nil {
		shown, verdict = members[late.index], fmt.Sprintf("rank %d %s a straggler that costs the others %s of the time", late.id, late.verb(), phrase.Percent(late.waitPct))
	}
	found := shown.result
	found.Ranks = total.Ranks
	found.KernelCount = total.KernelCount
	found.GraphLaunchCount = total.GraphLaunchCount
	found.kernelSumNS = total.kernelSumNS
	found.Rank = &shown.rank
	if len(members) > 1 {
		found.Summary = fmt.Sprintf("Of %d ranks, %s; %s. For rank %d, the class is %s", len(members), classCounts(members), verdict, shown.rank, found.verdict)
		if doubt != "" {
			found.Warnings = slices.Insert(found.Warnings, 0, doubt)
		} else if found.rankCount > len(members) {
			found.Warnings = slices.Insert(found.Warnings, 0, fmt.Sprintf("These are %d of the job's %d ranks. Its straggler may be among the others.", len(members), found.rankCount))
		}
	}
	if late != nil {
		found.addStraggler(late)
	}
	cut(found, request, ranksList, &found.Ranks, shownDevices)
	return found
}

func (found *result) addStraggler(late *lag) {
	l := late.lead()
	l.rule = &straggler
	found.Straggler = &Straggler{Rank: found.Rank, WaitPct: phrase.Round(late.waitPct)}
	found.leads = ranked(slices.Insert(slices.DeleteFunc(found.leads, func(other *lead) bool { return other.rule == &straggler }), 0, l))
	found.NextSteps = slices.Insert(found.NextSteps, 0, fmt.Sprintf("Rank %d %s the straggler. %s", late.id, late.verb(), l.action))
}

// numberRanks takes each rank from its file, or else from its name. It returns a warning if the files may not be one job's.
func numberRanks(members []member) (doubt string) {
	inName := regexp.MustCompile(`(?i)(?:rank|worker|proc)[-_.=]?(\d{1,6})(?:\D|$)`)
	seen := map[int]bool{}
	for i := range members {
		m := &members[i]
		if m.Rank != nil {
			m.rank = *m.Rank
		} else if match := inName.FindStringSubmatch(filepath.Base(m.path)); match != nil {
			m.rank, _ = strconv.Atoi(match[1]) // six digits at most
		} else {
			return numberByPosition(members)
		}
		if seen[m.rank] {
			doubt = fmt.Sprintf("Several files are rank %d, so the folder holds more than one capture and no straggler was sought. Pass a folder with one file for each rank.", m.rank)
		}
		seen[m.rank] = true
	}
	return doubt
}

func numberByPosition(members []member) (doubt string) {
	for i := range members {
		members[i].rank = i
		if len(members) > 1 {
			members[i].Warnings = slices.Insert(members[i].Warnings, 0, "Not every file says its rank, so ranks are numbered in the order of the files' names.")
		}
	}
	if slices.ContainsFunc(members, func(m member) bool { return m.peer != nil && m.peer.collectives == 0 }) {
		return "Nothing shows that these files are ranks of one job, so no straggler was sought."
	}
	return ""
}

// byClass groups the members, largest group first. Those that cannot be judged go last.
func byClass(members []member) (groups [][]member) {
	for _, m := range members {
		at := slices.IndexFunc(groups, func(group []member) bool { return group[0].Class == m.Class })
		if at < 0 {
			at = len(groups)
			groups = append(groups, nil)
		}
		groups[at] = append(groups[at], m)
	}
	weight := func(group []member) int {
		if group[0].Class == analysis.Unknown {
			return 0
		}
		return len(group)
	}
	slices.SortStableFunc(groups, func(a, b []member) int { return cmp.Compare(weight(b), weight(a)) })
	return groups
}

func typicalRank(members []member) member { return byClass(members)[0][0] }

func classCounts(members []member) string {
	var counts []string
	for _, group := range byClass(members) {
		counts = append(counts, phrase.Count(len(group), "is", "are")+" "+string(group[0].Class))
	}
	return strings.Join(counts, ", ")
}
