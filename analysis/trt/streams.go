package trt

// streamsHideClass reports whether the engine could be enqueue- or transfer-bound, although neither rule fires.
func (b *build) streamsHideClass() bool {
	return b.timing != nil && (b.streamsHideEnqueue() || b.streamsHideCopies())
}

func (b *build) streamsHideEnqueue() bool {
	return b.timing.Enqueue != nil && b.streamsHide(b.timing.Enqueue.Median, maxEnqueueRatio)
}

func (b *build) streamsHideCopies() bool { return b.streamsHide(b.slowestCopyMs(), maxCopyRatio) }

// streamsHide reports whether a part of an inference is under its threshold only because several streams inflate
// the compute time: against the interval at which inferences finish, it is over.
func (b *build) streamsHide(partMs, maxRatio float64) bool {
	compute := b.timing.Compute.Median
	if b.setup.Streams <= 1 || partMs >= maxRatio*compute {
		return false
	}
	finishedPerMs := float64(b.setup.Streams) / compute // at most
	if qps := b.timing.ThroughputQPS; qps != nil {
		finishedPerMs = *qps / 1000
	}
	return partMs*finishedPerMs > maxRatio
}
