package tracedata

import (
	"cmp"
	"maps"
	"slices"

	"github.com/ianlancetaylor/demangle"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
)

const (
	// LongestCapture is a year. Events further apart than that come from different clocks.
	LongestCapture = 365 * 24 * 3600 * 1e9
	// maxMangledName and maxDemangledBits keep a crafted name from unfolding without end.
	maxMangledName   = 16 << 10
	maxDemangledBits = 16
)

// Finish sorts and links the events, and makes origin time 0.
func (b *Builder) Finish(origin int64) (*Trace, error) {
	if b.err != nil {
		return nil, b.err
	}
	if b.Extent.Length() > LongestCapture {
		return nil, analysis.Errorf(analysis.Malformed, "the events in %s lie more than a year apart, so its times are damaged. Capture it again.", b.path)
	}
	t := &b.Trace
	for _, id := range slices.Sorted(maps.Keys(b.devices)) {
		device := b.devices[id]
		device.sortWork()
		if len(device.Work) > 0 {
			t.Devices = append(t.Devices, device)
		}
	}
	for _, thread := range t.Threads {
		thread.Calls, thread.Ranges = thread.calls.take(0), thread.ranges.take(0)
	}
	t.shift(origin)
	t.Overhead, t.Loading = Union(t.Overhead), Union(t.Loading)
	for _, thread := range t.Threads {
		thread.Overhead, thread.Loading = Union(thread.Overhead), Union(thread.Loading)
		slices.SortFunc(thread.Calls, func(a, b Call) int { return outerFirst(a.Span, b.Span) })
		thread.nestRanges()
	}
	t.nameKernels()
	b.untimed += t.link(len(b.processes), -origin)
	t.Devices = slices.DeleteFunc(t.Devices, func(d *Device) bool { return len(d.Work) == 0 })
	if b.untimed > 0 {
		b.Warn("Left out for lack of valid times: %s. The GPU may have been busier than it looks.", phrase.Count(b.untimed, "event", "events"))
	}
	return t, nil
}

// sortWork merges the two piles from the back, in the memory of the result.
func (d *Device) sortWork() {
	transfers := d.transfers.take(0)
	launches := d.launches.take(len(transfers))
	order := func(a, b Work) int { return outerFirst(a.Span, b.Span) }
	slices.SortFunc(transfers, order)
	slices.SortFunc(launches, order)
	d.Work = launches[:len(launches)+len(transfers)]
	for l, t := len(launches)-1, len(transfers)-1; t >= 0; {
		if l >= 0 && launches[l].Start > transfers[t].Start {
			d.Work[l+t+1] = launches[l]
			l = l - 1
		} else {
			d.Work[l+t+1] = transfers[t]
			t = t - 1
		}
	}
}

func outerFirst(a, b Span) int {
	if a.Start != b.Start {
		return cmp.Compare(a.Start, b.Start)
	}
	return cmp.Compare(b.End, a.End)
}

func (t *Trace) shift(origin int64) {
	if origin == 0 {
		return
	}
	move := func(span *Span) {
		span.Start = span.Start - origin
		span.End = span.End - origin
	}
	moveAll := func(lists ...Spans) {
		for _, spans := range lists {
			for i := range spans {
				move(&spans[i])
			}
		}
	}
	move(&t.Extent)
	moveAll(t.Overhead, t.Loading)
	for _, device := range t.Devices {
		for i := range device.Work {
			move(&device.Work[i].Span)
		}
		for _, samples := range device.Samples {
			for i := range samples {
				samples[i].At -= origin
			}
		}
	}
	for _, thread := range t.Threads {
		moveAll(thread.Overhead, thread.Loading)
		for i := range thread.Calls {
			move(&thread.Calls[i].Span)
		}
		for i := range thread.Ranges {
			move(&thread.Ranges[i].Span)
		}
	}
}

func (thread *Thread) nestRanges() {
	ranges := thread.Ranges
	slices.SortFunc(ranges, func(a, b Range) int { return outerFirst(a.Span, b.Span) })
	for i := range ranges {
		parent := int32(i - 1)
		for parent >= 0 && ranges[parent].End <= ranges[i].Start {
			parent = ranges[parent].Parent
		}
		ranges[i].Parent = parent
	}
}

// nameKernels demangles what the profiler did not, and tells collectives from other kernels.
func (t *Trace) nameKernels() {
	named := make([]bool, len(t.Names))
	collective := make([]bool, len(t.Names))
	for _, device := range t.Devices {
		for i := range device.Work {
			work := &device.Work[i]
			if work.Kind != Kernel {
				continue
			}
			if name := &t.Names[work.Name]; !named[work.Name] {
				if len(*name) <= maxMangledName {
					*name = demangle.Filter(*name, demangle.MaxLength(maxDemangledBits))
				}
				named[work.Name], collective[work.Name] = true, isCollective(*name)
			}
			if collective[work.Name] {
				work.Kind = Collective
			}
		}
	}
}
