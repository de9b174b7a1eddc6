package capture

import (
	"slices"
	"strconv"
	"strings"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/kernel/ncudata"
)

// surveyLaunches bounds the first pass. It is well past a framework's set-up, which takes hundreds of launches.
const surveyLaunches = 2000

// An option is one of ncu's options with its value, as one or two words.
type option []string

// options is part of ncu's command line.
type options []option

// reservedOptions would break a run folder's promises or our reading of the run. Each maps to what to use instead.
var reservedOptions = []struct{ long, short, instead string }{
	{"--export", "-o", "run_dir"},
	{"--force-overwrite", "-f", "run_dir, which is always new"},
	{"--log-file", "", "the log in the run folder"},
	{"--quiet", "", "the log in the run folder"},
	{"--import", "-i", "analyze_ncu"},
	{"--kernel-name", "-k", "kernel"},
	{"--launch-count", "-c", "launch_count"},
	{"--launch-skip", "-s", "launch_skip"},
	{"--mode", "", "ncu by hand"},
	{"--open-in-ui", "", "ncu-ui on the report"},
}

// switches are the options that take no value. A word after one of them would be run as the program.
var switches = []string{
	"--nvtx", "--call-stack", "--null-stdin", "--verbose", "--csv", "--forward-signals", "--support-32bit", "--disable-profiler-start-stop",
	"--disable-extra-suffixes", "--disable-pm-warp-sampling", "--lockstep-kernel-launch", "--print-fp", "--print-rule-details",
}

// collectingOptions choose what is measured, so the first pass leaves them out.
var collectingOptions = []string{"--set", "--section", "--metrics", "--rule", "--apply-rules", "--import-source", "--source-folders"}

// parseExtraArgs groups the user's words into options.
func parseExtraArgs(words []string) (parsed options, err error) {
	for _, word := range words {
		if !strings.HasPrefix(word, "-") {
			last := len(parsed) - 1
			if last < 0 || len(parsed[last]) > 1 || strings.Contains(parsed[last][0], "=") || slices.Contains(switches, parsed[last][0]) {
				return nil, analysis.Errorf(analysis.InvalidArgument, `%q in extra_args is neither an option nor its value. Write each as its own element, as in ["--cache-control","none"].`, word)
			}
			parsed[last] = append(parsed[last], word)
			continue
		}
		name := option{word}.name()
		for _, reserved := range reservedOptions {
			// ncu accepts any unique start of a long option, and a value joined to a short one.
			if strings.HasPrefix(reserved.long, name) || (reserved.short != "" && strings.HasPrefix(name, reserved.short)) {
				return nil, analysis.Errorf(analysis.InvalidArgument, "extra_args may not hold %s. Use %s instead.", name, reserved.instead)
			}
		}
		parsed = append(parsed, option{word})
	}
	return parsed, nil
}

func (o option) name() string {
	name, _, _ := strings.Cut(o[0], "=")
	return name
}

func (o options) has(name string) bool {
	return slices.ContainsFunc(o, func(given option) bool { return given.name() == name })
}

func (o options) replaysRanges() bool {
	return slices.ContainsFunc(o, func(given option) bool {
		return given.name() == "--replay-mode" && strings.HasSuffix(given[len(given)-1], "range")
	})
}

func (o options) without(names ...string) options {
	return slices.DeleteFunc(slices.Clone(o), func(given option) bool { return slices.Contains(names, given.name()) })
}

// withDefault adds an option unless it is there already: ncu refuses most options a second time.
func (o options) withDefault(words ...string) options {
	if o.has(words[0]) {
		return o
	}
	return o.with(words...)
}

func (o options) with(words ...string) options { return append(slices.Clip(o), words) }

// sharedOptions are those of both passes, which must see the same launches.
func sharedOptions(extra options, nvtxRange string) options {
	shared := extra.withDefault("--target-processes", "all") // not the default before 2023
	if nvtxRange == "" {
		return shared
	}
	// A name alone means a start/end range, and with "/" a push/pop range. Users need not know which theirs is.
	escaped := nvtxEscaper.Replace(strings.TrimSuffix(nvtxRange, "/"))
	return shared.withDefault("--nvtx").with("--nvtx-include", escaped+"/").with("--nvtx-include", escaped)
}

// nvtxEscaper hides the characters of ncu's filter syntax, except the "@" that puts a domain before the name.
var nvtxEscaper = strings.NewReplacer(",", `\,`, "[", `\[`, "]", `\]`, "/", `\/`, "*", `\*`, "+", `\+`)

// surveyOptions time each launch in a single pass, with no replay. A program that has more
// launches than we look at is ended there, or a training run would use up the whole time limit.
func surveyOptions(shared options) options {
	return shared.without(collectingOptions...).withDefault("--kill", "yes").
		with("--metrics", ncudata.Duration[0]).with("--apply-rules", "no").with("--launch-count", strconv.Itoa(surveyLaunches))
}

// quickOptions collect what the class and its limiter are decided from.
func quickOptions(shared options) options {
	return shared.with(ncudata.ClassSections...).withDefault("--metrics", ncudata.SharedL1Wavefronts[0])
}

// fullOptions add source counters and PM sampling. sections is `ncu --list-sections`:
// PM sampling came in 2023, and a section that ncu does not know is a fatal error.
func fullOptions(shared options, sections string) options {
	full := shared.withDefault("--set", "full").with(ncudata.ClassSections...)
	for _, section := range []string{"SourceCounters", "PmSampling", "PmSampling_WarpStates"} {
		if slices.Contains(strings.Fields(sections), section) {
			full = full.with("--section", section)
		}
	}
	if full.has("--import-sass") || full.replaysRanges() {
		return full // ncu refuses to import sources without the cubins, or for ranges
	}
	return full.withDefault("--import-source", "yes")
}

// withExactKernel matches one instantiation, which only the mangled name does reliably.
func (o options) withExactKernel(launch *ncudata.Launch) options {
	base := "mangled"
	name := launch.Mangled
	if name == "" {
		base, name = "function", launch.FunctionName()
	}
	return o.without("--kernel-name-base").with("--kernel-name-base", base).with("--kernel-name", name)
}

func (o options) withLaunches(skip, count int) options {
	if skip > 0 {
		o = o.with("--launch-skip", strconv.Itoa(skip))
	}
	return o.with("--launch-count", strconv.Itoa(count))
}

func (o options) words() []string { return slices.Concat(o...) }
