package tensorfile

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/encoding/pickle"
	"gpudiag/analysis/internal/input"
	"gpudiag/analysis/internal/tensors/tensor"
)

const (
	// maxNesting is deeper than any dump, and ends a container that holds itself.
	maxNesting = 64
	// maxNameBytes is longer than any path of keys in a real dump.
	maxNameBytes = 8 << 10
)

// A pickleWalk finds the tensors in a pickle's dicts, lists and tuples.
type pickleWalk struct {
	*loader
	pickled   input.Blob
	storage   func(key string) (input.Blob, error)
	bigEndian bool
	visits    int
}

func (w *pickleWalk) visit(name string, value *pickle.Value, depth int) error {
	// Shared containers can make a small pickle stand for an endless tree.
	w.visits++
	if depth > maxNesting || w.visits > pickle.MaxOperations || len(name) > maxNameBytes {
		return analysis.Errorf(analysis.TooLarge, "%s nests containers more than %d deep, or repeats them without end. Save a flat dict of tensors.", w.file, maxNesting)
	}
	if err := input.Cancelled(w.ctx); err != nil {
		return err
	}
	switch value.Kind {
	case pickle.List:
		if len(value.Items) > 0 && !slices.ContainsFunc(value.Items, func(item *pickle.Value) bool { return !item.IsNumber() }) {
			w.visits += len(value.Items)
			w.passOver(name) // as token ids often are
			return nil
		}
		for i, item := range value.Items {
			if err := w.visit(joinKey(name, strconv.Itoa(i)), item, depth+1); err != nil {
				return err
			}
		}
	case pickle.Dict:
		return w.visitEntries(name, value, depth)
	case pickle.Call:
		return w.noteUnreadable(name, w.visitCall(name, value, depth))
	case pickle.Int, pickle.Float:
		w.passOver(name)
	default:
	}
	return nil
}

func joinKey(name, key string) string {
	if name == "" {
		return key
	}
	return name + "/" + key
}

func (w *pickleWalk) visitEntries(name string, dict *pickle.Value, depth int) error {
	for i := 0; i+1 < len(dict.Items); i += 2 {
		if err := w.visit(joinKey(name, keyText(dict.Items[i], i/2)), dict.Items[i+1], depth+1); err != nil {
			return err
		}
	}
	return nil
}

// keyText spells a key. One that is no string, integer or tuple of those goes by its place.
func keyText(key *pickle.Value, place int) (text string) {
	parts := []*pickle.Value{key}
	if key.Kind == pickle.List && len(key.Items) <= maxNesting {
		parts = key.Items
	}
	for _, part := range parts {
		switch {
		case len(text) > maxNameBytes: // the walk refuses it
			return text
		case part.Kind == pickle.Int:
			text = joinKey(text, strconv.FormatInt(part.Int, 10))
		case part.Text != "":
			text = joinKey(text, part.Text)
		default:
			return "#" + strconv.Itoa(place)
		}
	}
	return text
}

func (w *pickleWalk) visitCall(name string, call *pickle.Value, depth int) (err error) {
	var t *tensor.Tensor
	switch renamedModules.Replace(call.Text) {
	case "collections.OrderedDict", "collections.defaultdict":
		return w.visitEntries(name, call, depth)
	case "torch._utils._rebuild_parameter", "torch._utils._rebuild_parameter_with_state":
		return w.visit(name, call.Arg(0), depth+1)
	case "torch._tensor._rebuild_from_type_v2": // a tensor with attributes: the function, the class, the function's arguments
		return w.visit(name, &pickle.Value{Kind: pickle.Call, Text: call.Arg(0).Text, Args: call.Arg(2).Items}, depth+1)
	case "torch._utils._rebuild_tensor", "torch._utils._rebuild_tensor_v2":
		t, err = w.torchTensor(call, call.Arg(0).Arg(1), call.Arg(6))
	case "torch._utils._rebuild_tensor_v3":
		t, err = w.torchTensor(call, call.Arg(6), call.Arg(7))
	case "numpy.core.multiarray._reconstruct":
		if call.State == nil {
			return errors.New("a pickled array has no content")
		}
		t, err = w.pickledArray(call.State.Item(2), call.State.Item(1), call.State.Item(3).Int != 0, call.State.Item(4))
	case "numpy.core.numeric._frombuffer":
		t, err = w.pickledArray(call.Arg(1), call.Arg(2), call.Arg(3).Text == "F", call.Arg(0))
	case "numpy.core.multiarray.scalar":
		w.passOver(name)
		return nil
	default:
		return nil
	}
	if err != nil {
		return err
	}
	t.Name = name
	return w.add(t)
}

// torchTensor reads the arguments storage, offset, shape and strides.
func (w *pickleWalk) torchTensor(call, elementType, metadata *pickle.Value) (*tensor.Tensor, error) {
	dtype, parts := torchType(elementType.Text)
	data, err := w.storage(call.Arg(0).Arg(2).Text)
	if err != nil {
		return nil, err
	}
	shape, hasShape := integers(call.Arg(2))
	strides, hasStrides := integers(call.Arg(3))
	offset := call.Arg(1).Int
	if parts == 0 || !hasShape || !hasStrides || offset < 0 || offset > data.Size {
		return nil, errors.New("a tensor lacks its type or its shape, or starts outside its storage")
	}
	if len(metadata.Items) > 0 {
		return nil, unreadable("a lazily negated or conjugated view")
	}
	t := &tensor.Tensor{DType: dtype, Shape: shape, Strides: strides, BigEndian: w.bigEndian, Data: data.From(offset * parts * int64(dtype.Width()))}
	if parts == 2 {
		splitComplex(t)
	}
	return t, nil
}

func integers(list *pickle.Value) ([]int64, bool) {
	numbers := []int64{}
	for _, item := range list.Items {
		if item.Kind != pickle.Int || len(numbers) == tensor.MaxRank {
			return nil, false
		}
		numbers = append(numbers, item.Int)
	}
	return numbers, list.Kind == pickle.List
}

func (w *pickleWalk) pickledArray(dtype, dims *pickle.Value, fortran bool, content *pickle.Value) (*tensor.Tensor, error) {
	shape, hasShape := integers(dims)
	if !hasShape || dtype.State == nil {
		return nil, errors.New("a pickled array lacks its type or its shape")
	}
	data := w.pickled.Slice(content.Offset, content.Size)
	if text := content.Arg(0); content.Kind == pickle.Call { // protocol 2 has no bytes, and writes each as a character
		if w.spool.Size()+text.Size > w.allowance() {
			return nil, fmt.Errorf("it repeats a string of %d bytes too often", text.Size)
		}
		var err error
		data, err = w.spool.Add(func(out *bufio.Writer) error {
			return w.pickled.Slice(text.Offset, text.Size).Read(func(source *io.SectionReader) error {
				cursor := input.NewCursor(w.ctx, source)
				for cursor.Err == nil && cursor.Left() > 0 {
					_ = out.WriteByte(latin1(cursor, cursor.Byte()))
				}
				return cursor.Err
			})
		})
		if err != nil {
			return nil, err
		}
	}
	return w.numpyArray(dtype.State.Item(1).Text+dtype.Arg(0).Text, shape, fortran, data)
}

// latin1 completes the UTF-8 character that starts with first, and which stands for one byte.
func latin1(cursor *input.Cursor, first byte) byte {
	if first < 0x80 {
		return first
	}
	if first&^1 != 0xc2 {
		cursor.Fail(errors.New("an array's text holds a character that is no byte"))
	}
	return first<<6 | cursor.Byte()&0x3f
}
