package main

import (
	"os"
	"runtime"
	"runtime/debug"
)

// firstCollectionPercent moves the first garbage collection from 4 MB of heap to 16, which a small file never reaches.
const firstCollectionPercent = 400

// putOffFirstCollection saves a short call the collections that are a tenth of its time. After the first, the usual pace applies.
func putOffFirstCollection() {
	if os.Getenv("GOGC") != "" {
		return
	}
	usual := debug.SetGCPercent(firstCollectionPercent)
	runtime.AddCleanup(new([64]byte), func(percent int) { debug.SetGCPercent(percent) }, usual)
}
