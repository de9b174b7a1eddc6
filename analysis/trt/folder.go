package trt

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/engine/trtfile"
)

// setsInFolder groups a folder's files into builds: first by their names, then by their content.
func setsInFolder(ctx context.Context, path string) ([]*fileSet, error) {
	folder, err := trtfile.ReadFolder(ctx, path)
	if err != nil {
		return nil, err
	}
	sets := pairByContent(dropStrays(groupByLabel(folder.Files)))
	if len(sets) == 0 {
		return nil, analysis.Errorf(analysis.NotFound, "%s holds no TensorRT layer info, profile, times file or trtexec log. %sTo make them: %s",
			path, joinSentences(folder.Warnings), (&build{}).captureLayers())
	}
	sets = adoptLoneRun(sets)
	uses := map[string]int{}
	for _, set := range sets {
		set.label = phrase.Abridge(cmp.Or(set.label, folderName(path)), maxLabel)
		uses[set.label]++
		if uses[set.label] > 1 { // a label has to choose one build
			set.label += fmt.Sprintf(" (%d)", uses[set.label])
		}
		set.warnings = append(set.warnings, folder.Warnings...)
	}
	if len(sets) == 1 && folder.Engines > 1 {
		sets[0].warnings = append(sets[0].warnings, fmt.Sprintf("The folder has %d engine files, and its other files describe one. If the model runs as several engines, this covers only that part.", folder.Engines))
	}
	slices.SortStableFunc(sets, func(a, b *fileSet) int { return cmp.Compare(a.label, b.label) })
	return sets, nil
}

func groupByLabel(files []*trtfile.File) (sets []*fileSet) {
	// Of two files for one role, the one that says more keeps the label: a run's log before its build's, times before their extract.
	slices.SortStableFunc(files, func(a, b *trtfile.File) int { return richness(b) - richness(a) })
	byLabel := map[string]*fileSet{}
	for _, file := range files {
		label := file.Label
		switch set := byLabel[label]; {
		case file.Role == trtfile.Config:
			continue
		case set == nil || set.files[file.Role] == nil:
		case file.Role == trtfile.Times:
			set.absorb(file)
			continue
		case file.Role == trtfile.Log && (file.Contents.Profile == nil || set.files[trtfile.Layers] != nil || set.files[trtfile.Profile] != nil):
			set.warnings = append(set.warnings, fmt.Sprintf("%s was passed over for %s.", fileName(file), fileName(set.files[file.Role])))
			continue
		default:
			label = filepath.Join(filepath.Dir(label), filepath.Base(file.Path))
		}
		if byLabel[label] == nil {
			byLabel[label] = &fileSet{label: label, files: map[trtfile.Role]*trtfile.File{}}
			sets = append(sets, byLabel[label])
		}
		byLabel[label].files[file.Role] = file
	}
	return sets
}

// dropStrays leaves out a file such as layer_precisions.json: it has no partner and is not TensorRT's, in a folder that has a pair.
func dropStrays(sets []*fileSet) []*fileSet {
	pair := slices.IndexFunc(sets, (*fileSet).isPair)
	if pair < 0 {
		return sets
	}
	keeper := sets[pair]
	strays := []string{}
	sets = slices.DeleteFunc(sets, func(set *fileSet) bool {
		failures := set.errors()
		isStray := len(set.files) == 1 && len(failures) == 1 && analysis.Coded(failures[0]).Code == analysis.UnsupportedFormat
		if isStray {
			strays = append(strays, phrase.Shorten(filepath.Base(set.mainPath()), maxLabel))
		}
		return isStray
	})
	if len(strays) > 0 {
		keeper.warnings = append(keeper.warnings, "Passed over, as neither layer info nor a profile: "+phrase.List(strays, namesInMismatch)+".")
	}
	return sets
}

func (s *fileSet) isPair() bool {
	return s.files[trtfile.Layers] != nil && s.files[trtfile.Profile] != nil
}

func richness(file *trtfile.File) int {
	switch contents := file.Contents; {
	case contents == nil:
		return 0
	case contents.Role == trtfile.Layers || contents.Role == trtfile.Profile:
		return 4
	case contents.Timing != nil && contents.Timing.Runs > 0:
		return 3
	case contents.Timing != nil:
		return 2
	}
	return 1
}

// absorb keeps TREx's metadata, which is an extract of the log, in the log's place.
func (s *fileSet) absorb(file *trtfile.File) {
	if s.files[trtfile.Log] == nil && file.Contents != nil && file.Contents.Setup != nil {
		s.files[trtfile.Log] = file
	}
}

func fileName(file *trtfile.File) string { return phrase.Shorten(filepath.Base(file.Path), maxLabel) }

// pairByContent joins layer info and profiles whose names do not pair them.
func pairByContent(sets []*fileSet) []*fileSet {
	lone := func(has, lacks trtfile.Role) []*fileSet {
		return slices.DeleteFunc(slices.Clone(sets), func(set *fileSet) bool { return set.files[has] == nil || set.files[lacks] != nil })
	}
	loneLayers := lone(trtfile.Layers, trtfile.Profile)
	loneProfiles := lone(trtfile.Profile, trtfile.Layers)
	// With one of each and nothing else, they were meant as a pair, and a mismatch has to show.
	isOnlyPair := len(loneLayers) == 1 && len(loneProfiles) == 1 && !slices.ContainsFunc(sets, (*fileSet).isPair)
	fits := map[*fileSet][]*fileSet{}
	takers := map[*fileSet]int{}
	for _, layers := range loneLayers {
		for _, times := range loneProfiles {
			engine := layers.contents(trtfile.Layers).Engine
			profile := times.contents(trtfile.Profile).Profile
			if isOnlyPair || (engine != nil && profile != nil && len(profile.Rows) <= len(engine.Layers) && engine.Join(profile).IsClean()) {
				fits[layers] = append(fits[layers], times)
				takers[times]++
			}
		}
	}
	for _, layers := range loneLayers {
		switch profiles := fits[layers]; {
		case len(profiles) == 1 && takers[profiles[0]] == 1:
			layers.merge(profiles[0])
			sets = slices.DeleteFunc(sets, func(set *fileSet) bool { return set == profiles[0] })
		case len(profiles) > 0:
			layers.warnings = append(layers.warnings, fmt.Sprintf("%s was not paired: several files have the same layer names. Name the files layers_X and profile_X, or pass them one by one.", fileName(layers.files[trtfile.Layers])))
		case len(loneProfiles) > 0:
			layers.warnings = append(layers.warnings, fmt.Sprintf("%s fits none of the folder's unpaired profiles.", fileName(layers.files[trtfile.Layers])))
		}
	}
	return sets
}

func (s *fileSet) merge(other *fileSet) {
	for role, file := range other.files {
		if s.files[role] == nil {
			s.files[role] = file
		}
	}
	s.warnings = append(s.warnings, other.warnings...)
}

// adoptLoneRun gives a folder's only engine its only log and its only times, whatever they are called.
func adoptLoneRun(sets []*fileSet) []*fileSet {
	at := -1
	taken := map[trtfile.Role]bool{}
	for i, set := range sets {
		if set.hasLayerFiles() {
			if at >= 0 {
				return sets
			}
			at = i
		}
		for role := range set.files {
			if taken[role] {
				return sets
			}
			taken[role] = true
		}
	}
	if at < 0 {
		return sets
	}
	for i, run := range sets {
		if i != at {
			sets[at].merge(run)
		}
	}
	return sets[at : at+1]
}

func (s *fileSet) hasLayerFiles() bool {
	return s.files[trtfile.Layers] != nil || s.files[trtfile.Profile] != nil
}
