package steps

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestThresholdDefaultTimeout(t *testing.T) {
	assert.Equal(t, 600*time.Second, TimeoutOrDefault(0))
	assert.Equal(t, time.Second, TimeoutOrDefault(time.Second))

	for timeout, wantDeadline := range map[time.Duration]bool{-1: false, 0: true, time.Hour: true} {
		ctx, cancel := WithTimeout(t.Context(), timeout)
		_, hasDeadline := ctx.Deadline()
		assert.Equal(t, wantDeadline, hasDeadline, timeout)
		assert.NoError(t, ctx.Err(), timeout)
		cancel()
	}
}
