package input

import (
	"context"

	"gpudiag/internal/loader"
)

// Load opens a file and parses it. In a server, the model of a large file is kept for later calls,
// so it must not change once parse has returned it, nor use the file.
func Load[M loader.Model](ctx context.Context, path string, parse func(context.Context, *File) (M, error)) (M, error) {
	var file *File
	defer func() {
		if file != nil {
			file.Close()
		}
	}()
	open := func(ctx context.Context) (err error) {
		file, err = Open(ctx, path)
		return err
	}
	build := func(ctx context.Context) (M, error) { return parse(ctx, file) }
	return loader.CachedAfter(ctx, path, open, build)
}
