package tensorfile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/encoding/pickle"
	"gpudiag/analysis/internal/input"
	"gpudiag/analysis/internal/tensors/tensor"
)

// legacyTorchMagic is the pickled number that starts a torch.save file from before PyTorch 1.6.
const legacyTorchMagic = "\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19"

var errNoStorage = errors.New("a tensor lacks its storage")

// allowedGlobals are the names, besides PyTorch's types, that dumps of tensors need. None is ever called.
var allowedGlobals = []string{
	"collections.OrderedDict", "collections.defaultdict", "builtins.list", "builtins.dict", "builtins.set", "builtins.bytes", "_codecs.encode",
	"torch.Size", "torch.device", "torch.Tensor", "torch.storage.UntypedStorage", "torch._tensor._rebuild_from_type_v2",
	"torch._utils._rebuild_tensor", "torch._utils._rebuild_tensor_v2", "torch._utils._rebuild_tensor_v3",
	"torch._utils._rebuild_parameter", "torch._utils._rebuild_parameter_with_state",
	"numpy.ndarray", "numpy.dtype", "numpy.core.multiarray._reconstruct", "numpy.core.multiarray.scalar", "numpy.core.numeric._frombuffer",
}

// renamedModules gives the modules of Python 2 and NumPy 2 one spelling.
var renamedModules = strings.NewReplacer("__builtin__.", "builtins.", "numpy._core.", "numpy.core.")

var storageTypes = map[string]string{
	"FloatStorage": "float32", "DoubleStorage": "float64", "HalfStorage": "float16", "BFloat16Storage": "bfloat16",
	"LongStorage": "int64", "IntStorage": "int32", "ShortStorage": "int16", "CharStorage": "int8", "ByteStorage": "uint8",
	"BoolStorage": "bool", "ComplexFloatStorage": "complex64", "ComplexDoubleStorage": "complex128", "storage.UntypedStorage": "uint8",
}

var complexParts = map[string]tensor.DType{"complex32": tensor.Float16, "complex64": tensor.Float32, "complex128": tensor.Float64}

// torchType reads a global such as torch.HalfStorage or torch.float8_e5m2. parts is 2 for a complex type, and 0 for any other global.
func torchType(global string) (dtype tensor.DType, parts int64) {
	name, inTorch := strings.CutPrefix(global, "torch.")
	if element, isStorage := storageTypes[name]; isStorage {
		name = element
	}
	if part, isComplex := complexParts[name]; isComplex && inTorch {
		return part, 2
	}
	if dtype, known := tensor.DTypeNamed(name); known && inTorch && !dtype.Packed() {
		return dtype, 1
	}
	return 0, 0
}

func isAllowed(global string) bool {
	_, parts := torchType(global)
	return parts > 0 || slices.Contains(allowedGlobals, renamedModules.Replace(global))
}

func (l *loader) unpickle(cursor *input.Cursor) (*pickle.Value, error) {
	value, err := pickle.Load(cursor, isAllowed)
	if forbidden, ok := errors.AsType[*pickle.ForbiddenError](err); ok {
		return nil, analysis.Errorf(analysis.UnsupportedFormat, "%s is a pickle that needs %.100q, which is not plain data; nothing in it was run. Save a dict of dense tensors, or use safetensors.", l.file, forbidden.Name)
	}
	if errors.Is(err, pickle.ErrTooLarge) {
		return nil, analysis.Errorf(analysis.TooLarge, "%s is a pickle of more than %d operations or %d MiB of objects. Save tensors and not lists of numbers, or fewer of them.", l.file, pickle.MaxOperations, pickle.MaxBytes>>20)
	}
	return value, err
}

// readTorchZip reads the archive whose members are in the folder top.
func (l *loader) readTorchZip(prefix string, files archive, top string) error {
	// PyTorch deflates nothing, but a file that was zipped again does, and each view would inflate its storage from the start.
	member := func(name string) (data input.Blob, err error) {
		data, found := files.members[top+name]
		if !found {
			return data, errNoStorage
		}
		files.members[top+name], err = l.inflated(data)
		return files.members[top+name], err
	}
	pickled, err := member("data.pkl")
	if err != nil {
		return err
	}
	walk := &pickleWalk{loader: l, pickled: pickled, storage: func(key string) (input.Blob, error) { return member("data/" + key) }}
	if order, found := files.members[top+"byteorder"]; found {
		word, err := order.Head(8)
		if err != nil {
			return err
		}
		walk.bigEndian = string(word) == "big"
	}
	return walk.pickled.Read(func(source *io.SectionReader) error {
		root, err := l.unpickle(input.NewCursor(l.ctx, source))
		if err != nil {
			return err
		}
		return walk.visit(prefix, root, 0)
	})
}

// readPickleFile reads a bare pickle of NumPy arrays, or the old torch.save format: five pickles, then the storages.
func (l *loader) readPickleFile(content input.Blob) error {
	head, err := content.Head(32)
	if err != nil {
		return err
	}
	const legacyPickles, legacyObject, legacyKeys = 5, 3, 4
	pickles := make([]*pickle.Value, 1)
	if strings.Contains(string(head), legacyTorchMagic) {
		l.Format = "torch"
		pickles = make([]*pickle.Value, legacyPickles)
	}
	storages := map[string]input.Blob{}
	walk := &pickleWalk{loader: l, pickled: content, storage: func(key string) (input.Blob, error) {
		if data, found := storages[key]; found {
			return data, nil
		}
		return input.Blob{}, errNoStorage
	}}
	return content.Read(func(source *io.SectionReader) (err error) {
		cursor := input.NewCursor(l.ctx, source)
		for i := range pickles {
			pickles[i], err = l.unpickle(cursor)
			if err != nil {
				return err
			}
		}
		if len(pickles) == 1 {
			return cmp.Or(walk.visit("", pickles[0], 0), l.noteSurplus("", cursor.Left()))
		}
		widths := storageWidths(pickles[legacyObject])
		for _, key := range pickles[legacyKeys].Items {
			count := cursor.Uint(8)
			if count > uint64(cursor.Left()) || widths[key.Text] == 0 {
				return fmt.Errorf("storage %.40q is cut off or belongs to no tensor", key.Text)
			}
			size := int64(count) * widths[key.Text]
			storages[key.Text] = content.Slice(cursor.Offset(), size)
			cursor.Skip(size)
			if cursor.Err != nil {
				return cursor.Err
			}
		}
		return walk.visit("", pickles[legacyObject], 0)
	})
}

// storageWidths finds the element size of each storage, which the old format needs to tell where the next one starts.
func storageWidths(root *pickle.Value) map[string]int64 {
	widths := map[string]int64{}
	seen := map[*pickle.Value]bool{nil: true}
	for queue := []*pickle.Value{root}; len(queue) > 0; queue = queue[1:] {
		value := queue[0]
		if value.Kind == pickle.PersistentID {
			dtype, parts := torchType(value.Arg(1).Text)
			widths[value.Arg(2).Text] = int64(dtype.Width()) * parts
		}
		for _, inner := range slices.Concat(value.Args, value.Items, []*pickle.Value{value.State}) {
			if !seen[inner] {
				queue = append(queue, inner)
				seen[inner] = true
			}
		}
	}
	return widths
}
