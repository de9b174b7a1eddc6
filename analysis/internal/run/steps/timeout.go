package steps

import (
	"context"
	"time"
)

// WithTimeout is context.WithTimeout for a request's timeout, where zero sets no limit.
func WithTimeout(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	if timeout <= 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, timeout)
}
