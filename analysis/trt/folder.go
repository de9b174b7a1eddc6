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
	"gpudiag/analysis/internal/input"
)

// setsInFolder groups a folder's files into builds: first by their names, then by their content.
func setsInFolder(ctx context.Context, path string) ([]*fileSet, error) {
	folder, err := trtfile.ReadFolder(ctx, path)
	if err != nil {
		return nil, err
	}
	sets, err := pairByContent(ctx, dropUnrelated(groupByLabel(folder.Files)))
	if err != nil {
		return nil, err
	}
	if len(sets) == 0 {
		return nil, analysis.Errorf(analysis.NotFound,
			"%s holds no TensorRT layer info, profile, times file or trtexec log. %s",
			path, sentences(sentences(folder.Warnings...), "To export them: "+genericExportCommand()))
	}

	sets = mergeIfOneBuild(sets)
	giveUniqueLabels(sets, folderName(path))
	for _, set := range sets {
		set.warnings = append(set.warnings, folder.Warnings...)
	}
	if len(sets) == 1 && folder.Engines > 1 {
		sets[0].warn(fmt.Sprintf("The folder has %d engine files, but its other files describe one. "+
			"If the model runs as several engines, this covers only that part.", folder.Engines))
	}
	slices.SortStableFunc(sets, func(a, b *fileSet) int { return cmp.Compare(a.label, b.label) })
	return sets, nil
}

// giveUniqueLabels lets a label choose one build.
func giveUniqueLabels(sets []*fileSet, defaultLabel string) {
	uses := map[string]int{}
	for _, set := range sets {
		set.label = phrase.Abridge(cmp.Or(set.label, defaultLabel), maxLabel)
		uses[set.label]++
		if uses[set.label] > 1 {
			set.label += fmt.Sprintf(" (%d)", uses[set.label])
		}
	}
}

func groupByLabel(files []*trtfile.File) (sets []*fileSet) {
	slices.SortStableFunc(files, func(a, b *trtfile.File) int { return cmp.Compare(priority(b), priority(a)) })
	byLabel := map[string]*fileSet{}
	for _, file := range files {
		if file.Role == trtfile.Config {
			continue
		}
		label := file.Label
		if set := byLabel[label]; set != nil && set.has(file.Role) {
			if set.takeSecondFile(file) {
				continue
			}
			label = filepath.Join(filepath.Dir(label), filepath.Base(file.Path))
		}
		if byLabel[label] == nil {
			byLabel[label] = newFileSet(label)
			sets = append(sets, byLabel[label])
		}
		byLabel[label].files[file.Role] = file
	}
	return sets
}

// priority says which of two files for one role keeps the label:
// a run's log before its build's, and times before their extract.
func priority(file *trtfile.File) int {
	switch contents := file.Contents; {
	case contents == nil:
		return 0
	case contents.Role == trtfile.Layers, contents.Role == trtfile.Profile:
		return 4
	case contents.Timing != nil && contents.Timing.Runs > 0:
		return 3
	case contents.Timing != nil:
		return 2
	}
	return 1
}

// takeSecondFile handles a file whose role is filled already. It returns false if the file is another build's.
func (s *fileSet) takeSecondFile(file *trtfile.File) bool {
	switch file.Role {
	case trtfile.Times:
		// TREx's metadata is an extract of the log, and can take its place.
		if !s.has(trtfile.Log) && file.Contents != nil && file.Contents.Setup != nil {
			s.files[trtfile.Log] = file
		}
		return true
	case trtfile.Log:
		if file.Contents.Profile != nil && !s.hasLayerFiles() {
			return false
		}
		s.warn(fmt.Sprintf("Skipped %s, and used %s.", baseName(file.Path), s.fileName(trtfile.Log)))
		return true
	default:
		return false
	}
}

// dropUnrelated leaves out a file such as layer_precisions.json:
// it has no partner and is not TensorRT's, in a folder that has a pair.
func dropUnrelated(sets []*fileSet) (kept []*fileSet) {
	firstPair := slices.IndexFunc(sets, (*fileSet).isPair)
	if firstPair < 0 {
		return sets
	}
	var dropped []string
	for _, set := range sets {
		if set.isOneUnrelatedFile() {
			dropped = append(dropped, baseName(set.mainPath()))
		} else {
			kept = append(kept, set)
		}
	}
	if len(dropped) > 0 {
		names := phrase.List(dropped, namesInSentence)
		sets[firstPair].warn("Skipped, as neither layer info nor a profile: " + names + ".")
	}
	return kept
}

func (s *fileSet) isOneUnrelatedFile() bool {
	failures := s.errors()
	return len(s.files) == 1 && len(failures) == 1 && analysis.Coded(failures[0]).Code == analysis.UnsupportedFormat
}

// pairByContent joins layer info and profiles whose names do not pair them.
func pairByContent(ctx context.Context, sets []*fileSet) ([]*fileSet, error) {
	layerSets := unpairedWith(trtfile.Layers, sets)
	profileSets := unpairedWith(trtfile.Profile, sets)
	// With one of each and nothing else, they were meant as a pair, and a mismatch has to show.
	isOnlyPair := len(layerSets) == 1 && len(profileSets) == 1 && !slices.ContainsFunc(sets, (*fileSet).isPair)

	fittingProfiles := map[*fileSet][]*fileSet{}
	fitCount := map[*fileSet]int{}
	for _, layers := range layerSets {
		for _, profile := range profileSets {
			if err := input.Cancelled(ctx); err != nil {
				return nil, err
			}
			if isOnlyPair || layers.fitsProfileOf(profile) {
				fittingProfiles[layers] = append(fittingProfiles[layers], profile)
				fitCount[profile]++
			}
		}
	}

	for _, layers := range layerSets {
		name := layers.fileName(trtfile.Layers)
		switch profiles := fittingProfiles[layers]; {
		case len(profiles) == 1 && fitCount[profiles[0]] == 1:
			layers.merge(profiles[0])
			sets = slices.DeleteFunc(sets, func(set *fileSet) bool { return set == profiles[0] })
		case len(profiles) > 0:
			layers.warn(name + " was not paired: several files have the same layer names. " +
				"Name the files layers_X and profile_X, or pass them one by one.")
		case len(profileSets) > 0:
			layers.warn(name + " matches none of the folder's unpaired profiles.")
		}
	}
	return sets, nil
}

func unpairedWith(role trtfile.Role, sets []*fileSet) (unpaired []*fileSet) {
	for _, set := range sets {
		if set.has(role) && !set.isPair() {
			unpaired = append(unpaired, set)
		}
	}
	return unpaired
}

func (s *fileSet) fitsProfileOf(other *fileSet) bool {
	engine := s.contents(trtfile.Layers).Engine
	profile := other.contents(trtfile.Profile).Profile
	if engine == nil || profile == nil {
		return false
	}
	return len(profile.Rows) <= len(engine.Layers) && engine.Join(profile).IsClean()
}

func (s *fileSet) merge(other *fileSet) {
	for role, file := range other.files {
		if !s.has(role) {
			s.files[role] = file
		}
	}
	s.warnings = append(s.warnings, other.warnings...)
}

// mergeIfOneBuild gives a folder's only engine its only log and its only times, whatever they are called.
func mergeIfOneBuild(sets []*fileSet) []*fileSet {
	var engines []*fileSet
	isTaken := map[trtfile.Role]bool{}
	for _, set := range sets {
		if set.hasLayerFiles() {
			engines = append(engines, set)
		}
		for role := range set.files {
			if isTaken[role] {
				return sets
			}
			isTaken[role] = true
		}
	}
	if len(engines) != 1 {
		return sets
	}
	for _, set := range sets {
		if set != engines[0] {
			engines[0].merge(set)
		}
	}
	return engines
}
