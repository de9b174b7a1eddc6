// Package seen records which files a model rests on, so that it can be used for as long as they stay as they are.
package seen

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"sync"
	"syscall"
	"time"
)

const (
	// maxFiles bounds a record. Checking more would cost as much as reading many a file.
	maxFiles = 10_000
	// bytesPerFile is a path and its status.
	bytesPerFile = 400
	// A file system's clock moves in ticks, and a second write within one leaves the times as they were.
	// So a file counts only once it is older than a tick.
	fineTick = 50 * time.Millisecond
	// coarseTick is for a file system whose times are whole seconds. FAT's move in twos.
	coarseTick = 2100 * time.Millisecond
)

// Files is the record of what one model was made of.
type Files struct {
	// outer is the record of the model that this one goes into, if any. It gets all that this one gets.
	outer *Files

	lock   sync.Mutex
	states map[string]fs.FileInfo // nil for a path that does not exist
	// volatile is set if the model may change while the files do not.
	volatile bool
}

type key struct{}

// Record starts a record, which the returned context carries.
func Record(ctx context.Context) (context.Context, *Files) {
	files := &Files{outer: recordOf(ctx), states: map[string]fs.FileInfo{}}
	return context.WithValue(ctx, key{}, files), files
}

// Unrecorded is the context for reading a working copy, on which nothing rests that does not rest on its original.
func Unrecorded(ctx context.Context) context.Context {
	return context.WithValue(ctx, key{}, (*Files)(nil))
}

func recordOf(ctx context.Context) *Files {
	files, _ := ctx.Value(key{}).(*Files)
	return files
}

// Stat is os.Stat, and notes the outcome. Call it before reading the file, or listing the folder.
func Stat(ctx context.Context, path string) (fs.FileInfo, error) {
	info, err := os.Stat(path)
	if isUnknown(err) || (info != nil && isFresh(info)) {
		Volatile(ctx)
	}
	for files := recordOf(ctx); files != nil; files = files.outer {
		files.note(path, info)
	}
	return info, err
}

// Include adds the record of a model that is used again without reading its files.
func Include(ctx context.Context, earlier *Files) {
	for path, info := range earlier.snapshot() {
		for files := recordOf(ctx); files != nil; files = files.outer {
			files.note(path, info)
		}
	}
}

// Volatile says that the model also rests on something that no file shows, such as a program that may yet be installed.
func Volatile(ctx context.Context) {
	for files := recordOf(ctx); files != nil; files = files.outer {
		files.lock.Lock()
		files.volatile = true
		files.lock.Unlock()
	}
}

func (f *Files) note(path string, info fs.FileInfo) {
	f.lock.Lock()
	defer f.lock.Unlock()
	earlier, known := f.states[path]
	switch {
	case known:
		f.volatile = f.volatile || !isSame(earlier, info)
	case len(f.states) == maxFiles:
		f.volatile = true
	default:
		f.states[path] = info
	}
}

func (f *Files) snapshot() map[string]fs.FileInfo {
	f.lock.Lock()
	defer f.lock.Unlock()
	return maps.Clone(f.states)
}

// MemoryBytes estimates what the record itself takes.
func (f *Files) MemoryBytes() int64 {
	f.lock.Lock()
	defer f.lock.Unlock()
	return int64(len(f.states)) * bytesPerFile
}

// Unchanged reports whether the files would still give the same model.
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
	// NFS answers a stat from memory for up to a minute after another node wrote the file.
	// Only an open asks the server.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return errors.Is(err, fs.ErrPermission) // it was never read either, or the record would be volatile
	}
	defer func() { _ = file.Close() }() // nothing was written
	now, _ = file.Stat()
	return isSame(before, now)
}

// isUnknown reports a failure that does not say whether the path exists. A model may quote it, and it may pass.
func isUnknown(err error) bool {
	return err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR)
}

// isSame also compares the time of the last status change, which a copy that keeps the modification time cannot keep.
func isSame(a, b fs.FileInfo) bool {
	if a == nil || b == nil {
		return a == nil && b == nil
	}
	return os.SameFile(a, b) &&
		a.Size() == b.Size() &&
		a.Mode() == b.Mode() &&
		a.ModTime().Equal(b.ModTime()) &&
		changeTime(a).Equal(changeTime(b))
}

func isFresh(info fs.FileInfo) bool {
	changed := changeTime(info)
	tick := fineTick
	if changed.Nanosecond() == 0 {
		tick = coarseTick
	}
	return time.Since(changed) < tick
}
