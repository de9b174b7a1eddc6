package workload

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/input"
)

type reader func(context.Context, *input.File) error

// readAll reads the files below a folder of the root. It goes by their ending, as the layout does, since a dataset also holds notes and scripts.
func (d *dataset) readAll(ctx context.Context, folder, ending string, read reader) error {
	paths, err := d.filesBelow(ctx, filepath.Join(d.root, folder), map[string]bool{})
	if err != nil {
		return err
	}
	for _, path := range paths {
		subject, wanted := strings.CutSuffix(strings.TrimSuffix(strings.TrimSuffix(filepath.Base(path), ".gz"), ".zst"), ending)
		if !wanted {
			continue
		}
		if err := readFile(ctx, path, read); err != nil {
			if analysis.Coded(err).Code == analysis.TooLarge || analysis.Coded(err).Code == analysis.Cancelled {
				return err
			}
			d.problems = append(d.problems, problem{subject, err})
		}
	}
	return nil
}

// filesBelow follows links, of which a Hugging Face cache is made, and enters no folder twice.
func (d *dataset) filesBelow(ctx context.Context, folder string, visited map[string]bool) (paths []string, err error) {
	if resolved, err := filepath.EvalSymlinks(folder); err == nil {
		if visited[resolved] {
			return nil, nil
		}
		visited[resolved] = true
	}
	entries, err := input.List(ctx, folder)
	if err != nil {
		d.problems = append(d.problems, problem{err: err})
	}
	d.files += len(entries)
	if d.files > maxFiles {
		return nil, d.tooLarge(fmt.Sprintf("%d files", maxFiles))
	}
	for _, entry := range entries {
		switch path := filepath.Join(folder, entry.Name()); {
		case strings.HasPrefix(entry.Name(), "."): // macOS and Jupyter leave copies under such names
		case input.IsFolder(ctx, path):
			below, err := d.filesBelow(ctx, path, visited)
			if err != nil {
				return nil, err
			}
			paths = append(paths, below...)
		default:
			paths = append(paths, path)
		}
	}
	return paths, nil
}

func readFile(ctx context.Context, path string, read reader) error {
	file, err := input.Open(ctx, path)
	if err != nil {
		return err
	}
	defer file.Close()
	err = read(ctx, file)
	if err != nil && analysis.Coded(err).Code == analysis.Malformed && file.Kind() != input.Text {
		return file.WrongKind("the JSON of a flashinfer-trace dataset")
	}
	return err
}
