package capture

import (
	"context"

	"gpudiag/analysis/internal/run/steps"
)

// gpuTurn is held by the one capture that may run. Two would compete for the counters and skew each other's times.
var gpuTurn = make(chan struct{}, 1)

// takeTurn waits for any other capture to end. The caller calls release when done.
func takeTurn(ctx context.Context) (release func(), err error) {
	release = func() { <-gpuTurn }
	select {
	case gpuTurn <- struct{}{}:
		return release, nil
	default:
	}
	defer steps.Heartbeat(ctx, func() string { return "waiting for another capture to finish" })()
	select {
	case gpuTurn <- struct{}{}:
		return release, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
