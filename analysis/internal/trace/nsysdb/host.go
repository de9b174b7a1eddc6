package nsysdb

import (
	"slices"

	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/trace/tracedata"
)

// rangeEvents are the NVTX event types that have a length: push/pop and start/end, live or from a text file.
var rangeEvents = []int64{59, 60, 70, 71}

func (r *reader) threadOf(globalTid int64) *tracedata.Thread {
	return r.Thread(globalTid>>threadBits, globalTid)
}

func (r *reader) readCalls() error {
	name := r.namer(tracedata.CallName)
	var thread *tracedata.Thread
	var last int64
	unnamed := 0
	for _, table := range []string{cupti + "RUNTIME", cupti + "DRIVER"} {
		err := r.scanSpans(table, []string{"globalTid", "correlationId", "nameId"}, func(span tracedata.Span, values row) {
			// Only its name says whether a call waits. Without one it would pass for a launch.
			called := name(values[2])
			if called == 0 {
				unnamed++
				return
			}
			if thread == nil || values[0].Int != last {
				thread = r.threadOf(values[0].Int)
				last = values[0].Int
			}
			r.AddCall(thread, span, called, uint32(values[1].Int))
		})
		if err != nil {
			return err
		}
	}
	if unnamed > 0 {
		r.Warn("Left out because StringIds lacks their names: %s. Export the report again.", phrase.Count(unnamed, "API call", "API calls"))
	}
	return nil
}

func (r *reader) readOverhead() error {
	for _, table := range []string{"PROFILER_OVERHEAD", cupti + "OVERHEAD"} {
		err := r.scanSpans(table, []string{"globalTid", "nameId"}, func(span tracedata.Span, values row) {
			r.AddOverhead(r.threadOf(values[0].Int), span, r.text(values[1]))
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// readRanges comes after the other events, since a range that was never closed lasts as long as they do.
func (r *reader) readRanges() error {
	return r.scan("NVTX_EVENTS", []string{"start", "end", "eventType", "globalTid", "text", "textId"}, func(values row) {
		if !values[0].IsNumber || !slices.Contains(rangeEvents, values[2].Int) {
			return
		}
		span := tracedata.Span{Start: values[0].Int, End: values[1].Int}
		text := values[4].Text
		if !values[1].IsNumber {
			span.End = max(span.Start, r.Extent.End)
		}
		if len(text) == 0 {
			text = []byte(r.text(values[5]))
		}
		name, kind := tracedata.RangeName(text)
		r.AddRange(r.threadOf(values[3].Int), span, r.Name(name), kind)
	})
}
