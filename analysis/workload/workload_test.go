package workload

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gpudiag/analysis/harness"
)

const (
	sample        = "../../testdata/workloads"
	gatherLines   = "workloads/gather/gather_w8.jsonl"
	gatherDefined = "definitions/gather/gather_w8.json"
	scaleDefined  = "definitions/scale/scale_fp4.json"
)

func list(t *testing.T, query Query) Answer {
	answer, err := List(t.Context(), query)
	require.NoError(t, err)
	return answer
}

// copyWith returns a copy of the sample in which one file is changed or added.
func copyWith(t *testing.T, name string, change func(old string) string) string {
	root := t.TempDir()
	require.NoError(t, os.CopyFS(root, os.DirFS(sample)))
	path := filepath.Join(root, name)
	old, _ := os.ReadFile(path) // a new file starts empty
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, []byte(change(string(old))), 0o600))
	return root
}

func replacing(old, with string) func(string) string {
	return func(text string) string { return strings.Replace(text, old, with, 1) }
}

func uuids(rows []Workload) (all []string) {
	for _, row := range rows {
		all = append(all, row.UUID)
	}
	return all
}

func TestTheDatasetListsItsDefinitions(t *testing.T) {
	t.Setenv(rootSetting, sample)
	answer := list(t, Query{})
	assert.Equal(t, 9, answer.WorkloadCount)
	assert.Equal(t, []Definition{
		{"gather_w8", "lookup", 7, "rows,picks"},
		{"scale_fp4", "scale", 2, "count"},
	}, answer.Definitions)
	filtered := list(t, Query{Filter: "width=8, picks<90"})
	assert.Equal(t, []Definition{{"gather_w8", "lookup", 2, "rows,picks"}}, filtered.Definitions)
	assert.Equal(t, "gather_w8", list(t, Query{Definition: "LOOKUP"}).Definition.Name)
	assert.Contains(t, list(t, Query{Limit: 1}).Warnings[0], "offset 1")
}

func TestADefinitionShowsItsSpreadAndWhatToProfile(t *testing.T) {
	answer := list(t, Query{Dataset: sample, Definition: "gather_w8", Limit: 2, Offset: 2})
	assert.Equal(t, 7, answer.WorkloadCount)
	wantInputs := []string{"table: float16[rows, width]", "index: int32[picks]", "by: float32"}
	assert.Equal(t, wantInputs, answer.Definition.Inputs)
	assert.Equal(t, Axis{Name: "width", Value: new(int64(8))}, answer.Axes[1])
	assert.Equal(t, []int64{1, 100, 4000}, []int64{*answer.Axes[2].Min, *answer.Axes[2].Median, *answer.Axes[2].Max})
	assert.Equal(t, []string{"cc-typical", "bb-odd"}, uuids(answer.Workloads), "the odd one has the median bytes")
	assert.Equal(t, []string{"ee", "aa-large", "ab-small"}, uuids(answer.Suggested))
	assert.EqualValues(t, 10*8*2+2*4+2*8*2, *answer.Suggested[2].TensorBytes)

	answer = list(t, Query{Dataset: sample, Definition: "scale_fp4"})
	wantSuggested := []Workload{{UUID: "hh", Axes: "count=64", Reason: "the only shape"}}
	assert.Equal(t, wantSuggested, answer.Suggested, "an unknown dtype has no bytes")
	assert.Equal(t, []string{"hh", "gg-incomplete"}, uuids(answer.Workloads))
}

func TestFilters(t *testing.T) {
	for text, want := range map[string]int{
		"picks=100":           1,
		"picks==100":          1,
		"picks!=100":          6,
		"picks<100":           3,
		"picks <= 100":        4,
		"picks>100,rows<9000": 2,
		"picks>=100":          4,
		"width=9":             0,
	} {
		answer := list(t, Query{Dataset: sample, Definition: "gather_w8", Filter: text})
		assert.Equal(t, want, answer.WorkloadCount, text)
		assert.Equal(t, want == 0, answer.Axes[0].Min == nil && len(answer.Suggested) == 0, text)
	}
}

func TestAHistogramCountsEverySizeOnce(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 1))
		sizes := make([]int64, 1+random.IntN(100))
		for i := range sizes {
			sizes[i] = random.Int64() >> random.IntN(64)
		}
		slices.Sort(sizes)
		buckets := regexp.MustCompile(`\((\d+)\)`).FindAllStringSubmatch(histogram(sizes), -1)
		total := 0
		for _, bucket := range buckets {
			count, _ := strconv.Atoi(bucket[1])
			total += count
		}
		require.Equal(t, len(sizes), total)
		require.LessOrEqual(t, len(buckets), maxBuckets)
	}
}

func TestAWorkloadsArgumentsMakeAHarness(t *testing.T) {
	const header = `{"ids":{"dtype":"I32","shape":[2],"data_offsets":[0,8]}}`
	const blob = "blob/index_2.safetensors"
	root := copyWith(t, blob, func(string) string {
		return string(binary.LittleEndian.AppendUint64(nil, uint64(len(header)))) + header + strings.Repeat("\x00", 8)
	})
	answer := list(t, Query{Dataset: root, UUID: "AB"})
	assert.Empty(t, answer.Warnings)
	assert.Equal(t, []harness.Argument{
		{Name: "table", Dtype: "float16", Shape: []int64{10, 8}, Fill: "random"},
		{Name: "index", Dtype: "int32", Shape: []int64{2}, Path: filepath.Join(root, blob), TensorKey: "ids"},
		{Name: "by", Dtype: "float32", Value: "0.125"},
		{Name: "picked", Dtype: "float16", Shape: []int64{2, 8}, Fill: "zeros"},
	}, answer.Arguments)

	t.Setenv("GPUDIAG_NVCC", filepath.Join(root, "missing"))
	made, err := harness.Create(t.Context(), harness.Request{
		Source:    "../../testdata/harness/kernels.cu",
		Kernel:    "gather",
		Grid:      []int64{1},
		Block:     []int64{8},
		Arch:      "sm_90",
		Arguments: answer.Arguments,
		RunDir:    t.TempDir(),
	})
	require.NoError(t, err)
	assert.Equal(t, *answer.Workloads[0].TensorBytes, made.BufferBytes)
}

func TestWhatAHarnessWouldRefuseIsSaid(t *testing.T) {
	assert.Contains(t, list(t, Query{Dataset: sample, UUID: "ab"}).Warnings[0], "index_2.safetensors is missing")
	pointer := copyWith(t, "blob/index_2.safetensors", func(string) string {
		return "version https://git-lfs.github.com/spec/v1\n"
	})
	assert.Contains(t, list(t, Query{Dataset: pointer, UUID: "ab"}).Warnings[0], "git lfs pull")
	warnings := fmt.Sprint(list(t, Query{Dataset: sample, UUID: "hh"}).Warnings)
	assert.Regexp(t, "x has the dtype float4_e2m1.*order is random integers.*by is a scalar", warnings)
}

func TestUntidyDatasetsGiveTheSameAnswer(t *testing.T) {
	want := list(t, Query{Dataset: sample, Definition: "gather_w8"}).Workloads
	looped := copyWith(t, "workloads/._gather_w8.jsonl", func(string) string { return "\x00\x05" })
	if err := os.Symlink(filepath.Join(looped, "workloads"), filepath.Join(looped, "workloads", "loop")); err != nil {
		t.Log("tested without a loop of links:", err)
	}
	asWindowsText := func(old string) string { return "\ufeff" + strings.ReplaceAll(old, "\n", "\r\n\r\n") }
	otherNumbers := strings.NewReplacer("9000", "9000.0", "4000}", `"4000"}`).Replace
	twice := func(old string) string { return old + old }
	cutOff := func(string) string { return "{" }
	const onlyTheUsual = "Suggestions"
	for root, warns := range map[string]string{
		looped:                                           onlyTheUsual,
		copyWith(t, gatherLines, asWindowsText):          onlyTheUsual,
		copyWith(t, gatherLines, otherNumbers):           onlyTheUsual,
		copyWith(t, gatherLines, twice):                  "7 duplicate workload lines",
		copyWith(t, "definitions/other.json", cutOff):    "other.json is not a definition",
		copyWith(t, scaleDefined, replacing("fp4", "x")): "such as scale_fp4",
	} {
		answer := list(t, Query{Dataset: root, Definition: "gather_w8"})
		assert.Equal(t, want, answer.Workloads)
		assert.Contains(t, answer.Warnings[len(answer.Warnings)-1], warns)
	}
}

func TestErrors(t *testing.T) {
	t.Setenv(rootSetting, "")
	edited := func(name, old, with string) Query {
		return Query{Definition: "gather_w8", Dataset: copyWith(t, name, replacing(old, with))}
	}
	definedTwice := copyWith(t, scaleDefined, replacing("scale_fp4", "gather_w8"))
	manyAxes := strings.Repeat(`"a":{},`, maxMembers)
	for says, query := range map[string]Query{
		"invalid_argument: dataset is not given":     {},
		"not_found: missing does not exist":          {Dataset: "missing"},
		"invalid_argument: .*Pass .*workloads, an":   {Dataset: filepath.Join(sample, gatherLines)},
		"unsupported_format: .*analyze_ncu":          {Dataset: "../../testdata/synthetic.ncu-rep"},
		"unsupported_format: .*no definitions/":      {Dataset: "."},
		"invalid_argument: .*gather_w8; scale_fp4":   {Dataset: sample, Definition: "gemm"},
		"invalid_argument: filter has":               {Dataset: sample, Filter: "rows=1 or 2"},
		"Use these: rows; width; picks.$":            {Dataset: sample, Definition: "gather_w8", Filter: "count=1"},
		"invalid_argument: none of the selected":     {Dataset: sample, Definition: "gather_w8", UUID: "hh"},
		"matches 2 workloads":                        {Dataset: sample, UUID: "a"},
		"malformed: .*lacks an axis":                 {Dataset: sample, UUID: "gg"},
		"malformed: .*both define":                   {Dataset: definedTwice, Definition: "gather_w8"},
		"malformed: line 2 of":                       edited(gatherLines, `"rows": 1300`, `"rows": 13.5`),
		"malformed: line 3 of .*the size -1":         edited(gatherLines, `"rows": 10,`, `"rows": -1,`),
		"malformed: .*shape cannot be a JSON number": edited(gatherDefined, `["picks"]`, `[4]`),
		"malformed: .*not among axes":                edited(gatherDefined, `["picks"]`, `["pick"]`),
		"malformed: .*has no size":                   edited(gatherDefined, `, "value": 8`, ""),
		"too_large: .*more than 256 axes":            edited(gatherDefined, `"axes": {`, `"axes": {`+manyAxes),
	} {
		_, err := List(t.Context(), query)
		assert.Regexp(t, says, err)
	}
}
