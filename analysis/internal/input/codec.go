package input

import (
	"bufio"
	"bytes"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

const (
	// maxCompressionLayers allows a gzipped .ncu-repz, and stops a file that unpacks to itself.
	maxCompressionLayers = 2
	// maxZstdWindow is the most that the zstd program itself accepts without being told to.
	maxZstdWindow = 128 << 20
)

// A codec undoes one layer of compression.
type codec func(io.Reader) (io.ReadCloser, error)

func codecOf(head []byte) (codec, bool) {
	switch {
	case bytes.HasPrefix(head, []byte{0x1f, 0x8b}):
		return func(r io.Reader) (io.ReadCloser, error) { return gzip.NewReader(bufio.NewReader(r)) }, true
	case bytes.HasPrefix(head, []byte{0x28, 0xb5, 0x2f, 0xfd}), startsWithSkippableFrame(head):
		return openZstd, true
	}
	return nil, false
}

// startsWithSkippableFrame recognises the index that parallel zstd writers put first.
func startsWithSkippableFrame(head []byte) bool {
	return len(head) >= 4 && head[0]&0xf0 == 0x50 && bytes.Equal(head[1:4], []byte{0x2a, 0x4d, 0x18})
}

func openZstd(r io.Reader) (io.ReadCloser, error) {
	// With a concurrency of one the decoder starts no goroutine that could panic out of our reach.
	decoder, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
	if err != nil {
		return nil, err
	}
	return decoder.IOReadCloser(), nil
}
