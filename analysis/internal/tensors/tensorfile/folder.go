package tensorfile

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/input"
	"gpudiag/analysis/internal/tensors/tensor"
	"gpudiag/analysis/internal/tensors/tensornames"
)

// readFolder reads the dumps in a folder and below it.
func (r *dumpReader) readFolder(folder string) error {
	files, err := r.listFiles(folder)
	if err != nil {
		return err
	}
	var summary map[string]rawLayout
	if slices.Contains(files, summaryFile) {
		summary, err = r.readSummary(filepath.Join(folder, summaryFile))
		if err != nil { // trtexec finishes it only on a clean exit
			r.warn(summaryFile + " was left out: " + analysis.Coded(err).Message)
		}
	}

	var sources []string // the file of each tensor
	for _, file := range withoutRawDuplicates(files) {
		if err := input.Cancelled(r.ctx); err != nil {
			return err
		}
		if err := r.readFolderEntry(filepath.Join(folder, file), summary[file]); err != nil {
			return err
		}
		for len(sources) < len(r.Tensors) {
			sources = append(sources, file)
		}
	}

	r.Format = FolderFormat
	r.Ordered = false
	if isDebugDump(r.Tensors, sources) {
		numbered := nameDebugTensors(r.Tensors, sources, summary)
		r.Ordered = numbered == len(r.Tensors)
	}
	qualifyNames(r.Tensors, sources)
	return nil
}

// listFiles gives the paths below the folder in natural order, with forward slashes. It follows no link to a folder.
func (r *dumpReader) listFiles(folder string) ([]string, error) {
	var files []string
	visit := func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return input.PathError(filepath.Join(folder, name), err)
		case entry.IsDir() && isHiddenFolder(name):
			return fs.SkipDir
		case entry.IsDir():
			// This makes the cache watch the folder. The walk itself reports a failure.
			_, _ = input.Stat(r.ctx, filepath.Join(folder, name))
		case !strings.HasPrefix(entry.Name(), "._"): // macOS keeps a file's attributes under such a name
			files = append(files, name)
		}
		if err := checkFileCount(folder, len(files)); err != nil {
			return err
		}
		return input.Cancelled(r.ctx)
	}
	if err := fs.WalkDir(os.DirFS(input.ExpandHome(folder)), ".", visit); err != nil {
		return nil, err
	}
	slices.SortFunc(files, tensornames.CompareNatural)
	return files, nil
}

func isHiddenFolder(name string) bool {
	base := path.Base(name)
	return name != "." && (strings.HasPrefix(base, ".") || base == "__MACOSX")
}

// readFolderEntry skips a file that neither is named like a dump nor starts like one. layout is from the summary.
func (r *dumpReader) readFolderEntry(file string, layout rawLayout) error {
	name := filepath.Base(file)
	unpackedName := strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(name), ".gz"), ".zst")
	extension := filepath.Ext(unpackedName)
	needsSummary := extension == ".raw" && !isBindingFile(file)
	switch {
	case needsSummary && layout.shape == nil:
		return r.addUnreadable(name, "a raw buffer with no shape or type in "+summaryFile)
	case needsSummary:
		return tensor.Damaged(file, r.readRawFile(file, layout))
	case slices.Contains(dumpExtensions, extension) || r.startsLikeDump(file):
		return r.readFile(file)
	case input.IsFolder(r.ctx, file): // it may hold tensors, which must not go missing unnoticed
		return r.addUnreadable(name, "a link to a folder, which is not followed")
	case name != summaryFile && extension != ".str": // those are trtexec's other forms of the same tensors
		r.addSkipped(name)
	}
	return input.Cancelled(r.ctx) // which startsLikeDump does not report
}

func (r *dumpReader) startsLikeDump(path string) bool {
	file, err := input.Peek(r.ctx, path)
	if err != nil {
		return false
	}
	defer file.Close()
	// The other kinds have signatures too weak to overrule a file's name.
	return slices.Contains([]input.Kind{input.NumPy, input.Safetensors, input.PolygraphyJSON}, file.Kind())
}

// qualifyNames puts the subfolder before each name, as in step_03/logits.
// The file's name goes there too if it names a step, or if files share a key.
func qualifyNames(tensors []*tensor.Tensor, sources []string) {
	keysCollide := filesShareKey(tensors, sources)
	for i, t := range tensors {
		file := stem(sources[i])
		if !t.Unnamed && (keysCollide || tensornames.IsStep(file)) {
			t.Name = file + "/" + t.Name
		}
		if folder := path.Dir(sources[i]); folder != "." {
			t.Name = folder + "/" + t.Name
		}
		t.Unnamed = false
	}
}

// filesShareKey reports whether two files of one subfolder hold a tensor of the same name, as a.npz and b.npz may.
func filesShareKey(tensors []*tensor.Tensor, sources []string) bool {
	type key struct {
		folder, runner, name string
		iteration            int
	}
	sourceOf := map[key]string{}
	for i, t := range tensors {
		if isBindingFile(sources[i]) {
			continue
		}
		k := key{folder: path.Dir(sources[i]), runner: t.Runner, name: t.Name, iteration: t.Iteration}
		if earlier, seen := sourceOf[k]; seen && earlier != sources[i] {
			return true
		}
		sourceOf[k] = sources[i]
	}
	return false
}
