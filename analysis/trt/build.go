package trt

import (
	"cmp"
	"slices"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/engine/trtdata"
	"gpudiag/analysis/internal/engine/trtfile"
)

// Mode says which of layer info and profile there are.
type Mode string

// The modes.
const (
	LayerProfile Mode = "layer_profile" // detailed layer info with a profile
	NamesOnly    Mode = "names_only"    // a pair whose layer info has only names
	LayerOnly    Mode = "layer_only"
	ProfileOnly  Mode = "profile_only"
)

// A build is everything known about one engine, joined.
type build struct {
	*fileSet
	mode Mode // empty with neither layers nor profile
	// engine is made from the profile's names if there is no layer info.
	engine  *trtdata.Engine
	profile *trtdata.Profile
	joined  trtdata.Join
	// layers are those of one optimisation profile, and working those of them that do something.
	layers, working []*trtdata.Layer
	sumMs           float64
	timing          *trtdata.Timing
	setup           trtdata.Setup
	version         trtdata.Version
	config          *trtdata.ModelConfig
	// mismatches say why the files cannot be of one build.
	mismatches []string
	attention  attentionSurvey
}

// open is join for a tool that must not answer from unreadable or mismatched files.
func (s *fileSet) open(source Source) (*build, error) {
	if failures := s.errors(); len(failures) > 0 {
		return nil, failures[0]
	}
	b, err := s.join(source)
	if err == nil && len(b.mismatches) > 0 {
		return nil, analysis.Errorf(analysis.PairMismatch, "the files are not of one build. %sExport them together, in one run: %s", joinSentences(b.mismatches), b.captureLayers())
	}
	return b, err
}

// join takes each part from the file that was passed for it, or else from a log.
func (s *fileSet) join(source Source) (*build, error) {
	b := &build{fileSet: s}
	layers := s.contents(trtfile.Layers)
	profile := s.contents(trtfile.Profile)
	log := s.contents(trtfile.Log)
	times := s.contents(trtfile.Times)
	for _, contents := range []*trtfile.Contents{layers, profile, log, times} {
		b.engine = cmp.Or(b.engine, contents.Engine)
		b.profile = cmp.Or(b.profile, contents.Profile)
	}
	b.profile = cmp.Or(profile.Profile, b.profile)
	b.timing = cmp.Or(log.Timing, times.Timing, profile.Timing, layers.Timing)
	if setup := cmp.Or(log.Setup, times.Setup, profile.Setup, layers.Setup); setup != nil {
		b.setup = *setup
	}
	b.reconcileTimings(log.Timing, times.Timing)
	if b.engine != nil && log.Engine != nil && !b.engine.Detailed && log.Engine.Detailed && haveSameNames(b.engine, log.Engine) {
		b.engine = log.Engine // a verbose build printed what the layer info lacks
	}
	if err := b.chooseLayers(source.OptimizationProfile); err != nil {
		return nil, err
	}
	b.checkLog(log)
	if source.Version != "" {
		var ok bool
		b.version, ok = trtdata.ParseVersion(source.Version)
		if !ok {
			return nil, analysis.Errorf(analysis.InvalidArgument, "trt_version is %q. Give it as 8.6, 10.3 or 11.", phrase.Shorten(source.Version, 20))
		}
	}
	b.version = b.setup.Version.And(b.version)
	if b.engine != nil {
		b.version = b.version.And(b.engine.Version)
	}
	if b.profile != nil {
		b.version = b.version.And(b.profile.Version)
	}
	b.attention = b.surveyAttention()
	return b, nil
}

func haveSameNames(a, b *trtdata.Engine) bool {
	return slices.EqualFunc(a.Layers, b.Layers, func(a, b *trtdata.Layer) bool { return a.Name == b.Name })
}

// chooseLayers settles the mode, and which optimisation profile is meant.
func (b *build) chooseLayers(wanted *int) error {
	switch {
	case b.engine == nil && b.profile == nil:
		return nil
	case b.engine == nil:
		b.mode, b.engine = ProfileOnly, trtdata.EngineOf(b.profile)
	case b.profile == nil:
		b.mode = LayerOnly
	case b.engine.Detailed:
		b.mode = LayerProfile
	default:
		b.mode = NamesOnly
	}
	blocks := b.engine.Blocks()
	b.layers = blocks[0]
	if b.profile != nil {
		b.joined = b.engine.Join(b.profile)
		b.joined.Apply()
		b.layers, b.sumMs, b.mismatches = b.joined.Layers, b.profile.SumMs(), append(b.mismatches, b.describeGaps(b.joined, "profile")...)
	}
	if wanted != nil && *wanted != b.layers[0].OptProfile {
		at := slices.IndexFunc(blocks, func(block []*trtdata.Layer) bool { return block[0].OptProfile == *wanted })
		if at < 0 || b.profile != nil {
			return analysis.Errorf(analysis.InvalidArgument, "optimization_profile is %d, but the files list %s and are read as number %d. Leave it out.",
				*wanted, phrase.Count(len(blocks), "optimisation profile", "optimisation profiles"), b.layers[0].OptProfile)
		}
		b.layers = blocks[at]
	}
	for _, layer := range b.layers {
		if b.isTimed() && msOf(layer) > 0 || !b.isTimed() && layer.Op != trtdata.NoWork {
			b.working = append(b.working, layer)
		}
	}
	return nil
}
