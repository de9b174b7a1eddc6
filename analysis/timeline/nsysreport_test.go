//go:build unix

package timeline

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gpudiag/analysis"
	"gpudiag/internal/guard"
	"gpudiag/internal/loader"
	"gpudiag/internal/ncufixture"
	"gpudiag/internal/seen"
	fixture "gpudiag/internal/timelinefixture"
)

func TestAReportIsExportedOnceIntoTheCache(t *testing.T) {
	calls := fixture.UseStandIn(t)
	kept := fixture.Isolate(t)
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

func TestTheCacheLearnsWhichFilesAnAnswerDependsOn(t *testing.T) {
	fixture.UseStandIn(t)
	fixture.Isolate(t)
	folder := folderOf(t, map[string]string{
		"a.nsys-rep": fixture.Training().Report(t),
		"b.sqlite":   fixture.Training().Export(t),
	})
	record := func(request Request) *seen.Files {
		ctx, files := seen.Record(t.Context())
		_, err := Analyze(ctx, request)
		assert.NoError(t, err)
		return files
	}
	// A file that was just written does not count yet.
	export := Request{Path: filepath.Join(folder, "b.sqlite")}
	require.Eventually(t, func() bool { return record(export).Unchanged() }, time.Minute, 60*time.Millisecond)
	assert.False(t, record(Request{Path: folder, ReadOnly: true}).Unchanged(), "the report may yet be exported")

	isSettled := func() bool { return record(Request{Path: folder}).Unchanged() }
	require.Eventually(t, isSettled, time.Minute, 60*time.Millisecond)
	ofFolder := record(Request{Path: folder})
	ofExport := record(export)
	require.NoError(t, os.WriteFile(filepath.Join(folder, "c"), nil, 0o600))
	assert.Equal(t, []bool{false, true}, []bool{ofFolder.Unchanged(), ofExport.Unchanged()})
	require.NoError(t, os.WriteFile(export.Path+"-wal", []byte("log"), 0o600))
	assert.False(t, ofExport.Unchanged())
}

func TestAFailedExportIsNeverRead(t *testing.T) {
	fixture.UseStandIn(t)
	kept := fixture.Isolate(t)
	path := fixture.Training().Report(t)
	const tooOld = `tail -n +2 "$7" >"$6"; echo "Can't parse message of type X"; echo "Exportation error:"; exit 1`
	const damaged = `echo "Exportation error: Section Table Reference magic number mismatch."; exit 1`
	for script, want := range map[string]string{
		tooOld:   "tool_missing: nsys 1999.1.0 is too old",
		damaged:  "malformed: nsys 1999.1.0 could not read",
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

func TestACancelledExportLeavesNoFileOrProcess(t *testing.T) {
	fixture.UseStandIn(t)
	path := fixture.Training().Report(t)
	pidFile := filepath.Join(t.TempDir(), "pid")
	kept := fixture.Isolate(t)
	t.Setenv("EXPORTING", `echo $$ >"`+pidFile+`.new"; mv "`+pidFile+`.new" "`+pidFile+`"; exec sleep 60`)
	ctx, cancel := context.WithCancel(t.Context())
	ended := guard.Go(func() error { _, err := Analyze(ctx, Request{Path: path}); return err })
	hasStarted := func() bool { _, err := os.Stat(pidFile); return err == nil }
	assert.Eventually(t, hasStarted, time.Minute, 10*time.Millisecond)
	cancel()
	assert.Equal(t, analysis.Cancelled, analysis.Coded(<-ended).Code)
	assert.Empty(t, kept())
	pid, err := strconv.Atoi(strings.TrimSpace(string(contentOf(t, pidFile))))
	require.NoError(t, err)
	assert.ErrorIs(t, syscall.Kill(pid, 0), syscall.ESRCH)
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
	folder := folderOf(t, map[string]string{
		"a.nsys-rep": fixture.Training().Report(t),
		"a.sqlite":   fixture.Training().Export(t),
	})
	require.NoError(t, syscall.Mkfifo(filepath.Join(folder, "pipe"), 0o600))
	require.NoError(t, os.Symlink("loop", filepath.Join(folder, "loop")))
	assert.Len(t, analyzed(t, Request{Path: folder}).Ranks, 1)
	assert.Empty(t, calls())
}

func TestAnOlderExportStandsInForAReportThatCannotBeRead(t *testing.T) {
	fixture.Isolate(t)
	hostOnly := loop(3, func(r *run) { r.Call("cudaMalloc", ms) })
	for class, r := range map[analysis.Class]*run{analysis.Host: fixture.Training(), analysis.Unknown: hostOnly} {
		folder := folderOf(t, map[string]string{"a.nsys-rep": r.Report(t), "a.sqlite": r.Export(t)})
		require.NoError(t, os.Chtimes(filepath.Join(folder, "a.sqlite"), time.Time{}, time.Unix(1, 0)))
		got := analyzed(t, Request{Path: folder, ReadOnly: true})
		assert.Equal(t, class, got.Class)
		assert.Contains(t, joined(got.Warnings), "the export beside it was read")
	}
}

func TestWhatIsNoFileIsLeftOutUnderAnyName(t *testing.T) {
	folder := folderOf(t, map[string]string{"good.sqlite": fixture.Training().Export(t)})
	require.NoError(t, syscall.Mkfifo(filepath.Join(folder, "pipe.sqlite"), 0o600))
	for name, target := range map[string]string{
		"loop.trace.json": "loop.trace.json",
		"zero.nsys-rep":   "/dev/zero",
		"reports":         ".",
		"good.sqlite-wal": "pipe.sqlite",
	} {
		require.NoError(t, os.Symlink(target, filepath.Join(folder, name)))
	}
	got := analyzed(t, Request{Path: folder})
	assert.Len(t, got.Ranks, 1)
	assert.Contains(t, got.Warnings[0],
		"loop.trace.json (invalid_argument); pipe.sqlite (invalid_argument); zero.nsys-rep (invalid_argument)")
}

func TestTheRealNsysExportsItsOwnReport(t *testing.T) {
	nsys := ncufixture.Real(t, "nsys")
	path := filepath.Join(t.TempDir(), "run.nsys-rep")
	ncufixture.Output(t, nsys, "profile", "--trace=cuda", "--sample=none", "--cpuctxsw=none", "--output="+path, "true")
	kept := fixture.Isolate(t)
	report := contentOf(t, path)

	_, err := Analyze(t.Context(), Request{Path: ncufixture.Save(t, "cut", report[:len(report)/2])})
	assert.Equal(t, analysis.Malformed, analysis.Coded(err).Code, err)
	assert.Empty(t, kept())
	got := analyzed(t, Request{Path: ncufixture.Save(t, "old.qdrep.gz", ncufixture.Gzip(t, report))})
	assert.Equal(t, analysis.Unknown, got.Class)
	assert.Contains(t, joined(got.Warnings), "No CUDA events collected")
}

func TestAReportsTraceIsCached(t *testing.T) {
	fixture.UseStandIn(t)
	fixture.Isolate(t)
	r := fixture.Training()
	r.SQL = []string{"CREATE TABLE padding AS SELECT zeroblob(5000000)"}
	path := r.Report(t)
	settled(t, path)
	server := loader.New()
	assert.Same(t, loadedIn(t, server, path), loadedIn(t, server, path))
}
