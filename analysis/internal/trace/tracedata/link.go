package tracedata

import (
	"cmp"
	"slices"
	"sort"
)

const (
	// stagedBytes is the most that the driver takes from pageable memory without making the caller wait.
	stagedBytes = 64 << 10
	// slowFirstLaunch is a hundred ordinary launches. A kernel's first launch takes that long when it loads the code.
	slowFirstLaunch = 1e6
	// slowSetUp is how long an allocation, or a call that does nothing, takes when a context or a library starts inside it.
	slowSetUp = 50e6
	// maxClockSkew is far more than the GPU's clock runs ahead of the host's at a capture's start.
	maxClockSkew = 10e6
)

// A reference finds a call by its correlation id, which is unique only within a process.
type reference struct {
	correlation  uint32
	thread, call int32
}

// link ties each piece of work to its call, and settles what each call did.
// It drops and counts work that starts at the file's time zero, long before its call: CUPTI writes 0 for a time that it did not get.
func (t *Trace) link(processes int, zero int64) (untimed int) {
	references := make([][]reference, processes)
	roles := slices.Repeat([]Role{unknownRole}, len(t.Names))
	for index, thread := range t.Threads {
		references[thread.Process] = t.flatten(int32(index), references[thread.Process], roles)
	}
	for _, list := range references {
		slices.SortFunc(list, func(a, b reference) int {
			if a.correlation != b.correlation {
				return cmp.Compare(a.correlation, b.correlation)
			}
			return cmp.Compare(t.callAt(a).Start, t.callAt(b).Start)
		})
	}
	for _, device := range t.Devices {
		launched := map[NameID]bool{}
		hint := 0
		dropped := 0
		for i := range device.Work {
			work := &device.Work[i]
			work.Thread, work.Call = t.find(references[work.Thread], work, &hint)
			if call := t.CallOf(work); call != nil {
				call.learnFrom(work)
				if call.Role == Launch && !launched[work.Name] {
					launched[work.Name], call.SetsUp = true, call.Length() >= slowFirstLaunch
				}
			}
		}
		for i := sort.Search(len(device.Work), func(i int) bool { return device.Work[i].Start > zero }) - 1; i >= 0; i-- {
			if call := t.CallOf(&device.Work[i]); call != nil && call.Start-device.Work[i].Start > maxClockSkew {
				dropped++
			} else {
				device.Work[i+dropped] = device.Work[i]
			}
		}
		device.Work = device.Work[dropped:]
		untimed = untimed + dropped
	}
	return untimed
}

func (t *Trace) callAt(r reference) *Call { return &t.Threads[r.thread].Calls[r.call] }

// flatten drops calls inside other calls, or their time would count twice: nsys writes a second row for
// a call with a backtrace, and the runtime calls the driver. Their work goes to the outer call.
func (t *Trace) flatten(index int32, references []reference, roles []Role) []reference {
	thread := t.Threads[index]
	kept := thread.Calls[:0]
	capturing := false
	references = slices.Grow(references, len(thread.Calls))
	for _, call := range thread.Calls {
		if last := len(kept) - 1; last < 0 || call.End > kept[last].End || call.Start >= kept[last].End {
			if last >= 0 {
				call.Start = max(call.Start, kept[last].End) // whole microseconds make neighbours overlap
			}
			role := roles[call.Name]
			if role == unknownRole {
				role = roleOf(t.Names[call.Name])
				roles[call.Name] = role
			}
			capturing = role == BeginCapture || (capturing && role != EndCapture)
			if capturing && role.Submits() {
				role = OtherCall // it adds a node to a graph, and runs nothing
			}
			call.Role = role
			call.SetsUp = role == SetUp || (call.Length() >= slowSetUp && (role == OtherCall || role == Allocate || role == Free))
			kept = append(kept, call)
		}
		if call.Correlation != 0 {
			references = append(references, reference{call.Correlation, index, int32(len(kept) - 1)})
		}
	}
	thread.Calls = kept
	return references
}

// find takes the last of several calls with one id that began before the work did, as merged traces need.
func (t *Trace) find(references []reference, work *Work, hint *int) (thread, call int32) {
	after := SearchNear(len(references), *hint, func(i int) bool {
		r := references[i]
		return r.correlation > work.Correlation || (r.correlation == work.Correlation && t.callAt(r).Start > work.Start)
	})
	*hint = after
	// The GPU's clock can run a little ahead of the host's, so the call may also seem to come after its work.
	for _, i := range [...]int{after - 1, after} {
		if i >= 0 && i < len(references) && references[i].correlation == work.Correlation {
			return references[i].thread, references[i].call
		}
	}
	return -1, 0
}

// learnFrom corrects what the name suggested. Whether a copy blocks depends on the memory that it touches.
func (c *Call) learnFrom(work *Work) {
	c.Linked = true
	switch {
	case c.Role == OtherCall && work.Computes():
		c.Role = Launch
		c.SetsUp = false
	case work.Kind != Copy:
	case c.Role == Enqueue && work.Memory == Pageable && (work.Direction == DeviceToHost || work.Bytes > stagedBytes):
		c.Role = BlockingCopy
	case c.Role == BlockingCopy && (work.Direction == DeviceToDevice || work.Direction == PeerToPeer) && c.End < work.End:
		c.Role = Enqueue
	}
}
