//go:build unix

package timeline

import (
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gpudiag/analysis"
	"gpudiag/internal/ncufixture"
	fixture "gpudiag/internal/timelinefixture"
)

func TestAReportIsExportedOnceIntoTheCache(t *testing.T) {
	calls, kept := fixture.UseStandIn(t), fixture.Isolate(t)
	path := fixture.Training().Report(t)

	_, err := Analyze(t.Context(), Request{Path: path, ReadOnly: true})
	require.ErrorContains(t, err, "tool_missing: only nsys can read")
	require.ErrorContains(t, err, "nsys export --type sqlite")
	require.Empty(t, slices.Concat(calls(), kept()))

	for _, readOnly := range []bool{false, false, true} {
		assert.Equal(t, analysis.Host, analyzed(t, Request{Path: path, ReadOnly: readOnly}).Class)
	}
	assert.Equal(t, []string{"--version", "export"}, calls())
	require.Len(t, kept(), 1)
	cache, err := os.Stat(filepath.Dir(kept()[0]))
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o700), cache.Mode().Perm())
	beside, _ := os.ReadDir(filepath.Dir(path))
	assert.Len(t, beside, 1)

	require.NoError(t, os.Rename(launchBound().Report(t), path))
	assert.Equal(t, analysis.Launch, analyzed(t, Request{Path: path}).Class, "a changed report is exported again")
}

func TestAFailedExportIsNeverRead(t *testing.T) {
	fixture.UseStandIn(t)
	kept := fixture.Isolate(t)
	path := fixture.Training().Report(t)
	for script, want := range map[string]string{
		`tail -n +2 "$7" >"$6"; echo "Can't parse message of type X"; echo "Exportation error:"; exit 1`: "tool_missing: nsys 1999.1.0 is too old",
		`echo "Exportation error: Section Table Reference magic number mismatch."; exit 1`:               "malformed: nsys 1999.1.0 could not read",
		`exit 0`: "malformed",
	} {
		t.Setenv("EXPORTING", script)
		_, err := Analyze(t.Context(), Request{Path: path})
		require.ErrorContains(t, err, want)
		assert.Empty(t, kept())
	}
	t.Setenv("GPUDIAG_NSYS", "/no/such/nsys")
	_, err := Analyze(t.Context(), Request{Path: path})
	require.ErrorContains(t, err, "tool_missing: only nsys can read")
}

func TestWithoutACacheFolderTheExportIsRemoved(t *testing.T) {
	fixture.UseStandIn(t)
	kept := fixture.Isolate(t)
	t.Setenv("HOME", "")
	t.Setenv("XDG_CACHE_HOME", "")
	assert.Equal(t, analysis.Host, analyzed(t, Request{Path: fixture.Training().Report(t)}).Class)
	assert.Empty(t, kept())
}

func TestAReportAndItsExportAreOneRankAndAPipeIsNone(t *testing.T) {
	calls := fixture.UseStandIn(t)
	folder := folderOf(t, map[string]string{"a.nsys-rep": fixture.Training().Report(t), "a.sqlite": fixture.Training().Export(t)})
	require.NoError(t, syscall.Mkfifo(filepath.Join(folder, "pipe"), 0o600))
	require.NoError(t, os.Symlink("loop", filepath.Join(folder, "loop")))
	assert.Len(t, analyzed(t, Request{Path: folder}).Ranks, 1)
	assert.Empty(t, calls())
}

func TestTheRealNsysExportsItsOwnReport(t *testing.T) {
	nsys, path := ncufixture.Real(t, "nsys"), filepath.Join(t.TempDir(), "run.nsys-rep")
	ncufixture.Output(t, nsys, "profile", "--trace=cuda", "--sample=none", "--cpuctxsw=none", "--output="+path, "true")
	kept, report := fixture.Isolate(t), contentOf(t, path)

	_, err := Analyze(t.Context(), Request{Path: ncufixture.Save(t, "cut", report[:len(report)/2])})
	assert.Equal(t, analysis.Malformed, analysis.Coded(err).Code, err)
	assert.Empty(t, kept())
	got := analyzed(t, Request{Path: ncufixture.Save(t, "old.qdrep.gz", ncufixture.Gzip(t, report))})
	assert.Equal(t, analysis.Unknown, got.Class)
	assert.Contains(t, joined(got.Warnings), "No CUDA events collected")
}
