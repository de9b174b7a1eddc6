// Package kineto streams the Chrome traces that the PyTorch profiler writes.
//
// It has a JSON scanner of its own because released versions of the profiler write what no JSON library
// takes: a bare inf or N/A for a bandwidth, control characters in names, and a comma before a closing bracket.
package kineto

import (
	"context"
	"errors"
	"io"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/input"
	"gpudiag/analysis/internal/trace/tracedata"
)

const (
	// maxKeyBytes is longer than any key that we look for.
	maxKeyBytes = 32
	// lateStart is an hour. In a trace that begins later than that, time 0 stands for a timestamp that CUPTI did not get.
	lateStart = 3600e9
)

type reader struct {
	*tracedata.Builder
	scanner
	keyBuffer [maxKeyBytes]byte
	event     event
	// hasEvents is set by a list of events, and recognised by one that is PyTorch's.
	hasEvents, recognised, foreign, legacy bool
	// atZero holds the events at time 0 until it is known what that means.
	atZero     []event
	callNames  map[tracedata.NameID]tracedata.NameID
	plainNames map[string]string
	numbering  numbering
}

// ReadFile reads a trace. Every error has a code.
func ReadFile(ctx context.Context, file *input.File) (*tracedata.Trace, error) {
	stream, err := file.Stream(ctx)
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	return read(stream.RefusingBombs(stream.Text()), file.Path)
}

func read(text io.Reader, path string) (*tracedata.Trace, error) {
	r := &reader{Builder: tracedata.NewBuilder(path, "pytorch"), scanner: scanner{source: text}}
	r.callNames = map[tracedata.NameID]tracedata.NameID{}
	r.plainNames = map[string]string{}
	if r.peek() == '[' {
		r.readEvents()
	} else {
		r.readTop()
	}
	// Reading to the end checks a compressed file's checksum, and finds a second trace appended to the first.
	if r.err == nil {
		r.peek()
		if errors.Is(r.err, io.EOF) {
			r.err = nil
		} else {
			r.fail(errSyntax)
		}
	}
	if err := r.failure(path); err != nil {
		return nil, err
	}
	for i := range r.atZero {
		if r.Extent.Start > lateStart {
			r.Skip()
		} else {
			r.add(&r.atZero[i])
		}
	}
	r.Thinned = r.numbering.isThin()
	if r.Thinned {
		r.Warn("The trace holds %d of the %d host events that the profiler numbered, so it was filtered or sampled. If GPU events were removed too, the idle time is not real. Pass the whole trace.", r.numbering.count, r.numbering.span())
	}
	if r.legacy {
		r.Warn("This trace is from the legacy autograd profiler, which times operators and does not see kernels. Capture with torch.profiler.profile.")
	}
	return r.Finish(r.Extent.Start)
}

func (r *reader) failure(path string) error {
	const notOurs = "Pass what torch.profiler's export_chrome_trace writes, or an Nsight Systems report."
	switch {
	case errors.Is(r.err, io.EOF), errors.Is(r.err, io.ErrUnexpectedEOF):
		return analysis.Errorf(analysis.Malformed, "the trace %s is cut off. Let the profiler finish writing it, or copy it again.", path)
	case errors.Is(r.err, errSyntax):
		return analysis.Errorf(analysis.Malformed, "the trace %s stops being JSON at byte %d of its text. Export it again; a quotation mark in a record_function name can do this.", path, r.offset())
	case errors.Is(r.err, errLongToken), errors.Is(r.err, errLongBlank), errors.Is(r.err, errDeep):
		return analysis.Errorf(analysis.TooLarge, "in %s, %v. Check that this is the right file.", path, r.err)
	case r.err != nil:
		return r.err
	case !r.hasEvents:
		return analysis.Errorf(analysis.UnsupportedFormat, "%s is JSON with no traceEvents list. %s", path, notOurs)
	case r.foreign && !r.recognised:
		return analysis.Errorf(analysis.UnsupportedFormat, "%s is a Chrome trace with none of the PyTorch profiler's categories. %s", path, notOurs)
	}
	return nil
}

func (r *reader) readTop() {
	for more := r.enter('{', '}'); more; more = r.next('}') {
		switch string(r.key(r.keyBuffer[:])) {
		case "traceEvents":
			r.readEvents()
		case "deviceProperties":
			for more := r.enter('[', ']'); more; more = r.next(']') {
				r.readDevice()
			}
		case "distributedInfo":
			r.readRank()
		default:
			r.scalar()
		}
	}
}

func (r *reader) readRank() {
	for more := r.enter('{', '}'); more; more = r.next('}') {
		key := string(r.key(r.keyBuffer[:]))
		if number, ok := count(r.scalar()); ok && key == "rank" {
			r.Rank = new(int(number))
		} else if ok && key == "world_size" {
			r.RankCount = int(number)
		}
	}
}

func (r *reader) readDevice() {
	id := int64(0)
	hasID := false
	name := ""
	for more := r.enter('{', '}'); more; more = r.next('}') {
		switch key, value := r.key(r.keyBuffer[:]), r.scalar(); string(key) {
		case "id":
			id, hasID = count(value)
		case "name":
			name = string(unescaped(value))
		}
	}
	if hasID && r.Reserve(len(name)) {
		r.Device(int(id)).Name = name
	}
}

func (r *reader) readEvents() {
	r.hasEvents = r.hasEvents || r.peek() == '['
	for more := r.enter('[', ']'); more; more = r.next(']') {
		r.readEvent()
		if err := r.Err(); err != nil {
			r.fail(err)
		}
	}
}
