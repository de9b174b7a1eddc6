package nculog

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"gpudiag/analysis"
)

func TestThresholdsOfWhatALogKeeps(t *testing.T) {
	for _, c := range []struct {
		name          string
		earlierErrors int
		textBefore    int
		want          analysis.Code
	}{
		{"the last error that is kept", 199, 0, analysis.PermissionDenied},
		{"one error later", 200, 0, analysis.ProgramFailed},
		{"at the end of a long message", 0, 280, analysis.PermissionDenied},
		{"past the part that is kept", 0, 300, analysis.ProgramFailed},
	} {
		var log Log
		for i := range c.earlierErrors {
			log.Add(fmt.Sprintf("==ERROR== unknown error %d", i))
		}
		log.Add("==ERROR== " + strings.Repeat("x", c.textBefore) + " ERR_NVGPUCTRPERM")
		failure, _ := log.Failure()
		assert.Equal(t, c.want, failure.Code, c.name)
	}
}
