package ncufile

import (
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/kernel/ncudata"
	fixture "gpudiag/internal/ncufixture"
)

var update = flag.Bool("update", false, "write the sample reports again")

const (
	testdata       = "../../../../testdata/"
	samplePath     = testdata + "synthetic.ncu-rep"
	fullSamplePath = testdata + "synthetic_full.ncu-rep"
)

func TestTheSamplesAreWhatTheWriterWrites(t *testing.T) {
	samples := map[string]fixture.Report{samplePath: fixture.Sample(), fullSamplePath: fixture.FullSample()}
	for path, report := range samples {
		if *update {
			require.NoError(t, os.WriteFile(path, report.Bytes(), 0o644))
		}
		stored, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.Equal(t, report.Bytes(), stored, "run with -update")
	}
}

// assertSame checks an export against the binary report that it was made from.
func assertSame(t *testing.T, reportPath, exportPath string) {
	t.Helper()
	report, err := Open(t.Context(), reportPath)
	require.NoError(t, err)
	defer report.Close()
	export, err := Open(t.Context(), exportPath)
	require.NoError(t, err)
	defer export.Close()

	assert.Empty(t, export.Warnings)
	require.Len(t, export.Launches, len(report.Launches))
	for position, launch := range report.Launches {
		assert.Equal(t, launch.Kind, export.Launches[position].Kind)
		assert.Equal(t, launch.Grid, export.Launches[position].Grid)
		want, err := report.Results(t.Context(), position, ncudata.Totals)
		require.NoError(t, err)
		got, err := export.Results(t.Context(), position, ncudata.Totals)
		require.NoError(t, err)
		assert.ElementsMatch(t, want.NVTX, got.NVTX)
		for _, quantity := range []ncudata.Quantity{
			ncudata.Duration, ncudata.SMThroughput, ncudata.MemoryThroughput,
			ncudata.Waves, ncudata.GridSize, ncudata.CapabilityMinor,
		} {
			stored := want.Metrics.Number(quantity)
			printed := got.Metrics.Number(quantity)
			assert.Equal(t, stored.Known, printed.Known, quantity)
			assert.InDelta(t, stored.Value, printed.Value, stored.Value*0.005+0.005, quantity)
		}
	}
}

func TestStoredExportsMatchTheSample(t *testing.T) {
	for _, name := range []string{
		"synthetic_details_fr_FR.txt", "synthetic_details_en_US.csv", "synthetic_raw_de_DE.csv",
	} {
		t.Run(name, func(t *testing.T) { assertSame(t, samplePath, testdata+name) })
	}
}

func TestTheRealNcuOpensWhatTheWriterWrites(t *testing.T) {
	ncu := fixture.Real(t, "ncu")
	var mixed []fixture.Result
	for kind := fixture.Kernel; kind <= fixture.Graph; kind++ {
		result := fixture.Sample().Results[kind]
		result.Kind = kind
		result.StartEnd = []string{"epoch:1"}
		mixed = append(mixed, result)
	}
	for name, report := range map[string]fixture.Report{
		"sample":              fixture.Sample(),
		"names defined later": {Results: fixture.Sample().Results, LateNames: true},
		"every kind":          {Results: mixed},
	} {
		path := fixture.Save(t, "synthetic.ncu-rep", report.Bytes())
		for _, page := range []string{"--page details", "--page details --csv", "--page raw", "--page raw --csv"} {
			t.Run(name+" "+page, func(t *testing.T) {
				t.Parallel()
				export := fixture.Output(t, ncu, append([]string{"--import", path}, strings.Fields(page)...)...)
				assertSame(t, path, fixture.Save(t, "export", []byte(export)))
			})
		}
	}
}

func TestFilesOfOtherKindsAreNamed(t *testing.T) {
	for _, c := range []struct {
		content string
		code    analysis.Code
		says    string
	}{
		{"", analysis.Malformed, "is empty"},
		{string(fixture.Report{}.Bytes()), analysis.NoKernels, "no profiled launch"},
		{string(fixture.Sample().Bytes()[10:]), analysis.UnsupportedFormat, "lost its first bytes"},
		{"SQLite format 3\x00....", analysis.UnsupportedFormat, "analyze_timeline"},
		{`{"schemaVersion": 1, "traceEvents": []}`, analysis.UnsupportedFormat, "analyze_timeline"},
		{`{"Layers": []}`, analysis.UnsupportedFormat, "analyze_trt"},
		{"&&&& RUNNING TensorRT.trtexec [TensorRT v100300]\n", analysis.UnsupportedFormat, "analyze_trt"},
		{"\x93NUMPY\x01\x00", analysis.UnsupportedFormat, "inspect_tensors"},
		{"version https://git-lfs.github.com/spec/v1\n", analysis.UnsupportedFormat, "git lfs pull"},
		{"name,age\nada,36\n", analysis.UnsupportedFormat, "text of some other kind"},
	} {
		_, err := Open(t.Context(), fixture.Save(t, "file.ncu-rep", []byte(c.content)))
		require.ErrorContains(t, err, c.says)
		assert.Equal(t, c.code, analysis.Coded(err).Code, err)
	}
}

func TestTheRealNcuOpensTheFullSample(t *testing.T) {
	output := fixture.Output(t, fixture.Real(t, "ncu"), "--import", fullSamplePath, "--page", "raw")
	assert.Regexp(t, `memory_l1_wavefronts_shared\s+(\w+\s+)?1048576`, output)
}
