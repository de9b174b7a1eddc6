package workload

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/input"
)

const (
	rootSetting = "FIB_DATASET_PATH"
	// The limits bound what is held in memory. The blobs, which are nearly all of a dataset, are not read.
	maxFiles     = 50_000
	maxWorkloads = 200_000
	maxTextBytes = 256 << 20
	maxMembers   = 256
	// shownText is how much of a name or a parser's message a sentence repeats.
	shownText = 160
)

var errTooManyMembers = errors.New("too many members")

// A dataset is the definitions and workloads of a flashinfer-trace folder.
type dataset struct {
	root        string
	definitions []*definition
	workloads   map[string][]*workload // by the name of their definition
	// problems are files that could not be read in full. One of them does not close the rest of a dataset.
	problems []problem

	// lines has each workload's digest, since a file may lie beside its compressed copy.
	lines map[[sha256.Size]byte]bool

	files, workloadCount, repeats, textBytes int
}

type problem struct {
	// subject is the file's name without its endings, which by convention is its definition's.
	subject string
	err     error
}

func openDataset(ctx context.Context, given string) (*dataset, error) {
	given = cmp.Or(given, os.Getenv(rootSetting))
	if given == "" {
		return nil, analysis.Errorf(analysis.InvalidArgument, "dataset is not given, and %s is not set in the server's environment. Pass the folder that holds definitions/ and workloads/.", rootSetting)
	}
	root, err := filepath.Abs(input.ExpandHome(given))
	if err == nil {
		_, err = input.Stat(ctx, given)
	}
	if err != nil {
		return nil, input.PathError(given, err)
	}
	if !input.IsFolder(ctx, filepath.Join(root, "definitions")) {
		return nil, notADataset(ctx, root)
	}
	d := &dataset{root: root, workloads: map[string][]*workload{}, lines: map[[sha256.Size]byte]bool{}}
	if err := d.readAll(ctx, "definitions", ".json", d.readDefinition); err != nil {
		return nil, err
	}
	if len(d.definitions) == 0 && len(d.problems) > 0 {
		return nil, d.problems[0].err
	} else if len(d.definitions) == 0 {
		return nil, analysis.Errorf(analysis.NotFound, "%s has no .json file under definitions/. Check that the download finished.", root)
	}
	slices.SortFunc(d.definitions, func(a, b *definition) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.path, b.path)) })
	return d, d.readAll(ctx, "workloads", ".jsonl", d.readWorkloads)
}

// notADataset looks for the root nearby, since a file inside the dataset and the repository around it are the usual slips.
func notADataset(ctx context.Context, path string) error {
	const levelsUp = 3 // from workloads/<op>/<name>.jsonl
	nearby := []string{filepath.Join(path, "flashinfer_trace")}
	for above := path; len(nearby) <= levelsUp; nearby = append(nearby, above) {
		above = filepath.Dir(above)
	}
	if at := slices.IndexFunc(nearby, func(root string) bool { return input.IsFolder(ctx, filepath.Join(root, "definitions")) }); at >= 0 {
		return analysis.Errorf(analysis.InvalidArgument, "%s is not the root of a dataset. Pass %s, and choose with definition.", path, nearby[at])
	}
	if file, err := input.Open(ctx, path); err == nil {
		defer file.Close()
		return file.WrongKind("a flashinfer-trace folder")
	}
	return analysis.Errorf(analysis.UnsupportedFormat, "%s has no definitions/ in it, so it is not a flashinfer-trace dataset. Pass the folder that holds definitions/ and workloads/.", path)
}

func (d *dataset) tooLarge(limit string) error {
	return analysis.Errorf(analysis.TooLarge, "%s has more than %s. Copy the definitions and workloads that you need to another folder.", d.root, limit)
}

func (d *dataset) spend(bytes int) error {
	d.textBytes += bytes
	if d.textBytes > maxTextBytes {
		return d.tooLarge(fmt.Sprintf("%d MiB of JSON", maxTextBytes>>20))
	}
	return nil
}

func damaged(where, wanted string, err error) error {
	if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		err = fmt.Errorf("%s cannot be a JSON %s", cmp.Or(mistyped.Field, "it"), mistyped.Value) // its own words are about Go's types
	}
	return analysis.Errorf(analysis.Malformed, "%s is not %s: %s. Correct it, or fetch the file again.", where, wanted, phrase.Shorten(err.Error(), shownText))
}

func (d *dataset) readDefinition(ctx context.Context, file *input.File) error {
	text, err := file.ReadText(ctx, maxTextBytes)
	if err := cmp.Or(err, d.spend(len(text))); err != nil {
		return err
	}
	read := &definition{path: file.Path}
	if err := cmp.Or(json.Unmarshal(text, read), read.check()); errors.Is(err, errTooManyMembers) {
		return analysis.Errorf(analysis.TooLarge, "%s has more than %d axes, inputs or outputs. Move it out of the dataset.", file.Path, maxMembers)
	} else if err != nil {
		return damaged(file.Path, "a definition", err)
	}
	d.definitions = append(d.definitions, read)
	return nil
}

func (d *dataset) readWorkloads(ctx context.Context, file *input.File) error {
	return file.EachLine(ctx, func(line input.Line) error {
		if err := d.spend(len(line.Text) + 1); err != nil || strings.TrimSpace(line.Text) == "" {
			return err
		}
		var read trace
		if err := json.Unmarshal([]byte(line.Text), &read); err != nil || read.check() != nil {
			return damaged(fmt.Sprintf("line %d of %s", line.Number, file.Path), "a workload", cmp.Or(err, read.check()))
		}
		digest := sha256.Sum256([]byte(line.Text))
		if d.lines[digest] {
			d.repeats++
			return nil
		}
		d.lines[digest] = true
		d.workloadCount++
		if d.workloadCount > maxWorkloads {
			return d.tooLarge(fmt.Sprintf("%d workloads", maxWorkloads))
		}
		d.workloads[read.Definition] = append(d.workloads[read.Definition], read.Workload)
		return nil
	})
}
