//go:build unix

package programs

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gpudiag/analysis"
	fixture "gpudiag/internal/ncufixture"
)

// imaginary has a name that no machine has, so that a real install cannot affect the test.
func imaginary(folders ...string) Program {
	program := Ncu
	program.Name = "imaginary"
	program.folders = folders
	return program
}

func install(t *testing.T, folder, version string) string {
	return fixture.Script(t, folder, "imaginary", "echo Nsight Compute; echo Version "+version)
}

func TestSearchOrder(t *testing.T) {
	root := t.TempDir()
	program := imaginary(root+"/tool-*", "$GPUDIAG_UNSET"+root+"/unset")
	t.Setenv("PATH", root+"/other:"+root+"/path")
	fixture.Script(t, root+"/other", "imaginary", "echo 17.1.0")
	install(t, root+"/unset", "0.0")

	_, err := program.Find(t.Context())
	assert.Equal(t, analysis.ToolMissing, analysis.Coded(err).Code)
	require.ErrorContains(t, err, "other/imaginary is another program")

	expect := func(path, version string) {
		t.Helper()
		found, err := program.Find(t.Context())
		require.NoError(t, err)
		assert.Equal(t, Installed{Path: path, Version: version}, found)
	}
	install(t, root+"/tool-12.9", "12.9")
	expect(install(t, root+"/tool-12.10", "12.10"), "12.10")
	t.Setenv("CUDA_HOME", root+"/cuda")
	expect(install(t, root+"/cuda/bin", "1.0"), "1.0")
	expect(install(t, root+"/path", "2.0"), "2.0")
	t.Setenv("GPUDIAG_IMAGINARY", root+"/set/imaginary")
	_, err = program.Find(t.Context())
	require.ErrorContains(t, err, "GPUDIAG_IMAGINARY is", "a wrong setting must not fall back silently")
	expect(install(t, root+"/set", "3.0"), "3.0")
}

func TestTrtexecVersions(t *testing.T) {
	for banner, want := range map[string]string{
		" [TensorRT v8510]":        "8.5.10",
		" [TensorRT v101303] [b9]": "10.13.3",
		"":                         "",
	} {
		script := "echo '&&&& RUNNING TensorRT.trtexec" + banner + " # trtexec'"
		t.Setenv("GPUDIAG_TRTEXEC", fixture.Script(t, t.TempDir(), "trtexec", script))
		found, err := Trtexec.Find(t.Context())
		require.NoError(t, err)
		assert.Equal(t, want, found.Version)
	}
}

func TestTheRealProgramsAreRecognised(t *testing.T) {
	for _, program := range []Program{Ncu, Nsys, Nvcc} {
		t.Run(program.Name, func(t *testing.T) {
			fixture.Real(t, program.Name)
			found, err := program.Find(t.Context())
			require.NoError(t, err)
			assert.Regexp(t, `^\d+\.\d+`, found.Version)
		})
	}
}
