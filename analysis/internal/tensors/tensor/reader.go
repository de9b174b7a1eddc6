package tensor

import (
	"context"
	"io"
	"slices"
	"sync"

	"gpudiag/analysis/internal/input"
)

// BlockElements keeps both sides' blocks in a core's L2 cache, and system calls rare.
const BlockElements = 32 << 10

var blockPool = sync.Pool{New: func() any { return new([]byte) }}

// Reader gives a tensor's elements in C order and little-endian, however they are stored.
type Reader struct {
	ctx     context.Context
	tensor  *Tensor
	source  io.ReaderAt
	release func()
	block   *[]byte
}

// Open starts reading. The caller closes the reader. Every error has a code.
func (t *Tensor) Open(ctx context.Context) (*Reader, error) {
	if err := input.Cancelled(ctx); err != nil {
		return nil, err
	}
	source, release, err := t.Data.Open()
	if err != nil {
		return nil, Damaged(t.Path, err)
	}
	if t.Strides != nil {
		source = newStridedReader(ctx, t, source)
	}
	block := blockPool.Get().(*[]byte)
	return &Reader{ctx: ctx, tensor: t, source: source, release: release, block: block}, nil
}

// Close releases the file and the last block.
func (r *Reader) Close() {
	r.release()
	blockPool.Put(r.block)
}

// Read gives count elements from index from. They are valid until the next call.
func (r *Reader) Read(from int64, count int) ([]byte, error) {
	dtype := r.tensor.DType
	size := count * dtype.Width()
	if err := input.Cancelled(r.ctx); err != nil {
		return nil, err
	}
	*r.block = slices.Grow((*r.block)[:0], size)
	block := (*r.block)[:size]
	if dtype.Packed() {
		return block, Damaged(r.tensor.Path, r.readNibbles(block, from))
	}
	if err := input.ReadFull(r.source, block, from*int64(dtype.Width())); err != nil {
		return nil, Damaged(r.tensor.Path, err)
	}
	if r.tensor.BigEndian {
		for element := range slices.Chunk(block, dtype.Width()) {
			slices.Reverse(element)
		}
	}
	return block, nil
}

// readNibbles gives each 4-bit element a byte. The low half of a stored byte comes first.
func (r *Reader) readNibbles(block []byte, from int64) error {
	skipped := int(from % 2)
	packed := make([]byte, (skipped+len(block)+1)/2)
	if err := input.ReadFull(r.source, packed, from/2); err != nil {
		return err
	}
	for i := range block {
		nibble := skipped + i
		shift := 4 * (nibble % 2)
		block[i] = packed[nibble/2] >> shift & 0xf
	}
	return nil
}

// EachBlock reads the elements from index from up to index to, in blocks of at most size.
func (t *Tensor) EachBlock(
	ctx context.Context, from, to int64, size int, visit func(at int64, raw []byte) error,
) error {
	reader, err := t.Open(ctx)
	if err != nil {
		return err
	}
	defer reader.Close()
	for at := from; at < to; at += int64(size) {
		raw, err := reader.Read(at, int(min(int64(size), to-at)))
		if err != nil {
			return err
		}
		if err := visit(at, raw); err != nil {
			return err
		}
	}
	return nil
}

// EachBlockPair reads the same elements of two tensors.
func EachBlockPair(
	ctx context.Context, a, b *Tensor, from, to int64, size int, visit func(at int64, rawA, rawB []byte),
) error {
	other, err := b.Open(ctx)
	if err != nil {
		return err
	}
	defer other.Close()
	return a.EachBlock(ctx, from, to, size, func(at int64, rawA []byte) error {
		rawB, err := other.Read(at, len(rawA)/a.DType.Width())
		if err != nil {
			return err
		}
		visit(at, rawA, rawB)
		return nil
	})
}
