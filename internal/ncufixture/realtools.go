package ncufixture

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

// Real returns the path of one of NVIDIA's programs on PATH, or skips the test.
// With GPUDIAG_REQUIRE_NVIDIA set it fails the test instead, so that CI cannot pass by skipping.
func Real(t testing.TB, name string) string {
	t.Helper()
	if path, err := exec.LookPath(name); err == nil {
		version, _ := exec.CommandContext(t.Context(), path, "--version").Output()
		if strings.Contains(string(version), "NVIDIA") { // npm-check-updates is called ncu too
			return path
		}
	}
	if os.Getenv("GPUDIAG_REQUIRE_NVIDIA") != "" {
		t.Fatalf("NVIDIA's %s is required and is not on PATH", name)
	}
	t.Skipf("needs NVIDIA's %s on PATH (it runs without a GPU)", name)
	return ""
}

// Output runs a program in the C locale and returns its standard output, failing the test if it fails.
func Output(t testing.TB, program string, args ...string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), program, args...)
	command.Env = append(command.Environ(), "LC_ALL=C")
	output, err := command.Output()
	if err != nil {
		t.Fatalf("%s %v: %v\n%s", program, args, err, output)
	}
	return string(output)
}

// MetricNames returns every full name that the chip has for the counters behind those names.
func MetricNames(t testing.TB, ncu, chip string, names []string) []string {
	t.Helper()
	var counters []string
	for _, name := range names {
		counter, _, _ := strings.Cut(name, ".")
		counters = append(counters, counter)
	}
	list := Output(t, ncu, "--query-metrics-mode", "suffix", "--chip", chip, "--metrics", strings.Join(counters, ","))
	return strings.Fields(list)
}
