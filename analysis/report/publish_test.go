package report

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gpudiag/internal/guard"
	"gpudiag/internal/ncufixture"
)

func filesUnder(t *testing.T, folder string) (paths []string) {
	t.Helper()
	require.NoError(t, fs.WalkDir(os.DirFS(folder), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			paths = append(paths, path)
		}
		return err
	}))
	return paths
}

func filesSaying(text string) []outputFile {
	write := func(out io.Writer) error {
		_, err := io.WriteString(out, text)
		return err
	}
	return []outputFile{{recordName, write}, {pageName, write}, {markdownName, write}}
}

func TestAReportReplacesNothing(t *testing.T) {
	outDir := filepath.Join(t.TempDir(), "new", "out")
	for i, want := range []string{"", "report-2", "report-3"} {
		folder, err := publish(outDir, filesSaying(fmt.Sprint(i)))
		require.NoError(t, err)
		assert.Equal(t, filepath.Join(outDir, want), folder)
	}
	assert.Equal(t, "0", read(t, filepath.Join(outDir, markdownName)))

	used := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(used, "report"), []byte("mine"), 0o644))
	require.NoError(t, os.Mkdir(filepath.Join(used, "report-2"), 0o755))
	written, err := Write(t.Context(), Request{Ncu: everySubject().Ncu, OutDir: used})
	require.NoError(t, err)
	want := []string{"report", "report-3/REPORT.md", "report-3/report.html", "report-3/report.json"}
	assert.Equal(t, want, filesUnder(t, used))
	assert.Equal(t, "mine", read(t, filepath.Join(used, "report")))
	assert.Contains(t, strings.Join(written.Warnings, " "), "out_dir existed")
}

func TestConcurrentCallsEachGetAWholeReport(t *testing.T) {
	const calls = 24
	parent := t.TempDir()
	folders := make([]string, calls)
	jobs := make([]func() error, calls)
	for i := range jobs {
		jobs[i] = func() (err error) {
			folders[i], err = publish(filepath.Join(parent, "out"), filesSaying(fmt.Sprint(i)))
			return err
		}
	}
	require.NoError(t, guard.All(jobs...))
	for i, folder := range folders {
		for _, f := range filesSaying("") {
			assert.Equal(t, fmt.Sprint(i), read(t, filepath.Join(folder, f.name)))
		}
	}
	assert.Len(t, filesUnder(t, parent), 3*calls)
}

func TestAFailedWriteLeavesNothing(t *testing.T) {
	parent := t.TempDir()
	files := filesSaying("whole")
	files[2].write = func(io.Writer) error {
		return &fs.PathError{Op: "write", Path: "x", Err: errors.New("no space left")}
	}
	_, err := publish(filepath.Join(parent, "out"), files)
	require.ErrorContains(t, err, "invalid_argument: the report cannot be written")
	entries, err := os.ReadDir(parent)
	require.NoError(t, err)
	assert.Empty(t, entries)
}

// The test starts itself again, as a process that stops in the middle of the last file and waits to be killed.
func TestAKilledProcessLeavesNoReport(t *testing.T) {
	const (
		outDirVariable = "GPUDIAG_TEST_OUT_DIR"
		signalVariable = "GPUDIAG_TEST_SIGNAL"
	)
	if outDir := os.Getenv(outDirVariable); outDir != "" {
		files := filesSaying("whole")
		files[2].write = func(out io.Writer) error {
			_, err := out.Write(make([]byte, 1<<16)) // more than is buffered
			require.NoError(t, err)
			require.NoError(t, os.WriteFile(os.Getenv(signalVariable), []byte("halfway\n"), 0o644))
			_, _ = io.Copy(io.Discard, os.Stdin)
			return errors.New("not killed")
		}
		_, err := publish(outDir, files)
		require.NoError(t, err)
	}
	for _, name := range []string{"new", "."} {
		parent := t.TempDir()
		signal := filepath.Join(t.TempDir(), "signal")
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), outDirVariable+"="+filepath.Join(parent, name), signalVariable+"="+signal)
		_, err := child.StdinPipe()
		require.NoError(t, err)
		require.NoError(t, child.Start())
		ncufixture.AwaitLine(t, signal)
		require.NoError(t, child.Process.Kill())
		require.Error(t, child.Wait())

		left := filesUnder(t, parent)
		assert.Len(t, left, 3)
		for _, path := range left {
			assert.Regexp(t, `^\.gpudiag-draft-\w+/[\w.]+\.part$`, path)
		}
		folder, err := publish(filepath.Join(parent, name), filesSaying("again"))
		require.NoError(t, err)
		assert.Contains(t, []string{"new", "report"}, filepath.Base(folder), "the name is still free")
	}
}
