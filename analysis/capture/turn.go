package capture

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"gpudiag/internal/guard"
	"gpudiag/internal/progress"
)

// heartbeatInterval keeps a client's idle timer from firing and a terminal's line alive.
const heartbeatInterval = time.Second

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
	defer heartbeat(ctx, func() string { return "waiting for another capture to finish" })()
	select {
	case gpuTurn <- struct{}{}:
		return release, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// heartbeat reports status now and then at intervals, until stop is called.
func heartbeat(ctx context.Context, status func() string) (stop func()) {
	progress.Report(ctx, status())
	start, stopped := time.Now(), make(chan struct{})
	done := guard.Go(func() error {
		ticker := time.NewTicker(heartbeatInterval)
		defer ticker.Stop()
		for {
			select {
			case <-stopped:
				return nil
			case <-ticker.C:
				progress.Report(ctx, fmt.Sprintf("%s (%.0f s)", status(), time.Since(start).Seconds()))
			}
		}
	})
	return func() {
		close(stopped)
		if err := <-done; err != nil {
			slog.Warn("progress reports stopped early", "error", err) // no reason to lose a capture
		}
	}
}
