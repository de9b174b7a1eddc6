package timelinefixture

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// reportMark starts a real report. A stand-in's report has an export after it.
const reportMark = "NVIDIA Tegra Profiler Report\n"

// standIn really runs the program. Its report is $REPORT, unless the shell code in $BEFORE or $AFTER changes that.
const standIn = `#!/bin/sh
echo "$1" >>"$0.calls"
case "$1" in
--version) echo "NVIDIA Nsight Systems version 1999.1.0" ;;
export) eval "$EXPORTING"; tail -n +2 "$7" >"$6" ;;
profile)
	[ "$2" = --help ] && { echo "$HELP"; exit; }
	while shift; [ "${1#--}" != "$1" ]; do [ "${1%%=*}" = --output ] && output=${1#*=}; done
	output=$(echo "$output" | sed "s/%h/host/; s/%p/$$/").nsys-rep
	eval "$BEFORE"; echo "Collecting data..."
	"$@"; status=$?
	cp "$REPORT" "$output"; eval "$AFTER"; exit $status ;;
esac
`

// Report saves the run as a report that only the stand-in can export.
func (r *Run) Report(t testing.TB) string {
	t.Helper()
	export, err := os.ReadFile(r.Export(t))
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), "synthetic.nsys-rep")
	require.NoError(t, os.WriteFile(path, append([]byte(reportMark), export...), 0o600))
	return path
}

// UseStandIn makes a shell script the nsys that gpudiag finds. calls returns the first argument of each of its runs.
func UseStandIn(t testing.TB) (calls func() []string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "nsys")
	require.NoError(t, os.WriteFile(path, []byte(standIn), 0o700))
	t.Setenv("GPUDIAG_NSYS", path)
	return func() []string {
		text, _ := os.ReadFile(path + ".calls") // there is none before the first run
		return strings.Fields(string(text))
	}
}

// Isolate gives the test a cache and a temporary folder of its own. files lists what they hold.
func Isolate(t testing.TB) (files func() []string) {
	t.Helper()
	root := t.TempDir()
	for _, name := range []string{"HOME", "XDG_CACHE_HOME", "LocalAppData", "TMPDIR", "TMP"} {
		t.Setenv(name, root)
	}
	return func() (paths []string) {
		require.NoError(t, filepath.WalkDir(root, func(path string, entry os.DirEntry, err error) error {
			if err == nil && (!entry.IsDir() || strings.HasPrefix(entry.Name(), "gpudiag-")) {
				paths = append(paths, path)
			}
			return err
		}))
		return paths
	}
}

// OpenMPI returns the words that start two ranks on this machine alone, or skips the test.
// With GPUDIAG_REQUIRE_NVIDIA set it fails the test instead, as a missing nsys does.
func OpenMPI(t testing.TB) []string {
	t.Helper()
	version, _ := exec.CommandContext(t.Context(), "mpirun", "--version").Output() // a failure leaves it empty
	if !strings.Contains(string(version), "Open MPI") {
		if os.Getenv("GPUDIAG_REQUIRE_NVIDIA") != "" {
			t.Fatal("Open MPI's mpirun is required and is not on PATH")
		}
		t.Skip("needs Open MPI's mpirun on PATH (Debian: openmpi-bin)")
	}
	return []string{
		"mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none",
		"--mca", "oob_tcp_if_include", "lo", "--host", "localhost", "-np", "2",
	}
}
