package tensorfile

import (
	"errors"
	"io"
	"slices"
	"strings"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/encoding/pickle"
	"gpudiag/analysis/internal/input"
)

// allowedGlobals are the names, besides PyTorch's types, that dumps of tensors need. None is ever called.
var allowedGlobals = []string{
	"_codecs.encode",
	"builtins.bytes",
	"builtins.dict",
	"builtins.list",
	"builtins.set",
	"collections.OrderedDict",
	"collections.defaultdict",
	"numpy.core.multiarray._reconstruct",
	"numpy.core.multiarray.scalar",
	"numpy.core.numeric._frombuffer",
	"numpy.dtype",
	"numpy.ndarray",
	"torch.Size",
	"torch.Tensor",
	"torch._tensor._rebuild_from_type_v2",
	"torch._utils._rebuild_parameter",
	"torch._utils._rebuild_parameter_with_state",
	"torch._utils._rebuild_tensor",
	"torch._utils._rebuild_tensor_v2",
	"torch._utils._rebuild_tensor_v3",
	"torch.device",
	"torch.storage.UntypedStorage",
}

// renamedModules gives the modules of Python 2 and NumPy 2 one spelling.
var renamedModules = strings.NewReplacer("__builtin__.", "builtins.", "numpy._core.", "numpy.core.")

func isAllowedGlobal(global string) bool {
	_, isType := torchTypeNamed(global)
	return isType || slices.Contains(allowedGlobals, renamedModules.Replace(global))
}

func (r *dumpReader) unpickle(cursor *input.Cursor) (*pickle.Value, error) {
	value, err := pickle.Load(cursor, isAllowedGlobal)
	if forbidden, ok := errors.AsType[*pickle.ForbiddenError](err); ok {
		return nil, analysis.Errorf(analysis.UnsupportedFormat,
			"%s is a pickle that needs %.100q, which is not plain data. Nothing in it was run. "+
				"Save a dict of dense tensors, or use safetensors.", r.file, forbidden.Name)
	}
	if errors.Is(err, pickle.ErrTooLarge) {
		return nil, analysis.Errorf(analysis.TooLarge,
			"%s is a pickle of more than %d operations or %d MiB of objects. "+
				"Save fewer tensors, and save lists of numbers as tensors.",
			r.file, pickle.MaxOperations, pickle.MaxBytes>>20)
	}
	return value, err
}

// readPickleFile reads a bare pickle of NumPy arrays, or the legacy torch.save format.
func (r *dumpReader) readPickleFile(content input.Blob) error {
	head, err := content.Head(legacyTorchMagicWithin)
	if err != nil {
		return err
	}
	return content.Read(func(source *io.SectionReader) error {
		cursor := input.NewCursor(r.ctx, source)
		if strings.Contains(string(head), legacyTorchMagic) {
			return r.readLegacyTorch(content, cursor)
		}
		root, err := r.unpickle(cursor)
		if err != nil {
			return err
		}
		walk := &pickleWalk{dumpReader: r, pickled: content, storage: storagesIn(nil)}
		if err := walk.visit("", root, 0); err != nil {
			return err
		}
		return r.addTrailingBytes("", cursor.Left())
	})
}
