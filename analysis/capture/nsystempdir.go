package capture

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

// withScratch gives nsys a temporary folder that we can remove: when it is stopped, it leaves its raw
// stream there, environment and all. The program keeps its own TMPDIR, where frameworks cache compiled code.
// A launcher's other nodes would lack the folder, so then nothing changes.
func withScratch(target Target, chosen options) (_ Target, _ options, remove func()) {
	own := cmp.Or(target.Env["TMPDIR"], os.TempDir())
	if len(target.Launcher) > 0 || chosen.has("--env-var") || strings.Contains(own, ",") || !filepath.IsAbs(own) || runtime.GOOS == "windows" {
		return target, chosen, func() {}
	}
	scratch, err := os.MkdirTemp(own, "gpudiag-nsys-")
	if err != nil {
		return target, chosen, func() {} // nsys will say so, if it matters
	}
	env := map[string]string{}
	maps.Copy(env, target.Env)
	env["TMPDIR"], target.Env = scratch, env
	return target, chosen.with("--env-var=TMPDIR=" + own), func() { _ = os.RemoveAll(scratch) } // nothing more can be done about it
}
