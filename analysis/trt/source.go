// Package trt validates, analyses and compares TensorRT engines from the files that trtexec and the engine inspector write.
package trt

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/engine/trtfile"
	"gpudiag/analysis/internal/input"
)

// Source names the files of one build, or a folder with those of one or more.
type Source struct {
	Layers, Profile, Log, Times string
	Folder                      string
	// Label chooses one of a folder's builds.
	Label string
	// Config is a Hugging Face config.json. Without it, one beside the files is used.
	Config    string
	ModelName string
	// Version is TensorRT's, such as 10.3, for files that do not show it.
	Version string
	// OptimizationProfile chooses among the layers of several, where no profile shows which one ran.
	OptimizationProfile *int
}

// A fileSet is the files of one build, read but not yet joined.
type fileSet struct {
	label string
	files map[trtfile.Role]*trtfile.File
	// warnings are about how the files were found.
	warnings []string
	// metadataPath is the timing summary that TREx saved next to a profile which was passed alone.
	metadataPath string
}

// buildRoles are in the order in which their problems are reported.
var buildRoles = []trtfile.Role{trtfile.Layers, trtfile.Profile, trtfile.Log, trtfile.Times}

// contents is empty for a file that is absent or unreadable.
func (s *fileSet) contents(role trtfile.Role) *trtfile.Contents {
	if file := s.files[role]; file != nil && file.Contents != nil {
		return file.Contents
	}
	return &trtfile.Contents{}
}

// errors lists why files cannot be used.
func (s *fileSet) errors() (all []error) {
	for _, role := range buildRoles {
		if file := s.files[role]; file != nil && file.Err != nil {
			all = append(all, file.Err)
		}
	}
	return all
}

// mainPath is the file that best names the build.
func (s *fileSet) mainPath() string {
	for _, role := range buildRoles {
		if file := s.files[role]; file != nil {
			return file.Path
		}
	}
	return ""
}

// fileSets reads the source: one set for named files, and one for each build of a folder. A file's own failure stays with the file.
func (s Source) fileSets(ctx context.Context) ([]*fileSet, error) {
	paths := map[trtfile.Role]string{trtfile.Layers: s.Layers, trtfile.Profile: s.Profile, trtfile.Log: s.Log, trtfile.Times: s.Times}
	switch hasFiles := cmp.Or(s.Layers, s.Profile, s.Log, s.Times) != ""; {
	case hasFiles && s.Folder != "":
		return nil, analysis.Errorf(analysis.InvalidArgument, "both folder and single files were given. Pass one or the other.")
	case s.Folder != "":
		return setsInFolder(ctx, s.Folder)
	case !hasFiles:
		return nil, analysis.Errorf(analysis.InvalidArgument, "no file was given. Pass layers and profile, or a folder that holds them. To make them: %s", (&build{}).captureLayers())
	case s.Label != "":
		return nil, analysis.Errorf(analysis.InvalidArgument, "label chooses a build in a folder, and no folder was given. Leave it out.")
	}
	set := &fileSet{files: map[trtfile.Role]*trtfile.File{}}
	for _, role := range buildRoles {
		if path := paths[role]; path != "" {
			contents, err := trtfile.Read(ctx, path)
			set.files[role] = &trtfile.File{Path: path, Role: role, Contents: contents, Err: err}
		}
	}
	set.checkRoles()
	if s.Profile != "" {
		path := strings.TrimSuffix(s.Profile, ".json") + ".metadata.json"
		if info, err := input.Stat(ctx, path); err == nil && info.Mode().IsRegular() {
			set.metadataPath = path
		}
	}
	set.label = folderName(filepath.Dir(set.mainPath()))
	return []*fileSet{set}, nil
}

// checkRoles fails each file that does not hold what its argument is for. A log may stand in for any part that it has.
func (s *fileSet) checkRoles() {
	asLayers := s.contents(trtfile.Layers)
	asProfile := s.contents(trtfile.Profile)
	if asLayers.Engine == nil && asLayers.Profile != nil && asProfile.Profile == nil && asProfile.Engine != nil {
		s.files[trtfile.Layers].Err = misplaced{analysis.Errorf(analysis.InvalidArgument,
			"layers and profile are swapped: %s is a profile, and %s is layer info. Pass them the other way round.", asLayers.Path, asProfile.Path)}
		return
	}
	for role, file := range s.files {
		contents := file.Contents
		if contents == nil || contents.Role == role {
			continue
		}
		holds := map[trtfile.Role]bool{
			trtfile.Layers: contents.Engine != nil, trtfile.Profile: contents.Profile != nil,
			trtfile.Times: contents.Timing != nil, trtfile.Log: contents.Setup != nil || contents.Engine != nil && contents.Engine.IsText,
		}
		if !holds[role] {
			file.Err = misplaced{analysis.Errorf(analysis.InvalidArgument, "%s was passed as %s, and is %s%s. Pass it as %s.",
				file.Path, role, contents.Role.Description(), lacking(contents, role), contents.Role)}
		}
	}
}

func lacking(contents *trtfile.Contents, role trtfile.Role) string {
	if contents.Role != trtfile.Log {
		return ""
	}
	return " without " + map[trtfile.Role]string{trtfile.Layers: "a list of layers", trtfile.Profile: "a whole profile table", trtfile.Times: "a performance summary"}[role]
}

// misplaced is the error for a sound file under the wrong argument.
type misplaced struct{ error }

func (e misplaced) Unwrap() error { return e.error }

func folderName(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	return phrase.Shorten(filepath.Base(path), maxLabel)
}

// chosen finds the set with a label.
func chosen(sets []*fileSet, label string) (*fileSet, error) {
	if at := slices.IndexFunc(sets, func(set *fileSet) bool { return set.label == label }); at >= 0 {
		return sets[at], nil
	}
	labels := make([]string, len(sets))
	for i, set := range sets {
		labels[i] = set.label
	}
	return nil, analysis.Errorf(analysis.InvalidArgument, "the folder has no build labelled %q. Its labels are: %s.", phrase.Shorten(label, maxLabel), phrase.List(labels, 30))
}
