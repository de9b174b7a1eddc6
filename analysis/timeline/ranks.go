package timeline

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
)

var rankInName = regexp.MustCompile(`(?i)(?:rank|worker|proc)[-_.=]?(\d{1,6})(?:\D|$)`)

// A job is the readable files of a folder, by rank.
type job struct {
	ranks []*rankFile
	// isNumberedByName is set if the ranks are only the order of the files' names.
	isNumberedByName bool
	// notOneJob says why the files may not belong together. Then they are not compared.
	notOneJob string
	// comparison is nil if they were not compared.
	comparison *peerComparison
}

func analyzeFolder(ctx context.Context, request Request) (*wholeAnswer, error) {
	paths, err := timelinesIn(ctx, request.Path)
	if err != nil {
		return nil, err
	}
	if len(paths) == 0 {
		return nil, analysis.Errorf(analysis.NotFound, "the folder %s has no Nsight Systems report or export "+
			"and no PyTorch trace. Pass the folder that has them, or one file.", request.Path)
	}
	files, err := readRankFiles(ctx, paths, request)
	if err != nil {
		return nil, err
	}
	readable := slices.DeleteFunc(slices.Clone(files), func(file *rankFile) bool { return file.err != nil })
	if len(readable) == 0 {
		return nil, files[0].err
	}

	j := newJob(readable)
	shown := j.shownRank()
	found, err := shown.diagnosis(ctx, request)
	if err != nil {
		return nil, err
	}
	found.hasOtherRanks = len(paths) > 1
	whole := j.answer(shown, found)
	whole.Warnings = slices.Concat(unreadableWarnings(files), j.warnings(shown), whole.Warnings)
	return whole, nil
}

func newJob(files []*rankFile) *job {
	j := &job{ranks: files}
	if !j.numberByStatedRank() {
		j.numberByName()
	}
	slices.SortStableFunc(j.ranks, func(a, b *rankFile) int { return cmp.Compare(a.row.Rank, b.row.Rank) })
	if j.notOneJob == "" {
		j.comparison = compareRanks(j.ranks)
	}
	return j
}

// numberByStatedRank reports whether every file, or its name, says its rank.
func (j *job) numberByStatedRank() bool {
	isTaken := map[int]bool{}
	for _, file := range j.ranks {
		rank, ok := file.findRank()
		if !ok {
			return false
		}
		if isTaken[rank] {
			j.notOneJob = fmt.Sprintf("Several files are rank %d, so the folder has more than one capture. "+
				"The files were not compared. Pass a folder with one file for each rank.", rank)
		}
		isTaken[rank] = true
		file.row.Rank = rank
	}
	return true
}

func (f *rankFile) findRank() (rank int, ok bool) {
	if f.statedRank != nil {
		return *f.statedRank, true
	}
	match := rankInName.FindStringSubmatch(filepath.Base(f.path))
	if match == nil {
		return 0, false
	}
	rank, err := strconv.Atoi(match[1])
	return rank, err == nil
}

func (j *job) numberByName() {
	j.isNumberedByName = true
	j.notOneJob = ""
	for i, file := range j.ranks {
		file.row.Rank = i
		if file.stats != nil && file.stats.collectives == 0 {
			j.notOneJob = "These files may not be ranks of one job, so they were not compared."
		}
	}
}

func compareRanks(ranks []*rankFile) *peerComparison {
	var peers []peerStats
	for i, file := range ranks {
		if file.stats != nil {
			stats := *file.stats
			stats.index = i
			stats.id = file.row.Rank
			peers = append(peers, stats)
		}
	}
	return comparePeers(rankUnit, peers)
}

// shownRank is the straggler, or else the first of the most common class.
func (j *job) shownRank() *rankFile {
	if j.comparison.hasStraggler() {
		return j.ranks[j.comparison.suspect.index]
	}
	return j.byClass()[0][0]
}

// byClass groups the ranks, largest group first. Those of unknown class go last.
func (j *job) byClass() (groups [][]*rankFile) {
	for _, file := range j.ranks {
		at := slices.IndexFunc(groups, func(group []*rankFile) bool { return group[0].row.Class == file.row.Class })
		if at < 0 {
			at = len(groups)
			groups = append(groups, nil)
		}
		groups[at] = append(groups[at], file)
	}
	weight := func(group []*rankFile) int {
		if group[0].row.Class == analysis.Unknown {
			return 0
		}
		return len(group)
	}
	slices.SortStableFunc(groups, func(a, b []*rankFile) int { return cmp.Compare(weight(b), weight(a)) })
	return groups
}

// answer is the shown rank's, with every rank's split.
func (j *job) answer(shown *rankFile, found *diagnosis) *wholeAnswer {
	// A straggler among one rank's own GPUs stands unless the ranks have one.
	if len(j.ranks) > 1 && (j.comparison.hasStraggler() || !found.peers.hasStraggler()) {
		found.peers = j.comparison
	}
	whole := found.answer()
	whole.Rank = new(shown.row.Rank)

	var counts kernelCounts
	for _, file := range j.ranks {
		whole.Ranks = append(whole.Ranks, file.row)
		counts.add(file.counts)
	}
	whole.setCounts(counts)
	if len(j.ranks) > 1 {
		whole.Summary = j.summary(shown, found)
	}
	return whole
}

func (j *job) summary(shown *rankFile, found *diagnosis) string {
	var classCounts []string
	for _, group := range j.byClass() {
		classCounts = append(classCounts, fmt.Sprintf("%d %s", len(group), classLabel(group[0].row.Class)))
	}
	return fmt.Sprintf("%s %d ranks: %s. Rank %d: %s", j.stragglerSentence(),
		len(j.ranks), strings.Join(classCounts, ", "), shown.row.Rank, found.verdictSentences())
}

func (j *job) stragglerSentence() string {
	switch {
	case j.comparison == nil:
		return "The ranks were not compared."
	case !j.comparison.hasStraggler():
		return "No straggler among these ranks."
	}
	return fmt.Sprintf("Rank %d %s a straggler, costing the others %s of the time.",
		j.comparison.suspect.id, j.comparison.verb(), phrase.Percent(j.comparison.waitPct))
}

func (j *job) warnings(shown *rankFile) (warnings []string) {
	if len(j.ranks) == 1 {
		return nil
	}
	switch {
	case j.notOneJob != "":
		warnings = append(warnings, j.notOneJob)
	case shown.statedRankCount > len(j.ranks):
		warnings = append(warnings, fmt.Sprintf(
			"This answer covers %d of the job's %d ranks. A straggler may be among the rest.",
			len(j.ranks), shown.statedRankCount))
	}
	if j.isNumberedByName {
		warnings = append(warnings,
			"Not every file records its rank, so ranks are numbered in the order of the file names.")
	}
	return warnings
}

func unreadableWarnings(files []*rankFile) []string {
	var failures []string
	for _, file := range files {
		if file.err != nil {
			name := shownName(filepath.Base(file.path))
			failures = append(failures, fmt.Sprintf("%s (%s)", name, analysis.Coded(file.err).Code))
		}
	}
	if len(failures) == 0 {
		return nil
	}
	return []string{fmt.Sprintf(
		"Could not analyze: %s. A straggler may be among them. Pass one file alone to see its error.",
		phrase.List(failures, maxNamedOthers))}
}
