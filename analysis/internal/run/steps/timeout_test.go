package steps

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestAZeroTimeoutSetsNoLimit(t *testing.T) {
	for timeout, wantDeadline := range map[time.Duration]bool{-1: false, 0: false, time.Hour: true} {
		ctx, cancel := WithTimeout(t.Context(), timeout)
		_, hasDeadline := ctx.Deadline()
		assert.Equal(t, wantDeadline, hasDeadline, timeout)
		assert.NoError(t, ctx.Err(), timeout)
		cancel()
	}
}
