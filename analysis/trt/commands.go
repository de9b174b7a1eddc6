package trt

import (
	"slices"
	"strings"

	"gpudiag/analysis/internal/answer/phrase"
)

// maxCommandLength keeps a logged command with hundreds of shapes from filling the answer.
const maxCommandLength = 900

// replacedFlags start the logged flags that a new capture sets itself, or that would overwrite the user's files.
var replacedFlags = []string{
	"--export", "--dump", "--saveEngine", "--saveDebug", "--saveAllDebug", "--verbose", "--profilingVerbosity", "--nvtxMode", "--skipInference", "--buildOnly",
	"--separateProfileRun", "--useCudaGraph", "--noCudaGraph", "--noDataTransfers", "--includeDataTransfers", "--useSpinWait", "--noSpinWait",
}

// loggedFlags are the user's own flags, without those for measuring. They are nil if the log lacks them.
func (b *build) loggedFlags() (flags []string) {
	for _, word := range b.setup.Arguments {
		if last := len(flags) - 1; last >= 0 && !strings.HasPrefix(word, "-") {
			flags[last] += " " + word // the log does not quote a path with a space
		} else if strings.HasPrefix(word, "-") {
			flags = append(flags, word)
		}
	}
	flags = slices.DeleteFunc(flags, func(flag string) bool {
		return slices.ContainsFunc(replacedFlags, func(replaced string) bool { return strings.HasPrefix(flag, replaced) })
	})
	if line := phrase.ShellLine(flags...); len(line) > maxCommandLength || phrase.Shorten(line, maxCommandLength) != line {
		return nil
	}
	return flags
}

// trtexec starts a command with the logged flags, or with placeholders. It also says what the user has to fill in.
func (b *build) trtexec(rebuild bool) (argv []string, builds bool, fillIn string) {
	flags := b.loggedFlags()
	isLoad := func(flag string) bool { return strings.HasPrefix(flag, "--loadEngine") }
	switch loads := slices.ContainsFunc(flags, isLoad); {
	case len(flags) > 0 && (!loads || !rebuild):
		return append([]string{"trtexec"}, flags...), !loads, ""
	case rebuild && slices.ContainsFunc(flags, func(flag string) bool { return strings.HasPrefix(flag, "--onnx") }):
		return append([]string{"trtexec"}, slices.DeleteFunc(flags, isLoad)...), true, ""
	case rebuild:
		return append([]string{"trtexec", "--onnx=MODEL.onnx"}, slices.DeleteFunc(flags, isLoad)...), true, " (add the flags that the engine was built with)"
	}
	return []string{"trtexec", "--loadEngine=ENGINE"}, false, " (add --shapes if its inputs are dynamic)"
}

// captureLayers is the command that writes detailed layer info, a profile and times in one run. Detail is fixed when the engine is built.
func (b *build) captureLayers() string {
	argv, builds, fillIn := b.trtexec(!b.isDetailed() || b.engine.IsText && b.setup.Loaded == "")
	if builds {
		argv = append(argv, "--saveEngine=new.engine")
	}
	if b.version.Before(8, 2) {
		return phrase.ShellLine(append(argv, "--exportProfile=profile_new.json", "--exportTimes=times_new.json", "--separateProfileRun")...) +
			toLog + fillIn + ". Layer info needs TensorRT 8.2 or later."
	}
	argv = append(argv, "--profilingVerbosity=detailed", "--exportLayerInfo=layers_new.json", "--exportProfile=profile_new.json", "--exportTimes=times_new.json")
	if b.version.AtLeast(11) {
		return phrase.ShellLine(argv...) + toLog + fillIn
	}
	argv = append(argv, "--separateProfileRun", "--useCudaGraph", "--noDataTransfers", "--useSpinWait")
	return phrase.ShellLine(argv...) + toLog + fillIn + pick(b.version.Before(11, 0), "", ". On TensorRT 11 leave out the last four flags, which are its defaults.")
}

// toLog keeps the log, errors included, under a name that a folder pairs with the other files.
const toLog = " > trtexec_new.log 2>&1"

// A way is how inferences are to be run while they are timed.
type way struct{ cudaGraph, transfers bool }

// measure is the command that times whole inferences, with no profiler attached.
func (b *build) measure(how way) string {
	argv, _, fillIn := b.trtexec(false)
	before11 := slices.Concat([]string{"--useSpinWait"}, flagIf(how.cudaGraph, "--useCudaGraph"), flagIf(!how.transfers, "--noDataTransfers"))
	from11 := slices.Concat(flagIf(!how.cudaGraph, "--noCudaGraph"), flagIf(how.transfers, "--includeDataTransfers"))
	argv = append(argv, "--exportTimes=times_new.json")
	switch {
	case b.version.AtLeast(11):
		return phrase.ShellLine(append(argv, from11...)...) + toLog + fillIn
	case b.version.Before(11, 0):
		return phrase.ShellLine(append(argv, before11...)...) + toLog + fillIn
	}
	return phrase.ShellLine(append(argv, before11...)...) + toLog + fillIn + ". On TensorRT 11 " +
		pick(len(from11) == 0, "leave out ", "use "+strings.Join(from11, " ")+" in place of ") + strings.Join(before11, " ") + "."
}

func flagIf(wanted bool, flag string) []string {
	if wanted {
		return []string{flag}
	}
	return nil
}
