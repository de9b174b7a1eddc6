package tensorfile

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/input"
	"gpudiag/analysis/internal/tensors/tensor"
	"gpudiag/analysis/internal/tensors/tensornames"
)

// debugFileName is how --saveAllDebugTensors names a tensor: the callback's number, the name, and how the type was widened.
var debugFileName = regexp.MustCompile(`^(\d{4,})_(.+?)(?:_to_float|_to_int8)?$`)

// loadFolder reads the dumps in a folder and below it. A subfolder's name goes before its tensors', as in step_03/logits.
func (l *loader) loadFolder(folder string) error {
	files, err := l.listFiles(folder)
	if err != nil {
		return err
	}
	summary := map[string]rawTensor{}
	if slices.Contains(files, summaryFile) {
		summary, err = l.readSummary(filepath.Join(folder, summaryFile))
		if err != nil {
			l.warn(summaryFile + " was left out: " + analysis.Coded(err).Message) // trtexec finishes it only on a clean exit
		}
	}
	hasNpy := map[string]bool{} // by debug counter
	for _, file := range files {
		if parts := debugFileName.FindStringSubmatch(stem(file)); parts != nil && strings.HasSuffix(file, ".npy") {
			hasNpy[path.Dir(file)+parts[1]] = true
		}
	}
	var sources []string // of each tensor
	for _, file := range files {
		if parts := debugFileName.FindStringSubmatch(stem(file)); parts != nil && hasNpy[path.Dir(file)+parts[1]] && strings.HasSuffix(file, ".raw") {
			continue
		}
		if err := l.loadMember(filepath.Join(folder, file), summary[file]); err != nil {
			return err
		}
		for len(sources) < len(l.Tensors) {
			sources = append(sources, file)
		}
	}
	l.Format, l.Ordered = "folder", l.nameDebugTensors(sources, summary)
	l.qualifyNames(sources)
	return nil
}

// listFiles gives the paths below the folder in natural order, with forward slashes. It follows no link to a folder.
func (l *loader) listFiles(folder string) (files []string, err error) {
	err = fs.WalkDir(os.DirFS(input.ExpandHome(folder)), ".", func(name string, entry fs.DirEntry, err error) error {
		switch hidden := name != "." && (strings.HasPrefix(path.Base(name), ".") || path.Base(name) == "__MACOSX"); {
		case err != nil:
			return input.PathError(filepath.Join(folder, name), err)
		case hidden && entry.IsDir():
			return fs.SkipDir
		case len(files) > 3*maxTensors: // trtexec writes up to three files for a tensor
			return analysis.Errorf(analysis.TooLarge, "%s holds more than %d files. Pass the folder that holds only the dump.", folder, 3*maxTensors)
		case entry.IsDir():
			_, _ = input.Stat(l.ctx, filepath.Join(folder, name)) // so that the cache watches it; the walk reports a failure
		case !strings.HasPrefix(entry.Name(), "._"): // macOS keeps a file's attributes under such a name
			files = append(files, name)
		}
		return input.Cancelled(l.ctx)
	})
	slices.SortFunc(files, tensornames.CompareNatural)
	return files, err
}

// loadMember reads one file of a folder. A file that is not named like a dump may be something else, and is then passed over.
func (l *loader) loadMember(file string, described rawTensor) error {
	if err := input.Cancelled(l.ctx); err != nil {
		return err
	}
	unpackedName := strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(file), ".gz"), ".zst")
	extension := filepath.Ext(unpackedName)
	if extension == ".raw" && !rawBindingName.MatchString(filepath.Base(file)) {
		if described.shape == nil {
			return l.noteUnreadable(filepath.Base(file), unreadable("a raw buffer whose shape and type no "+summaryFile+" gives"))
		}
		return tensor.Damaged(file, l.loadRaw(file, described))
	}
	if slices.Contains(dumpExtensions, extension) || l.looksLikeDump(file) {
		return l.loadFile(file)
	}
	// What a link to a folder holds may be tensors, which must not go missing unnoticed.
	if input.IsFolder(l.ctx, file) {
		return l.noteUnreadable(filepath.Base(file), unreadable("a link to a folder, which is not followed"))
	}
	if filepath.Base(file) != summaryFile && extension != ".str" { // trtexec's other forms of the same tensors
		l.passOver(filepath.Base(file))
	}
	return nil
}

func (l *loader) looksLikeDump(path string) bool {
	file, err := input.Open(l.ctx, path)
	if err != nil {
		return false
	}
	defer file.Close()
	// The other kinds have marks too weak to overrule a file's name.
	return slices.Contains([]input.Kind{input.NumPy, input.Safetensors, input.PolygraphyJSON}, file.Kind())
}

// nameDebugTensors takes trtexec's counters off the names, if every file has one. A name that comes again starts another iteration.
func (l *loader) nameDebugTensors(sources []string, summary map[string]rawTensor) (numbered bool) {
	counters := map[string]bool{}
	for i, file := range sources {
		parts := debugFileName.FindStringSubmatch(stem(file))
		if parts == nil && !l.Tensors[i].Unnamed { // a binding beside the debug tensors
			continue
		}
		if parts == nil || counters[path.Dir(file)+parts[1]] {
			return false
		}
		counters[path.Dir(file)+parts[1]] = true
	}
	seen := map[string]int{}
	for i, file := range sources {
		t := l.Tensors[i]
		if parts := debugFileName.FindStringSubmatch(stem(file)); parts != nil {
			t.Name = parts[2]
			t.Unnamed = false
			if summary[file].name != "" {
				t.Name = summary[file].name
			}
			key := path.Dir(file) + "/" + t.Name
			t.Iteration = seen[key]
			seen[key] = seen[key] + 1
		}
	}
	return len(counters) == len(sources)
}

// qualifyNames puts the subfolder before each name, and the file's name too where files share a key, as step_0.npz and step_1.npz do.
func (l *loader) qualifyNames(sources []string) {
	type key struct {
		folder, runner, name string
		iteration            int
	}
	owner := map[key]string{}
	shared := false
	for i, t := range l.Tensors {
		if k := (key{path.Dir(sources[i]), t.Runner, t.Name, t.Iteration}); !rawBindingName.MatchString(path.Base(sources[i])) {
			shared = shared || (owner[k] != "" && owner[k] != sources[i])
			owner[k] = sources[i]
		}
	}
	for i, t := range l.Tensors {
		if file := stem(sources[i]); !t.Unnamed && (shared || tensornames.IsStep(file)) {
			t.Name = file + "/" + t.Name
		}
		if folder := path.Dir(sources[i]); folder != "." {
			t.Name = folder + "/" + t.Name
		}
		t.Unnamed = false
	}
}
