package steps

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"gpudiag/internal/guard"
	"gpudiag/internal/progress"
)

// heartbeatInterval keeps a client's idle timer from firing, and updates a terminal's progress line.
const heartbeatInterval = time.Second

// Heartbeat reports status at once and then at intervals, until stop is called.
func Heartbeat(ctx context.Context, status func() string) (stop func()) {
	progress.Report(ctx, status())
	start := time.Now()
	stopped := make(chan struct{})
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
			slog.Warn("progress reports stopped early", "error", err) // no reason to lose a result
		}
	}
}
