package tensorfile

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strconv"

	"gpudiag/analysis/internal/input"
	"gpudiag/analysis/internal/tensors/tensor"
)

// printedDigits is the default precision of a C++ stream, with which trtexec prints floats.
const printedDigits = 6

// errLongInteger stops the reading of values as floats: trtexec prints a float of seven digits with an exponent.
var errLongInteger = errors.New("an integer of more than six digits")

// readTrtexecOutput reads the file of --exportOutput.
func (l *loader) readTrtexecOutput(content input.Blob) error {
	return l.scan(content, func(s *scanner) { s.array(func() { s.check(l.readTrtexecEntry(s)) }) })
}

func (l *loader) readTrtexecEntry(s *scanner) error {
	t := &tensor.Tensor{}
	s.object(func(key string) {
		var err error
		switch key {
		case "name":
			t.Name = s.text()
		case "dimensions":
			t.Shape, err = parseShape(s.text(), "x")
		case "values":
			err = l.readPrintedValues(s, t)
		default:
			s.skip()
		}
		s.check(err)
	})
	if t.Shape == nil || t.Data.Open == nil {
		return fmt.Errorf("output %q lacks its dimensions or its values", t.Name)
	}
	if count := t.Data.Size / int64(t.DType.Width()); count != t.Shape.Count() {
		return fmt.Errorf("output %q has %d values for the shape %v", t.Name, count, t.Shape)
	}
	return l.add(t)
}

// readPrintedValues reads them as int64 if they can only be integers, and else as float64.
func (l *loader) readPrintedValues(s *scanner, t *tensor.Tensor) (err error) {
	start := s.Offset()
	depth := s.depth
	read := func(dtype tensor.DType, parse func([]byte) (uint64, error)) error {
		s.Err = nil
		s.depth = depth
		s.Skip(start - s.Offset())
		t.DType = dtype
		t.SixDigits = dtype == tensor.Float64
		t.Data, err = l.spool.Add(func(out *bufio.Writer) error { return s.printedValues(out, parse) })
		return err
	}
	if err := read(tensor.Float64, parseShortFloat); !errors.Is(err, errLongInteger) {
		return err
	}
	if err := read(tensor.Int64, parseInteger); !errors.Is(err, strconv.ErrSyntax) && !errors.Is(err, strconv.ErrRange) {
		return err
	}
	return read(tensor.Float64, parseFloat) // another program has saved the file again
}

func (s *scanner) printedValues(out *bufio.Writer, parse func([]byte) (uint64, error)) error {
	s.array(func() {
		if s.peek() == 'F' { // "Final shape is ... reported by the output allocator."
			for s.Err == nil && s.Byte() != '\n' {
				continue
			}
			if s.peek() == ']' {
				return
			}
		}
		bits, err := parse(s.literal())
		s.check(err)
		_, _ = out.Write(binary.LittleEndian.AppendUint64(out.AvailableBuffer(), bits))
	})
	return s.Err
}

func parseInteger(word []byte) (uint64, error) {
	value, err := strconv.ParseInt(string(word), 10, 64)
	return uint64(value), err
}

func parseShortFloat(word []byte) (uint64, error) {
	if digits := bytes.TrimPrefix(word, []byte("-")); len(digits) > printedDigits && !bytes.ContainsFunc(digits, func(r rune) bool { return r < '0' || r > '9' }) {
		return 0, errLongInteger
	}
	return parseFloat(word)
}

func parseFloat(word []byte) (uint64, error) {
	value, err := strconv.ParseFloat(string(word), 64)
	if err != nil && bytes.HasPrefix(bytes.TrimPrefix(word, []byte("-")), []byte("nan")) { // -nan, or Windows' -nan(ind)
		return math.Float64bits(math.NaN()), nil
	}
	if err != nil {
		return 0, fmt.Errorf("%.40q is not a number", string(word))
	}
	return math.Float64bits(value), nil
}
