package tensorfile

import (
	"bufio"
	"cmp"
	"context"
	"io"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/input"
	"gpudiag/analysis/internal/tensors/tensor"
)

// allowance is how many bytes the files so far may stand for. It is of the whole dump, or a folder could hold a thousand small bombs.
func (l *loader) allowance() int64 { return freeBytes + maxExpansion*l.fileBytes }

// Content makes a binary file that is no dump readable at any offset, within a dump's limits. The caller calls release.
func Content(ctx context.Context, file *input.File) (content input.Blob, release func(), err error) {
	l := &loader{Dump: &Dump{spool: tensor.NewSpool()}, ctx: ctx, file: file.Path}
	content, err = l.content(file, false)
	return content, l.Close, err
}

// content goes through the spool if the file is compressed or, being text, is UTF-16.
func (l *loader) content(file *input.File, isText bool) (input.Blob, error) {
	l.fileBytes += file.Size()
	if !file.Compressed() && (!isText || !file.UTF16()) {
		return l.spool.File(file.Path, file.Size())
	}
	stream, err := file.Stream(l.ctx)
	if err != nil {
		return input.Blob{}, err
	}
	defer stream.Close()
	if isText {
		return l.unpack(stream.Text(), stream.StoredLeft)
	}
	return l.unpack(stream, stream.StoredLeft)
}

// inflated is a zip member that can be read at any offset.
func (l *loader) inflated(member input.Blob) (plain input.Blob, err error) {
	if !member.Deflated {
		return member, nil
	}
	if err := l.checkUnpacked(member.Size, 0); err != nil {
		return plain, err
	}
	err = member.Read(func(source *io.SectionReader) (err error) {
		plain, err = l.unpack(source, func() int64 { return 0 })
		return err
	})
	return plain, err
}

// unpack gives no allowance for the part of the file that is still unread, so that a large bomb ends as soon as a small one.
func (l *loader) unpack(content io.Reader, unread func() int64) (input.Blob, error) {
	const step = 1 << 20
	unpacked, err := l.spool.Add(func(out *bufio.Writer) error {
		for size := int64(step); size == step; {
			var err error
			size, err = io.Copy(out, io.LimitReader(content, step))
			if err = cmp.Or(err, l.checkUnpacked(0, unread()), input.Cancelled(l.ctx)); err != nil {
				return err
			}
		}
		return nil
	})
	return unpacked, tensor.Damaged(l.file, err)
}

// checkUnpacked fails if the spool has no room for more bytes.
func (l *loader) checkUnpacked(more, unread int64) error {
	if limit := min(l.allowance()-maxExpansion*unread, maxUnpackedBytes); more > limit-l.spool.Size() {
		return analysis.Errorf(analysis.TooLarge, "with %s, the dump unpacks to more than %d MiB. Unpack it first: a plain file may have any size.", l.file, limit>>20)
	}
	return nil
}
