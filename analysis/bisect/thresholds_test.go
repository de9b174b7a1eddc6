//go:build unix

package bisect

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gpudiag/analysis"
)

// searchWithExit finds layer11 with a check that prints message and exits with status wherever it is bad.
func searchWithExit(t *testing.T, message string, status int) (Answer, error) {
	script := fmt.Sprintf("%s || { echo %s; exit %d; }", breaksAt11, message, status)
	return Search(t.Context(), scripted(t, Prefix, script))
}

func TestThresholdExitStatuses(t *testing.T) {
	for status, wantCrashWarning := range map[int]bool{1: false, 124: false, 126: true, 139: true} {
		answer, err := searchWithExit(t, "wrong", status)
		require.NoError(t, err)
		assert.Equal(t, []string{"layer11"}, answer.Culprits, status)
		assert.Equal(t, wantCrashWarning, strings.Contains(answer.Warnings[0], "Counted as bad"), status)
	}
	_, err := searchWithExit(t, "wrong", 125)
	require.ErrorContains(t, err, "cannot_tell (exit status 125)")
}

func TestThresholdStatusesOfAFailedStart(t *testing.T) {
	for status, wantError := range map[int]bool{124: false, 126: true, 127: true, 128: false} {
		_, err := searchWithExit(t, "not found", status)
		assert.Equal(t, wantError, err != nil, status)
	}
}

func TestThresholdTwoBadStatusesGetAWarning(t *testing.T) {
	answer, err := Search(t.Context(), scripted(t, Prefix, `grep -qx layer15 "$1" && exit 2; `+breaksAt11))
	require.NoError(t, err)
	assert.Contains(t, answer.Warnings[0], "exit status 2; exit status 1")
}

func TestThresholdMaxRuns(t *testing.T) {
	// A check that can tell only at the ends makes the search try all 110 lengths.
	request := scripted(t, Prefix, `test -s "$1" || exit 0; grep -qx item108 "$1" || exit 125; exit 1`)
	request.Items = numberedItems(109)
	request.MaxRuns = 100

	answer, err := searchInFull(t.Context(), request)
	require.NoError(t, err)
	assert.Equal(t, "max_runs", answer.StoppedBy)
	assert.Equal(t, 100, answer.RunCount)

	request.MaxRuns = 0
	answer, err = searchInFull(t.Context(), request)
	require.NoError(t, err)
	assert.Equal(t, "cannot_tell", answer.StoppedBy)
	assert.Len(t, answer.Runs, 110)
}

func TestThresholdSizeOfTheItems(t *testing.T) {
	require.NoError(t, checkItems(numberedItems(100_000)))
	assert.Equal(t, analysis.TooLarge, analysis.Coded(checkItems(numberedItems(100_001))).Code)

	require.NoError(t, checkItems([]string{strings.Repeat("x", 16<<20)}))
	assert.Equal(t, analysis.TooLarge, analysis.Coded(checkItems([]string{strings.Repeat("x", 16<<20+1)})).Code)
}

func TestThresholdSizeOfTheJournal(t *testing.T) {
	const empty = `{"format_version":1,"exit_statuses":{}}`
	padded := func(size int) string { return save(t, empty+strings.Repeat(" ", size-len(empty))) }

	_, err := readJournal(t.Context(), padded(16<<20))
	require.NoError(t, err)
	_, err = readJournal(t.Context(), padded(16<<20+1))
	assert.Equal(t, analysis.TooLarge, analysis.Coded(err).Code)
}
