package tracedata

import "reflect"

// MemoryBytes estimates all that the trace keeps alive.
func (t *Trace) MemoryBytes() int64 {
	total := SliceBytes(t.Names) + SliceBytes(t.Overhead) + SliceBytes(t.Loading)
	for _, name := range t.Names {
		total += int64(len(name))
	}
	for _, device := range t.Devices {
		total += sizeOf[Device]() + SliceBytes(device.Work)
		for _, samples := range device.Samples {
			total += SliceBytes(samples)
		}
	}
	for _, thread := range t.Threads {
		total += sizeOf[Thread]() + SliceBytes(thread.Calls) + SliceBytes(thread.Ranges)
		total += SliceBytes(thread.Overhead) + SliceBytes(thread.Loading)
	}
	return total
}

// SliceBytes is the size of a slice's array, without what its elements point to.
func SliceBytes[Element any](slice []Element) int64 { return int64(cap(slice)) * sizeOf[Element]() }

func sizeOf[Value any]() int64 { return int64(reflect.TypeFor[Value]().Size()) }
