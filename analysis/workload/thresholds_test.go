package workload

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gpudiag/analysis"
)

// workloadJSON is a synthetic line for the sample's gather_w8.
func workloadJSON(uuid string, rows int64) string {
	const format = `{"definition":"gather_w8","workload":{"uuid":%q,"axes":{"rows":%d,"picks":1},"inputs":{` +
		`"table":{"type":"random"},"index":{"type":"random"},"by":{"type":"scalar","value":0.5}}}}` + "\n"
	return fmt.Sprintf(format, uuid, rows)
}

// datasetWithRows gives gather_w8 one workload for each size, with the uuid "w" and that size.
func datasetWithRows(t *testing.T, sizes ...int64) string {
	var lines strings.Builder
	for _, size := range sizes {
		lines.WriteString(workloadJSON(fmt.Sprint("w", size), size))
	}
	return copyWith(t, gatherLines, func(string) string { return lines.String() })
}

func listRows(t *testing.T, sizes ...int64) Answer {
	return list(t, Query{Dataset: datasetWithRows(t, sizes...), Definition: "gather_w8"})
}

func TestThresholdSuggestions(t *testing.T) {
	for name, c := range map[string]struct {
		sizes []int64
		want  []string
	}{
		"one shape":                    {[]int64{5}, []string{"w5"}},
		"two shapes":                   {[]int64{6, 5}, []string{"w5", "w6"}},
		"three shapes":                 {[]int64{7, 5, 6}, []string{"w6", "w7", "w5"}},
		"the lower of two middle ones": {[]int64{5, 6, 7, 8}, []string{"w6", "w8", "w5"}},
	} {
		assert.Equal(t, c.want, uuids(listRows(t, c.sizes...).Suggested), name)
	}
}

func TestThresholdTypicalGoesByRatio(t *testing.T) {
	withRows := func(uuid string, rows axisSize) *sizedWorkload {
		source := &workload{Axes: map[string]*axisSize{"rows": &rows}}
		return &sizedWorkload{workload: source, row: Workload{UUID: uuid}}
	}
	axes := []Axis{{Name: "rows", Median: new(int64(1000))}}
	for above, want := range map[axisSize]string{1900: "above", 2100: "half"} {
		workloads := []*sizedWorkload{withRows("half", 500), withRows("above", above)}
		assert.Equal(t, want, mostTypical(workloads, axes).UUID, above)
	}
}

func TestThresholdImpossiblyLargeWorkloads(t *testing.T) {
	// A row takes 16 bytes, and no tensor may take over 2^50.
	assert.Len(t, listRows(t, 1, 1<<46).Suggested, 2)
	assert.Len(t, listRows(t, 1, 1<<46+1).Suggested, 1)
}

func TestThresholdHistogramBuckets(t *testing.T) {
	sizes := []int64{1, 2, 3, 4, 5, 6, 7, 8, 9}
	assert.Equal(t, "1 (1), 2 (1), 3 (1), 4 (1), 5 (1), 6 (1), 7 (1), 8 (1)", histogram(sizes[:8]))
	assert.Equal(t, "1 (1), 2-3 (2), 4-7 (4), 8-9 (2)", histogram(sizes))
}

func TestThresholdDefaultLimit(t *testing.T) {
	var sizes []int64
	for size := range int64(21) {
		sizes = append(sizes, size)
	}
	query := Query{Dataset: datasetWithRows(t, sizes...), Definition: "gather_w8"}
	first := list(t, query)
	assert.Len(t, first.Workloads, 20)
	assert.Contains(t, first.Warnings[0], "offset 20")

	whole, err := listInFull(t.Context(), query)
	require.NoError(t, err)
	assert.Len(t, whole.Workloads, 21)
	assert.Equal(t, first.Warnings[1:], whole.Warnings)
}

func TestThresholdDepthAtWhichTheRootIsNamed(t *testing.T) {
	root := copyWith(t, "a/b/c/d/note", func(string) string { return "text" })
	for below, want := range map[string]analysis.Code{
		"a/b/c":   analysis.InvalidArgument,
		"a/b/c/d": analysis.UnsupportedFormat,
	} {
		_, err := List(t.Context(), Query{Dataset: filepath.Join(root, below)})
		assert.Equal(t, want, analysis.Coded(err).Code, below)
	}
}

func TestThresholdLimitsOfADefinition(t *testing.T) {
	var axes members[axisSpec]
	require.NoError(t, axes.UnmarshalJSON([]byte(`{`+strings.Repeat(`"a":{},`, 255)+`"a":{}}`)))
	require.ErrorIs(t, axes.UnmarshalJSON([]byte(`{"one more":{}}`)), errTooManyMembers)

	var size axisSize
	require.NoError(t, size.UnmarshalJSON([]byte("9e15")))
	require.Error(t, size.UnmarshalJSON([]byte("9.1e15")))
}

func TestThresholdLimitsOfADataset(t *testing.T) {
	folder := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(folder, "file"), nil, 0o600))
	listOneFile := func(r *datasetReader) error {
		_, err := r.filesBelow(t.Context(), folder, map[string]bool{})
		return err
	}
	reader := newDatasetReader(folder)
	reader.fileCount = 49_999
	reader.workloadCount = 199_999

	require.NoError(t, listOneFile(reader))
	require.ErrorContains(t, listOneFile(reader), "too_large")
	require.NoError(t, reader.addWorkload(workloadLine{}, [sha256.Size]byte{1}))
	require.ErrorContains(t, reader.addWorkload(workloadLine{}, [sha256.Size]byte{2}), "too_large")
	require.NoError(t, reader.countText(256<<20))
	require.ErrorContains(t, reader.countText(1), "too_large")
}
