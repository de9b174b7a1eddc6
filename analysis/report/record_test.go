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

		doc := stored.document()
		page := pageOf(t, doc)
		require.Len(t, doc.Sections, 4)
		verdicts := []string{"Mismatch", "Host-bound", "Top finding: unfused qdq", "Memory-bound (shared)"}
		for i, verdict := range verdicts {
			assert.Equal(t, verdict, doc.Sections[i].Verdict)
			assert.NotEmpty(t, doc.Sections[i].Actions)
			assert.Contains(t, page, verdict)
		}
		assert.NotEmpty(t, figureIn(t, doc.Sections[0], "Error against the gate").Charts[0].Dots)
		assert.NotEmpty(t, figureIn(t, doc.Sections[1], "GPU activity").Charts[0].Paths)
		assert.NotEmpty(t, figureIn(t, doc.Sections[2], "Layer graph").Graph.Links)
		assert.NotEmpty(t, figureIn(t, doc.Sections[3], "Activity over time").Charts[0].Paths)
	}
}
