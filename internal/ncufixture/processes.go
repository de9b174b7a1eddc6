package ncufixture

import (
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"
)

const (
	// waitLimit is long because it only runs out when a test fails.
	waitLimit    = 20 * time.Second
	pollInterval = 10 * time.Millisecond
)

// await reports whether the condition came true in time.
func await(condition func() bool) bool {
	deadline := time.Now().Add(waitLimit)
	for !condition() {
		if time.Now().After(deadline) {
			return false
		}
		time.Sleep(pollInterval)
	}
	return true
}

// AwaitLine waits until a program has written a whole line to the file, and returns it.
func AwaitLine(t testing.TB, path string) string {
	t.Helper()
	var content []byte
	hasLine := func() bool {
		content, _ = os.ReadFile(path)
		return strings.HasSuffix(string(content), "\n")
	}
	if !await(hasLine) {
		t.Fatalf("nothing was written to %s", path)
	}
	return strings.TrimSpace(string(content))
}

// RequireGone fails the test unless the process ends. A zombie has ended: a container may have no init to reap it.
func RequireGone(t testing.TB, pid string) {
	t.Helper()
	pid = strings.TrimSpace(pid)
	if _, err := strconv.Atoi(pid); err != nil {
		t.Fatalf("%q is not a process id", pid)
	}
	hasEnded := func() bool {
		stat, _ := os.ReadFile("/proc/" + pid + "/stat")
		isZombie := strings.Contains(string(stat), ") Z ")
		return isZombie || exec.CommandContext(t.Context(), "sh", "-c", "kill -0 "+pid).Run() != nil
	}
	if !await(hasEnded) {
		t.Fatalf("process %s is still running", pid)
	}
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
