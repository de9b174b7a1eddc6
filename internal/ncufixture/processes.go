package ncufixture

import (
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"
)

// patience is long because it only runs out when a test fails.
const patience = 20 * time.Second

// AwaitLine waits until a program has written a whole line to the file, and returns it.
func AwaitLine(t testing.TB, path string) string {
	t.Helper()
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if content, _ := os.ReadFile(path); strings.HasSuffix(string(content), "\n") {
			return strings.TrimSpace(string(content))
		}
	}
	t.Fatalf("nothing was written to %s", path)
	return ""
}

// RequireGone fails the test unless the process ends. A zombie has ended: a container may have no init to reap it.
func RequireGone(t testing.TB, pid string) {
	t.Helper()
	pid = strings.TrimSpace(pid)
	if _, err := strconv.Atoi(pid); err != nil {
		t.Fatalf("%q is not a process id", pid)
	}
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		stat, _ := os.ReadFile("/proc/" + pid + "/stat")
		if strings.Contains(string(stat), ") Z ") || exec.CommandContext(t.Context(), "sh", "-c", "kill -0 "+pid).Run() != nil {
			return
		}
	}
	t.Fatalf("process %s is still running", pid)
}

// Script writes an executable shell script into folder.
func Script(t testing.TB, folder, name, body string) string {
	t.Helper()
	path := folder + "/" + name
	if err := os.MkdirAll(folder, 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte("#!/bin/sh\n"+body+"\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	return path
}
