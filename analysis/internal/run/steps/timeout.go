package steps

import (
	"cmp"
	"context"
	"time"
)

// defaultTimeout is the default of timeout_s in every tool that runs a program.
const defaultTimeout = 10 * time.Minute

// TimeoutOrDefault gives a request's zero timeout the tools' default. A negative one stays, and means no limit.
func TimeoutOrDefault(timeout time.Duration) time.Duration {
	return cmp.Or(timeout, defaultTimeout)
}

// WithTimeout is context.WithTimeout for a request's timeout: zero is the default, and a negative one sets no limit.
func WithTimeout(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	if timeout < 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, TimeoutOrDefault(timeout))
}
