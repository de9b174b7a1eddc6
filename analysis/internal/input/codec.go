package input

import (
	"bufio"
	"bytes"
	"encoding/binary"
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

const (
	gzipMagic = "\x1f\x8b"
	zstdMagic = "\x28\xb5\x2f\xfd"
)

func codecOf(head []byte) (codec, bool) {
	switch {
	case bytes.HasPrefix(head, []byte(gzipMagic)):
		return openGzip, true
	case bytes.HasPrefix(head, []byte(zstdMagic)), startsWithSkippableFrame(head):
		return openZstd, true
	}
	return nil, false
}

// startsWithSkippableFrame recognises the index that parallel zstd writers put first.
func startsWithSkippableFrame(head []byte) bool {
	const magic = 0x184d2a50 // with any value in its lowest four bits
	return len(head) >= 4 && binary.LittleEndian.Uint32(head)&^0xf == magic
}

func openGzip(r io.Reader) (io.ReadCloser, error) { return gzip.NewReader(bufio.NewReader(r)) }

func openZstd(r io.Reader) (io.ReadCloser, error) {
	// With a concurrency of one the decoder starts no goroutine that could panic out of our reach.
	decoder, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
	if err != nil {
		return nil, err
	}
	return decoder.IOReadCloser(), nil
}
