package capture

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// The capability bits that the driver accepts for reading counters. Older drivers know only the first.
const (
	capSysAdmin = 21
	capPerfmon  = 38
)

// accessHint says which of the remedies for locked counters fits this Linux machine, as a
// sentence with a leading space, or "" if nothing points to one. root is "/" outside tests.
func accessHint(root string) string {
	read := func(path string) string {
		data, _ := os.ReadFile(filepath.Join(root, path)) // a file that is not there tells nothing
		return string(data)
	}
	exists := func(path string) bool {
		_, err := os.Stat(filepath.Join(root, path))
		return err == nil
	}
	if strings.Contains(strings.ToLower(read("proc/sys/kernel/osrelease")), "microsoft") {
		return " This is WSL, so the Windows host's setting decides."
	}
	capabilities, err := strconv.ParseUint(valueAfter(read("proc/self/status"), "CapEff:"), 16, 64)
	privileged := capabilities&(1<<capSysAdmin|1<<capPerfmon) != 0
	adminOnly := valueAfter(read("proc/driver/nvidia/params"), "RmProfilingAdminOnly:")
	switch {
	case err != nil || privileged || adminOnly == "0":
		return ""
	case exists(".dockerenv") || exists("run/.containerenv") || exists("var/run/secrets/kubernetes.io"):
		return " This is a container without the SYS_ADMIN capability, so sudo inside it will not help."
	case adminOnly == "1":
		return " This machine's driver keeps the counters for administrators (RmProfilingAdminOnly is 1), and this process is not one."
	}
	return ""
}

// valueAfter returns the rest of the line that starts with key.
func valueAfter(text, key string) string {
	for line := range strings.Lines(text) {
		if value, ok := strings.CutPrefix(line, key); ok {
			return strings.TrimSpace(value)
		}
	}
	return ""
}
