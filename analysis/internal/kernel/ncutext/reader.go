// Package ncutext reads what ncu prints and what its GUI exports: details CSV, raw CSV, transposed CSV
// and plain text. The tables may lie among banner lines and a program's own output, which is why
// this reads line by line and not through encoding/csv, where one stray quote swallows the rest.
package ncutext

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/input"
	"gpudiag/analysis/internal/kernel/ncudata"
	"gpudiag/analysis/internal/kernel/nculog"
)

// ErrNotNcu means that no line of the text came from ncu.
var ErrNotNcu = errors.New("not ncu's output")

// A table reads the lines that follow a CSV header.
type table interface {
	// take reports whether the line was one of the table's rows.
	take(line input.Line) (bool, error)
	// end is called when the next header or the end of the file is reached.
	end() error
}

// reader gathers launches as text. Numbers are read last, when the whole file has shown its locale.
type reader struct {
	path     string
	drafts   []*draft
	log      nculog.Log
	warnings []string
	table    table
	plain    plainText
	// otherPage names a page of ncu's that was seen but holds no metrics for each launch.
	otherPage string
	// editedHeader says what a header lacks that is otherwise ncu's.
	editedHeader string
	// prefixedLine is a line that has ncu's output after some other text, or 0.
	prefixedLine int
	// headerLine is that of the last CSV header of ncu's, or 0.
	headerLine int
	words      map[string]string
	headings   map[[2]string]*heading
	// values and columns count towards the limits.
	values, columns int
}

// Read reads all of an export.
func Read(ctx context.Context, file *input.File) (*ncudata.Report, error) {
	r := &reader{path: file.Path, words: map[string]string{}, headings: map[[2]string]*heading{}}
	r.plain.reader = r
	if err := file.EachLine(ctx, func(line input.Line) error { return cmp.Or(r.take(line), r.checkLimits()) }); err != nil {
		return nil, err
	}
	if err := r.endTable(); err != nil {
		return nil, err
	}
	r.plain.end()
	report := r.report()
	if len(report.Launches) == 0 {
		return nil, r.whyEmpty()
	}
	return report, nil
}

func (r *reader) take(line input.Line) error {
	if r.table != nil {
		if taken, err := r.table.take(line); taken || err != nil {
			return err
		}
	}
	if strings.TrimSpace(line.Text) != "" {
		r.log.Add(line.Text)
	}
	if at := max(strings.Index(line.Text, "  Section: "), strings.Index(line.Text, `"ID","Process ID"`)); at > 0 && strings.TrimSpace(line.Text[:at]) != "" {
		r.prefixedLine = line.Number
	}
	if next := r.tableStartedBy(line); next != nil {
		err := r.endTable()
		r.table = next
		return err
	}
	return r.plain.take(line)
}

func (r *reader) endTable() error {
	if r.table == nil {
		return nil
	}
	return r.table.end()
}

func (r *reader) whyEmpty() error {
	// Stripping the prefixes here would join the interleaved tables of several ranks into wrong launches.
	if r.prefixedLine > 0 {
		return analysis.Errorf(analysis.UnsupportedFormat, "ncu's output in %s has a prefix on each line (see line %d), such as a rank or a time. Keep one rank's lines and remove it, or have ncu write its own file with --log-file.", r.path, r.prefixedLine)
	}
	if failure, ok := r.log.Failure(); ok {
		message := fmt.Sprintf("%s holds ncu's messages but no results: %s", r.path, failure.Sentence())
		if len(r.log.Available) > 0 {
			message += " The kernels that ran: " + phrase.List(r.log.Available, 12) + "."
		}
		return &analysis.Error{Code: analysis.NoKernels, Message: message}
	}
	switch {
	case r.otherPage != "":
		return analysis.Errorf(analysis.UnsupportedFormat, "%s is ncu's %s page, which has no metrics for whole launches. Pass the .ncu-rep, or export it with --page raw --csv.", r.path, r.otherPage)
	case r.editedHeader != "":
		return analysis.Errorf(analysis.Malformed, "ncu's header in %s %s. Export it again, and keep the columns and their names.", r.path, r.editedHeader)
	case r.headerLine > 0:
		return analysis.Errorf(analysis.Malformed, "%s has ncu's header (line %d) but no row under it. It is cut off, or nothing was profiled; export it again.", r.path, r.headerLine)
	case r.log.Spoke || len(r.drafts) > 0:
		return analysis.Errorf(analysis.NoKernels, "%s holds ncu's output but no metrics. If ncu ran with -o, they are in the .ncu-rep that it wrote: pass that.", r.path)
	}
	return ErrNotNcu
}

func (r *reader) malformed(line input.Line, problem string) error {
	if line.Unended {
		return analysis.Errorf(analysis.Malformed, "%s is cut off in line %d. Export it again, or pass the .ncu-rep.", r.path, line.Number)
	}
	return analysis.Errorf(analysis.Malformed, "line %d of %s %s. Export it again with ncu --log-file, which keeps the program's output apart, or pass the .ncu-rep.", line.Number, r.path, problem)
}

// warnIfUnended covers a last line whose final value has nothing after it to prove it whole.
func (r *reader) warnIfUnended(line input.Line) {
	if line.Unended && !strings.HasSuffix(strings.TrimRight(line.Text, ",; \t"), `"`) {
		r.warnings = append(r.warnings, fmt.Sprintf("The last line (%d) has no line end. If the file was cut off, its last value is wrong and later ones are missing.", line.Number))
	}
}

// word returns one shared copy of a name that repeats on every launch, so that lines can be freed.
func (r *reader) word(text string) string {
	kept, ok := r.words[text]
	if !ok {
		kept = strings.Clone(text)
		r.words[kept] = kept
	}
	return kept
}
