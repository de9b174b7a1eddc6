// Package seen records which files an answer rests on, so that it can be given again for as long as they stay as they are.
package seen

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"sync"
	"syscall"
	"time"
)

const (
	// maxFiles bounds a record. Checking more would cost as much as many an answer.
	maxFiles = 10_000
	// A file system's clock moves in ticks, and a second write within one leaves the times as they were.
	// So a file counts only once it is older than a tick: 2 s where times are whole seconds, and else a few milliseconds.
	coarseTick, fineTick = 2100 * time.Millisecond, 50 * time.Millisecond
)

// Files is the record of one call.
type Files struct {
	lock   sync.Mutex
	states map[string]fs.FileInfo // nil for a path that does not exist
	// volatile is set if the answer may change while the files do not.
	volatile bool
}

type key struct{}

// Record starts a record, which the returned context carries.
func Record(ctx context.Context) (context.Context, *Files) {
	files := &Files{states: map[string]fs.FileInfo{}}
	return context.WithValue(ctx, key{}, files), files
}

// Stat is os.Stat, and notes the outcome. Call it before reading the file, or listing the folder.
func Stat(ctx context.Context, path string) (fs.FileInfo, error) {
	info, err := os.Stat(path)
	files, ok := ctx.Value(key{}).(*Files)
	if !ok {
		return info, err
	}
	files.lock.Lock()
	defer files.lock.Unlock()
	switch earlier, known := files.states[path]; {
	case known:
		files.volatile = files.volatile || !isSame(earlier, info)
	case len(files.states) == maxFiles, info != nil && isFresh(info), isUnknown(err):
		files.volatile = true
	default:
		files.states[path] = info
	}
	return info, err
}

// Volatile says that the answer also rests on something that no file shows, such as a program that may yet be installed.
func Volatile(ctx context.Context) {
	if files, ok := ctx.Value(key{}).(*Files); ok {
		files.lock.Lock()
		defer files.lock.Unlock()
		files.volatile = true
	}
}

// Count is how many paths the record holds.
func (f *Files) Count() int {
	f.lock.Lock()
	defer f.lock.Unlock()
	return len(f.states)
}

// Unchanged reports whether the same question would still get the same answer.
func (f *Files) Unchanged() bool {
	f.lock.Lock()
	defer f.lock.Unlock()
	for path, before := range f.states {
		if f.volatile || !isStill(path, before) {
			return false
		}
	}
	return !f.volatile
}

func isStill(path string, before fs.FileInfo) bool {
	now, err := os.Stat(path)
	if isUnknown(err) || !isSame(before, now) {
		return false
	}
	if now == nil || !now.Mode().IsRegular() && !now.IsDir() {
		return true
	}
	// NFS answers a stat from memory for up to a minute after another node wrote the file. Only an open asks the server.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return errors.Is(err, fs.ErrPermission) // it was never read either, or the answer would be volatile
	}
	defer func() { _ = file.Close() }() // nothing was written
	now, _ = file.Stat()
	return isSame(before, now)
}

// isUnknown reports a failure that does not say whether the path exists. An answer may quote it, and it may pass.
func isUnknown(err error) bool {
	return err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR)
}

// isSame also compares the time of the last status change, which a copy that keeps the modification time cannot keep.
func isSame(a, b fs.FileInfo) bool {
	if a == nil || b == nil {
		return a == nil && b == nil
	}
	return os.SameFile(a, b) && a.Size() == b.Size() && a.Mode() == b.Mode() && a.ModTime().Equal(b.ModTime()) && changeTime(a).Equal(changeTime(b))
}

func isFresh(info fs.FileInfo) bool {
	changed, tick := changeTime(info), fineTick
	if changed.Nanosecond() == 0 {
		tick = coarseTick
	}
	return time.Since(changed) < tick
}
