package process

import (
	"os"
	"strconv"
	"strings"
	"syscall"
)

// groupAttributes also has the kernel tell the child if we are killed outright.
func groupAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
}

// descendants lists the processes below root. A daemon has lost its parent, and is found by the marker.
func descendants(root int, marker string) []int {
	children := map[int][]int{}
	entries, _ := os.ReadDir("/proc") // without /proc, the process group is all that we can reach
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		parent := parentOf(pid)
		if pid != root && hasMarker(pid, marker) {
			parent = root
		}
		children[parent] = append(children[parent], pid)
	}

	found := []int{root}
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i]]...)
		delete(children, found[i])
	}
	return found[1:]
}

// hasMarker is false for another user's process, which could not be signalled either.
func hasMarker(pid int, marker string) bool {
	return strings.Contains(procFile(pid, "environ"), marker)
}

// parentOf returns 0 for a process that has just ended.
func parentOf(pid int) int {
	// The form is "pid (name) state parent ...", and the name may hold any character.
	stat := procFile(pid, "stat")
	afterName := stat[strings.LastIndexByte(stat, ')')+1:]
	fields := strings.Fields(afterName)
	if len(fields) < 2 {
		return 0
	}
	parent, _ := strconv.Atoi(fields[1])
	return parent
}

// procFile returns "" if the process is gone or the file is not ours to read.
func procFile(pid int, name string) string {
	content, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/" + name)
	return string(content)
}
