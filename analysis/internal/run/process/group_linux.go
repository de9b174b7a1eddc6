package process

import (
	"bytes"
	"os"
	"strconv"
	"strings"
	"syscall"
)

// groupAttributes also has the kernel tell the child if we are killed outright.
func groupAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
}

// descendants follows the parents, and finds daemons, which have none left, by the marker in their environment.
func descendants(root int, marker string) []int {
	children := map[int][]int{}
	entries, _ := os.ReadDir("/proc") // without /proc, the process group is all that we can reach
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			parent := parentOf(pid)
			// Another user's environment cannot be read, and that process cannot be signalled either.
			if environment, _ := os.ReadFile("/proc/" + entry.Name() + "/environ"); pid != root && bytes.Contains(environment, []byte(marker)) {
				parent = root
			}
			children[parent] = append(children[parent], pid)
		}
	}
	found := []int{root}
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i]]...)
		delete(children, found[i])
	}
	return found[1:]
}

// parentOf returns 0 for a process that has just ended.
func parentOf(pid int) int {
	stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	// "pid (name) state parent ...", where the name may hold anything.
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	if len(fields) < 2 {
		return 0
	}
	parent, _ := strconv.Atoi(fields[1])
	return parent
}
