// Package heapfixture measures the heap, for tests that check a model's MemoryBytes against it.
package heapfixture

import "runtime"

// LiveBytes is the size of all that is still reachable.
func LiveBytes() int64 {
	runtime.GC()
	runtime.GC() // the second empties sync.Pool
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}
