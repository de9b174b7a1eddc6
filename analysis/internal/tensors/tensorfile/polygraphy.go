package tensorfile

import (
	"bytes"
	"fmt"
	"strings"

	"gpudiag/analysis/internal/input"
	"gpudiag/analysis/internal/tensors/tensor"
)

// A polygraphyReader reads the files of --save-outputs and --save-inputs.
type polygraphyReader struct {
	*loader
	s         *scanner
	content   input.Blob
	runner    string
	iteration int
}

func (l *loader) readPolygraphy(content input.Blob) error {
	return l.scan(content, func(s *scanner) {
		r := &polygraphyReader{loader: l, s: s, content: content}
		if s.peek() == '[' {
			r.iterations(r.tensors)
			return
		}
		seen := map[string]int{}
		r.member("lst", func() { s.array(func() { r.runnerResults(seen) }) })
	})
}

// member reads one key of an object, and skips the others.
func (r *polygraphyReader) member(wanted string, read func()) {
	r.s.object(func(key string) {
		if key == wanted {
			read()
		} else {
			r.s.skip()
		}
	})
}

func (r *polygraphyReader) runnerResults(seen map[string]int) {
	r.s.expect('[')
	name := r.s.text()
	r.runner = name
	seen[name] = seen[name] + 1
	if seen[name] > 1 {
		r.runner = fmt.Sprintf("%s#%d", name, seen[name])
	}
	r.s.expect(',')
	r.iterations(func() { r.member("outputs", r.tensors) })
	r.s.expect(']')
}

func (r *polygraphyReader) iterations(read func()) {
	r.iteration = 0
	r.s.array(func() {
		read()
		r.iteration++
	})
}

func (r *polygraphyReader) tensors() {
	r.s.object(func(name string) {
		if name == "polygraphy_class" || strings.HasPrefix(name, "__polygraphy_encoded_") {
			r.s.skip()
			return
		}
		before := len(r.Tensors)
		if !r.value(name) {
			r.s.check(r.noteUnreadable(name, unreadable("not an array")))
		}
		for _, t := range r.Tensors[before:] {
			t.Runner = r.runner
			t.Iteration = r.iteration
		}
	})
}

// value reads an array or the lazy wrapper around one, and reports whether it found one.
func (r *polygraphyReader) value(name string) (found bool) {
	if r.s.peek() != '{' {
		r.s.skip()
		return false
	}
	r.s.object(func(key string) {
		switch {
		case key == "values":
			found = r.value(name)
		case (key == "array" || key == "tensor") && r.s.peek() == '"':
			found = true
			r.s.check(r.noteUnreadable(name, r.embeddedFile(name)))
		default:
			r.s.skip()
		}
	})
	return found
}

// embeddedFile reads the .npy, .npz or torch.save file in the string at the cursor.
func (r *polygraphyReader) embeddedFile(name string) error {
	r.s.expect('"')
	if t := r.jumpOverNpy(); t != nil {
		t.Name = name
		return r.add(t)
	}
	file, err := r.embeddedBytes()
	if err != nil {
		return err
	}
	head, err := file.Head(2)
	if err != nil {
		return err
	}
	if bytes.Equal(head, []byte("PK")) {
		return r.readZip(name, file)
	}
	return r.readNpy(name, file)
}

// jumpOverNpy works out from a .npy header where its string ends, which saves reading the file twice.
// It returns nil, and does not move, if the string is anything else.
func (r *polygraphyReader) jumpOverNpy() *tensor.Tensor {
	start := r.s.Offset()
	rest := r.s.Left()
	// Only the header is decoded here, so the rest of the file can stand in for the string.
	t, dataStart, err := r.npyTensor(base64Blob(r.content.From(start), rest/4*3))
	if err != nil || t.Check() != nil {
		return nil
	}
	size := dataStart + t.DType.Bytes(t.Shape.Count())
	length := (size + 2) / 3 * 4
	if length >= rest {
		return nil
	}
	r.s.Skip(length)
	if r.s.Byte() != '"' {
		r.s.Skip(start - r.s.Offset())
		return nil
	}
	t.Data = base64Blob(r.content.Slice(start, length), size).From(dataStart)
	return t
}
