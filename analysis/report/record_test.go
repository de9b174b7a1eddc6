package report

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Each sample is what a release wrote, so none is ever written again.
func TestEveryStoredFormatStillOpens(t *testing.T) {
	for version := 1; version <= formatVersion; version++ {
		path := fmt.Sprintf("testdata/report_v%d.json", version)
		if *update && !exists(path) {
			require.NoError(t, os.WriteFile(path, []byte(write(t, everySubject()).json), 0o644))
		}
		var stored record
		decoder := json.NewDecoder(strings.NewReader(read(t, path)))
		decoder.DisallowUnknownFields()
		require.NoError(t, decoder.Decode(&stored), "a field was renamed, removed or given another type")
		assert.Equal(t, version, stored.FormatVersion)

		d := stored.document()
		var page strings.Builder
		require.NoError(t, d.writePage(&page))
		require.Len(t, d.Sections, 4)
		for i, verdict := range []string{"mismatch", "host-bound", "first lead: unfused qdq", "memory-bound (shared)"} {
			assert.Equal(t, verdict, d.Sections[i].Verdict)
			assert.NotEmpty(t, d.Sections[i].Actions)
			assert.Contains(t, page.String(), verdict)
		}
		assert.NotEmpty(t, figureIn(t, d.Sections[0], "Error against the gate").Plots[0].Dots)
		assert.NotEmpty(t, figureIn(t, d.Sections[1], "GPU activity").Plots[0].Paths)
		assert.NotEmpty(t, figureIn(t, d.Sections[2], "Layer graph").Graph.Links)
		assert.NotEmpty(t, figureIn(t, d.Sections[3], "Activity over the launch").Plots[0].Paths)
	}
}
