package tensorfile

import (
	"bufio"
	"context"
	"io"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/input"
	"gpudiag/analysis/internal/tensor"
)

// allowance is how many bytes the files so far may stand for. It is of the whole dump, or a folder could hold a thousand small bombs.
func (l *loader) allowance() int64 { return freeBytes + maxExpansion*l.fileBytes }

// Content makes a binary file that is no dump readable at any offset, within a dump's limits. The caller calls release.
func Content(ctx context.Context, file *input.File) (content tensor.Blob, release func(), err error) {
	l := &loader{Dump: &Dump{}, ctx: ctx, work: tensor.NewWork(ctx), file: file.Path}
	content, err = l.content(file, false)
	return content, l.Close, err
}

// content goes through the spool if the file is compressed or, being text, is UTF-16.
func (l *loader) content(file *input.File, isText bool) (tensor.Blob, error) {
	if l.fileBytes += file.Size(); !file.Compressed() && (!isText || !file.UTF16()) {
		return l.spool.File(file.Path, file.Size())
	}
	stream, err := file.Stream(l.ctx)
	if err != nil {
		return tensor.Blob{}, err
	}
	defer stream.Close()
	if isText {
		return l.unpack(stream.Text())
	}
	return l.unpack(stream)
}

// inflated is a zip member that can be read at any offset.
func (l *loader) inflated(member tensor.Blob) (plain tensor.Blob, err error) {
	if !member.Deflated {
		return member, nil
	}
	err = member.Read(func(source *io.SectionReader) (err error) {
		plain, err = l.unpack(source)
		return err
	})
	return plain, err
}

func (l *loader) unpack(content io.Reader) (tensor.Blob, error) {
	const step = 1 << 20
	limit := min(l.allowance(), maxUnpackedBytes)
	unpacked, err := l.spool.Add(func(out *bufio.Writer) error {
		for {
			size, err := io.Copy(out, io.LimitReader(content, step))
			switch {
			case err != nil:
				return err
			case l.spool.Size() > limit:
				return analysis.Errorf(analysis.TooLarge, "with %s, the dump unpacks to more than %d MiB. Unpack it first: a plain file may have any size.", l.file, limit>>20)
			case size < step:
				return l.work.Did(int(size))
			}
			if err := l.work.Did(step); err != nil {
				return err
			}
		}
	})
	return unpacked, tensor.Damaged(l.file, err)
}
