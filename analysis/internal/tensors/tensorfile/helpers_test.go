package tensorfile

import (
	"archive/zip"
	"encoding/binary"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/tensors/tensor"
	fixture "gpudiag/internal/tensorfixture"
)

const samples = "../../../../testdata/tensors/"

func sample(t testing.TB, name string) []byte {
	content, err := os.ReadFile(samples + name)
	require.NoError(t, err)
	return content
}

// contents reads a dump's first tensors, and describes each.
func contents(t testing.TB, path string) (lines []string, err error) {
	dump, err := Open(t.Context(), path)
	if err != nil {
		return nil, err
	}
	defer dump.Close()
	for _, found := range dump.Tensors[:min(len(dump.Tensors), 100)] {
		line, err := describe(t, found)
		if err != nil {
			return nil, err
		}
		lines = append(lines, line)
	}
	return lines, nil
}

// describe writes "name[@iteration] dtype shape first values". It reads more values than it shows.
func describe(t testing.TB, found *tensor.Tensor) (string, error) {
	const maxRead = 1 << 16
	name := found.Name
	if found.Iteration > 0 {
		name += fmt.Sprint("@", found.Iteration)
	}
	line := fmt.Sprint(name, " ", found.DType, " ", found.Shape)
	width := found.DType.Width()
	err := found.EachBlock(t.Context(), 0, min(found.Shape.Count(), maxRead), maxRead, func(_ int64, raw []byte) error {
		for element := range slices.Chunk(raw[:min(len(raw), 8*width)], width) {
			line += " " + found.DType.Text(element)
		}
		return nil
	})
	return line, err
}

func mustRead(t *testing.T, path string) []string {
	t.Helper()
	lines, err := contents(t, path)
	require.NoError(t, err)
	return lines
}

func assertRefused(t *testing.T, path string, code analysis.Code, says string) {
	t.Helper()
	_, err := contents(t, path)
	if assert.ErrorContains(t, err, says) {
		assert.Equal(t, code, analysis.Coded(err).Code, err)
	}
}

func allocatedBy(work func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

// safetensors is a synthetic file with that header, and that many zeros as its data.
func safetensors(header string, dataBytes int) []byte {
	length := binary.LittleEndian.AppendUint64(nil, uint64(len(header)))
	return slices.Concat(length, []byte(header), make([]byte, dataBytes))
}

// pickledView is the operations that make a view of storage 0. view is the pickled offset, shape and strides.
func pickledView(view string) string {
	const storage = "(U\x07storagectorch\nFloatStorage\nU\x010U\x03cpuK\x01tQ"
	return "ctorch._utils\n_rebuild_tensor_v2\n(" + storage + view + "\x89NtR"
}

// pickledScalar makes a view without axes.
var pickledScalar = pickledView("K\x00))")

// torchFile is a synthetic torch.save file with those operations, and one storage of four bytes.
func torchFile(t testing.TB, method uint16, operations string) []byte {
	return fixture.Zip(t, method,
		fixture.Member{Name: "a/data.pkl", Content: []byte("\x80\x02" + operations + ".")},
		fixture.Member{Name: "a/data/0", Content: make([]byte, 4)},
	)
}

func torchView(t testing.TB, view string) []byte { return torchFile(t, zip.Store, pickledView(view)) }

// paddedNpy is a synthetic .npy file of version 2 that holds the bytes "data".
// Its header has that many spaces before its entries, and after them.
func paddedNpy(before, after int) []byte {
	const entries = "'descr': '|u1', 'fortran_order': False, 'shape': (4,), }"
	header := "{" + strings.Repeat(" ", before) + entries + strings.Repeat(" ", after) + "\n"
	start := binary.LittleEndian.AppendUint32([]byte("\x93NUMPY\x02\x00"), uint32(len(header)))
	return append(start, header+"data"...)
}
