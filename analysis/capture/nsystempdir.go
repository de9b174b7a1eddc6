package capture

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

// withPrivateTempDir gives nsys a temporary folder that we can remove. When it is stopped, it leaves its raw data
// there, environment included. The program keeps its own TMPDIR, where frameworks cache compiled code.
func withPrivateTempDir(target Target, nsysOptions options) (_ Target, _ options, remove func()) {
	programTempDir := cmp.Or(target.Env["TMPDIR"], os.TempDir())
	if !canRedirectTempDir(target, nsysOptions, programTempDir) {
		return target, nsysOptions, func() {}
	}
	private, err := os.MkdirTemp(programTempDir, "gpudiag-nsys-")
	if err != nil {
		return target, nsysOptions, func() {} // nsys will report it, if it matters
	}

	env := map[string]string{}
	maps.Copy(env, target.Env)
	env["TMPDIR"] = private
	target.Env = env
	remove = func() { _ = os.RemoveAll(private) } // nothing more can be done about a failure
	return target, nsysOptions.with("--env-var=TMPDIR=" + programTempDir), remove
}

func canRedirectTempDir(target Target, nsysOptions options, programTempDir string) bool {
	switch {
	case runtime.GOOS == "windows": // it has no TMPDIR
		return false
	case len(target.Launcher) > 0: // other nodes would lack the folder
		return false
	case nsysOptions.has("--env-var"): // nsys takes that option only once
		return false
	case strings.Contains(programTempDir, ","): // --env-var splits at commas
		return false
	}
	return filepath.IsAbs(programTempDir)
}
