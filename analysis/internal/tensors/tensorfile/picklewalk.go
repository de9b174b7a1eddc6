package tensorfile

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/encoding/pickle"
	"gpudiag/analysis/internal/input"
	"gpudiag/analysis/internal/tensors/tensor"
)

// A pickleWalk finds the tensors in a pickle's dicts, lists and tuples.
type pickleWalk struct {
	*dumpReader
	pickled   input.Blob
	storage   func(key string) (input.Blob, error)
	bigEndian bool
	visits    int
}

func (w *pickleWalk) visit(name string, value *pickle.Value, depth int) error {
	// Shared containers can make a small pickle stand for an endless tree.
	w.visits++
	if depth > maxNesting || w.visits > pickle.MaxOperations || len(name) > maxNameBytes {
		return analysis.Errorf(analysis.TooLarge,
			"%s nests containers more than %d deep, or repeats them without end. Save a flat dict of tensors.",
			w.file, maxNesting)
	}
	if err := input.Cancelled(w.ctx); err != nil {
		return err
	}
	switch value.Kind {
	case pickle.List:
		return w.visitItems(name, value.Items, depth)
	case pickle.Dict:
		return w.visitEntries(name, value, depth)
	case pickle.Call:
		return w.tolerateUnreadable(name, w.visitCall(name, value, depth))
	case pickle.Int, pickle.Float:
		w.addSkipped(name)
	default:
	}
	return nil
}

func (w *pickleWalk) visitItems(name string, items []*pickle.Value, depth int) error {
	isNotNumber := func(item *pickle.Value) bool { return !item.IsNumber() }
	if len(items) > 0 && !slices.ContainsFunc(items, isNotNumber) { // token ids, often
		w.visits += len(items)
		w.addSkipped(name)
		return nil
	}
	for i, item := range items {
		if err := w.visit(joinKey(name, strconv.Itoa(i)), item, depth+1); err != nil {
			return err
		}
	}
	return nil
}

func (w *pickleWalk) visitEntries(name string, dict *pickle.Value, depth int) error {
	for entry := range len(dict.Items) / 2 {
		key := dict.Items[2*entry]
		value := dict.Items[2*entry+1]
		if err := w.visit(joinKey(name, keyText(key, entry)), value, depth+1); err != nil {
			return err
		}
	}
	return nil
}

func joinKey(name, key string) string {
	if name == "" {
		return key
	}
	return name + "/" + key
}

// keyText spells a key. One that is no string, integer or tuple of those is named by its entry's index.
func keyText(key *pickle.Value, entry int) string {
	parts := []*pickle.Value{key}
	if key.Kind == pickle.List && len(key.Items) <= maxNesting {
		parts = key.Items
	}
	text := ""
	for _, part := range parts {
		switch {
		case len(text) > maxNameBytes: // the walk refuses it
			return text
		case part.Kind == pickle.Int:
			text = joinKey(text, strconv.FormatInt(part.Int, 10))
		case part.Text != "":
			text = joinKey(text, part.Text)
		default:
			return "#" + strconv.Itoa(entry)
		}
	}
	return text
}

func (w *pickleWalk) visitCall(name string, call *pickle.Value, depth int) error {
	var t *tensor.Tensor
	var err error
	switch renamedModules.Replace(call.Text) {
	case "collections.OrderedDict", "collections.defaultdict":
		return w.visitEntries(name, call, depth)
	case "torch._utils._rebuild_parameter", "torch._utils._rebuild_parameter_with_state":
		return w.visit(name, call.Arg(0), depth+1)
	case "torch._tensor._rebuild_from_type_v2": // (function, class, the function's arguments, attributes)
		inner := &pickle.Value{Kind: pickle.Call, Text: call.Arg(0).Text, Args: call.Arg(2).Items}
		return w.visit(name, inner, depth+1)
	case "torch._utils._rebuild_tensor", "torch._utils._rebuild_tensor_v2": // the seventh argument is the metadata
		t, err = w.torchTensor(call, call.Arg(0).Arg(storageTypeArg), call.Arg(6))
	case "torch._utils._rebuild_tensor_v3": // the type comes before the metadata
		t, err = w.torchTensor(call, call.Arg(6), call.Arg(7))
	case "numpy.core.multiarray._reconstruct":
		t, err = w.reconstructedArray(call.State)
	case "numpy.core.numeric._frombuffer": // (content, type, shape, order)
		t, err = w.pickledArray(call.Arg(1), call.Arg(2), call.Arg(0), call.Arg(3).Text == "F")
	case "numpy.core.multiarray.scalar":
		w.addSkipped(name)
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

// torchTensor reads a call whose first arguments are (storage, offset, shape, strides).
func (w *pickleWalk) torchTensor(call, typeName, metadata *pickle.Value) (*tensor.Tensor, error) {
	storage, err := w.storage(call.Arg(0).Arg(storageKeyArg).Text)
	if err != nil {
		return nil, err
	}
	element, hasType := torchTypeNamed(typeName.Text)
	offset := call.Arg(1).Int
	shape, hasShape := integers(call.Arg(2))
	strides, hasStrides := integers(call.Arg(3))
	isComplete := hasType && hasShape && hasStrides
	if !isComplete || offset < 0 || offset > storage.Size {
		return nil, errors.New("a tensor has no type or shape, or starts outside its storage")
	}
	if len(metadata.Items) > 0 {
		return nil, unreadableError("a lazily negated or conjugated view")
	}
	t := &tensor.Tensor{
		DType:     element.dtype,
		Shape:     shape,
		Strides:   strides,
		BigEndian: w.bigEndian,
		Data:      storage.From(offset * element.elementBytes()),
	}
	if element.isComplex {
		t.SplitComplex()
	}
	return t, nil
}

// integers reads a shape or strides.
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

// reconstructedArray reads the state (version, shape, type, is Fortran order, content).
func (w *pickleWalk) reconstructedArray(state *pickle.Value) (*tensor.Tensor, error) {
	if state == nil {
		return nil, errors.New("a pickled array has no content")
	}
	return w.pickledArray(state.Item(2), state.Item(1), state.Item(4), state.Item(3).Int != 0)
}

func (w *pickleWalk) pickledArray(dtype, dims, content *pickle.Value, fortran bool) (*tensor.Tensor, error) {
	shape, hasShape := integers(dims)
	if !hasShape || dtype.State == nil {
		return nil, errors.New("a pickled array has no type or shape")
	}
	data, err := w.pickledBytes(content)
	if err != nil {
		return nil, err
	}
	byteOrder := dtype.State.Item(1).Text
	typeCode := dtype.Arg(0).Text
	return w.numpyArray(npyHeader{descr: byteOrder + typeCode, shape: shape, fortran: fortran}, data)
}

func (w *pickleWalk) pickledBytes(content *pickle.Value) (input.Blob, error) {
	if content.Kind != pickle.Call {
		return w.pickled.Slice(content.Offset, content.Size), nil
	}
	// Protocol 2 writes bytes as _codecs.encode(text, "latin1").
	text := content.Arg(0)
	if w.spool.Size()+text.Size > w.maxExpandedBytes() {
		return input.Blob{}, fmt.Errorf("it repeats a string of %d bytes too often", text.Size)
	}
	return w.spoolLatin1(w.pickled.Slice(text.Offset, text.Size), readUTF8Character)
}
