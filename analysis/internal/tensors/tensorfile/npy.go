package tensorfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gpudiag/analysis/internal/input"
	"gpudiag/analysis/internal/tensors/tensor"
)

const (
	npyMagic = "\x93NUMPY"
	// usualNpyHeaderBytes holds the header of any ordinary shape, so that one read is enough.
	usualNpyHeaderBytes = 256
	// maxNpyHeaderBytes is all that version 1 can have. Only records need more.
	maxNpyHeaderBytes = 1<<16 + 12
	// npyHeadersKept allows for a cache that has another length at each step.
	npyHeadersKept = 4096
)

// The entries of a header, which is a Python dictionary.
var (
	npyDescr   = regexp.MustCompile(`['"]descr['"]\s*:\s*(?:['"]([^'"]*)['"]|\[)`)
	npyFortran = regexp.MustCompile(`['"]fortran_order['"]\s*:\s*(True|False)`)
	npyShape   = regexp.MustCompile(`['"]shape['"]\s*:\s*\(([^)]*)\)`)
)

var numpyTypes = map[string]tensor.DType{
	"b1": tensor.Bool, "?": tensor.Bool, "i1": tensor.Int8, "u1": tensor.Uint8, "i2": tensor.Int16, "u2": tensor.Uint16,
	"i4": tensor.Int32, "u4": tensor.Uint32, "i8": tensor.Int64, "u8": tensor.Uint64,
	"f1": tensor.Float8E5M2, // ml_dtypes gives only this one of its 8-bit floats the kind f
	"f2": tensor.Float16, "f4": tensor.Float32, "f8": tensor.Float64, "c8": tensor.Float32, "c16": tensor.Float64, "V2": tensor.BFloat16,
}

func (l *loader) readNpy(name string, content input.Blob) error {
	t, _, err := l.npyTensor(content)
	if err != nil {
		return err
	}
	t.Name = name
	if err := l.add(t); err != nil {
		return err
	}
	return l.noteSurplus(name, t.Data.Size-t.DType.Bytes(t.Shape.Count()))
}

// npyTensor returns the unchecked tensor, and the offset of its data.
func (l *loader) npyTensor(content input.Blob) (*tensor.Tensor, int64, error) {
	head, err := content.Head(usualNpyHeaderBytes)
	switch {
	case err != nil:
		return nil, 0, err
	case !bytes.HasPrefix(head, []byte(npyMagic)):
		return nil, 0, errors.New("an array does not start as a .npy file does")
	case len(head) < 12:
		return nil, 0, io.ErrUnexpectedEOF
	}
	start := 10 + int64(binary.LittleEndian.Uint16(head[8:]))
	if version := head[6]; version > 1 {
		start = 12 + int64(binary.LittleEndian.Uint32(head[8:]))
	}
	if start > content.Size {
		return nil, 0, io.ErrUnexpectedEOF
	}
	if start > int64(len(head)) {
		head, err = content.Head(min(start, maxNpyHeaderBytes))
		if err != nil {
			return nil, 0, err
		}
	}
	text := head[:min(start, int64(len(head)))]
	header, known := l.npyHeaders[string(text)]
	if !known {
		header, err = parseNpyHeader(string(text))
		if err != nil {
			return nil, 0, err
		}
		if len(l.npyHeaders) < npyHeadersKept && len(text) <= usualNpyHeaderBytes {
			l.npyHeaders[string(text)] = header
		}
	}
	t, err := l.numpyArray(header.descr, slices.Clone(header.shape), header.fortran, content.From(start))
	return t, start, err
}

type npyHeader struct {
	descr   string
	shape   tensor.Shape
	fortran bool
}

func parseNpyHeader(text string) (npyHeader, error) {
	descr := npyDescr.FindStringSubmatch(text)
	fortran := npyFortran.FindStringSubmatch(text)
	dims := npyShape.FindStringSubmatch(text)
	if descr != nil && descr[1] == "" {
		return npyHeader{}, unreadable("an array of records")
	}
	if descr == nil || fortran == nil || dims == nil {
		return npyHeader{}, errors.New("a .npy header lacks descr, fortran_order or shape")
	}
	shape, err := parseShape(strings.ReplaceAll(dims[1], "L", ""), ", ") // Python 2 wrote 3L
	return npyHeader{descr[1], shape, fortran[1] == "True"}, err
}

func (l *loader) numpyArray(descr string, shape tensor.Shape, fortran bool, data input.Blob) (*tensor.Tensor, error) {
	code := strings.TrimLeft(descr, "<>|=")
	dtype, known := numpyTypes[code]
	switch {
	case strings.HasPrefix(code, "O"):
		return nil, unreadable("an array of pickled Python objects")
	case code == "V1":
		return nil, unreadable("of a one-byte type, such as fp8, whose name NumPy did not save")
	case !known:
		return nil, unreadable("of NumPy type " + descr)
	case code == "V2":
		l.warn("NumPy saved a two-byte type without its name (V2). It was read as bfloat16, which np.save writes that way.")
	}
	t := &tensor.Tensor{DType: dtype, Shape: shape, BigEndian: descr[0] == '>', Data: data}
	if fortran {
		reversed := slices.Clone(shape)
		slices.Reverse(reversed)
		t.Strides = reversed.Strides()
		slices.Reverse(t.Strides)
	}
	if code[0] == 'c' {
		splitComplex(t)
	}
	return t, nil
}

// splitComplex gives the real and imaginary parts an axis of their own.
func splitComplex(t *tensor.Tensor) {
	t.Complex = true
	t.Shape = append(t.Shape, 2)
	if t.Strides != nil {
		for axis := range t.Strides {
			t.Strides[axis] *= 2
		}
		t.Strides = append(t.Strides, 1)
	}
}

// parseShape reads sizes that any of the separators divide.
func parseShape(text, separators string) (tensor.Shape, error) {
	shape := tensor.Shape{}
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune(separators, r) }) {
		size, err := strconv.ParseInt(word, 10, 64)
		if err != nil || size < 0 || len(shape) == tensor.MaxRank {
			return nil, fmt.Errorf("%.60q is not a shape", text)
		}
		shape = append(shape, size)
	}
	return shape, nil
}
