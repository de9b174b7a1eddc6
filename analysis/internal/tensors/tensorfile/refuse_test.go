package tensorfile

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gpudiag/analysis"
	fixture "gpudiag/internal/tensorfixture"
)

func safetensors(header string, data int) []byte {
	return append(append(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header...), make([]byte, data)...)
}

// torchView is a torch.save file with one view of a four-byte storage. view is the pickled offset, shape and strides.
func torchView(t testing.TB, view string) []byte {
	pickled := "\x80\x02ctorch._utils\n_rebuild_tensor_v2\n((U\x07storagectorch\nFloatStorage\nU\x010U\x03cpuK\x01tQ" + view + "\x89NtR."
	return fixture.Zip(t, zip.Store, fixture.Member{Name: "a/data.pkl", Content: []byte(pickled)}, fixture.Member{Name: "a/data/0", Content: make([]byte, 4)})
}

func TestBadFilesAreRefusedInLittleMemory(t *testing.T) {
	npy := func(descr, shape string) []byte {
		return fixture.NpyWith("{'descr': "+descr+", 'fortran_order': False, 'shape': ("+shape+"), }", make([]byte, 8))
	}
	flipped := fixture.Zip(t, zip.Store, fixture.Members(fixture.Random("x", 1, 200))...)
	flipped[len(flipped)/2] ^= 1
	polygraphy := fixture.Polygraphy(fixture.Runner{Name: "r", Iterations: [][]fixture.Array{{fixture.Random("x", 1, 200)}}})
	polygraphy[len(polygraphy)/2] = '!'
	for why, c := range map[string]struct {
		content []byte
		code    analysis.Code
		says    string
	}{
		"npy claims a terabyte":       {npy("'<f4'", "1000000, 250000"), analysis.Malformed, "needs 1000000000000 bytes"},
		"npy shape overflows":         {npy("'<f4'", "4294967296, 4294967296"), analysis.Malformed, "impossible"},
		"npy header claims 4 GB":      {[]byte("\x93NUMPY\x02\x00\xff\xff\xff\xff{}"), analysis.Malformed, "cut off"},
		"npy of strings":              {npy("'<U2'", "1,"), analysis.UnsupportedFormat, "<U2"},
		"npy of records":              {npy("[('a', '<f4')]", "1,"), analysis.UnsupportedFormat, "records"},
		"npy of an unnamed fp8":       {npy("'<V1'", "1,"), analysis.UnsupportedFormat, "fp8"},
		"npy of objects":              {sample(t, "object.npy"), analysis.UnsupportedFormat, "objects"},
		"npz with a flipped bit":      {flipped, analysis.Malformed, "checksum"},
		"zip of something else":       {fixture.Zip(t, zip.Store, fixture.Member{Name: "a.txt"}), analysis.UnsupportedFormat, "no tensor"},
		"safetensors header too long": {[]byte("\x00\x00\x00\x00\x10\x00\x00\x00{}"), analysis.Malformed, "claims"},
		"safetensors data too short":  {safetensors(`{"x":{"dtype":"F32","shape":[1000],"data_offsets":[0,4000]}}`, 8), analysis.Malformed, "needs 4000"},
		"safetensors sizes disagree":  {safetensors(`{"x":{"dtype":"F32","shape":[1],"data_offsets":[0,8]}}`, 8), analysis.Malformed, "8 bytes"},
		"torch view past its storage": {torchView(t, "K\x00K\x02\x85K\x01\x85"), analysis.Malformed, "needs 8 bytes"},
		"torch view of one value":     {torchView(t, "K\x00J\xff\xff\xff\x7f\x85K\x00\x85"), analysis.TooLarge, "contiguous"},
		"pickle that calls a program": {[]byte("\x80\x02cos\nsystem\nU\x04true\x85R."), analysis.UnsupportedFormat, "os.system"},
		"pickle of a module":          {sample(t, "module.pt"), analysis.UnsupportedFormat, "ReLU"},
		"pickle that holds itself":    {[]byte("\x80\x02]q\x00h\x00a."), analysis.TooLarge, "deep"},
		"pickle that doubles":         {[]byte("\x80\x02N" + strings.Repeat("2\x86", 60) + "."), analysis.TooLarge, "without end"},
		"pickle string claims 4 GB":   {[]byte("\x80\x02X\xff\xff\xff\xffab."), analysis.Malformed, "cut off"},
		"TensorProto claims more":     {[]byte("\x08\xff\xff\xff\x7f\x10\x01\x4a\x04abcd"), analysis.Malformed, "needs"},
		"TensorProto of strings":      {[]byte("\x08\x01\x10\x08\x32\x01a"), analysis.UnsupportedFormat, "strings"},
		"JSON nested without end":     {[]byte(`{"lst": [], "x": ` + strings.Repeat("[", 100_000)), analysis.TooLarge, "deep"},
		"base64 with a bad character": {polygraphy, analysis.Malformed, "base64"},
		"export with too few values":  {[]byte(`[{"name": "x", "dimensions": "9999999999", "values": [1]}]`), analysis.Malformed, "1 values"},
		"export with a word":          {[]byte(`[{"name": "x", "dimensions": "1", "values": [one]}]`), analysis.Malformed, `"one"`},
		"a model":                     {sample(t, "tiny.onnx"), analysis.UnsupportedFormat, "bisect_mismatch"},
		"an ncu report":               {[]byte("NVR\x00\x00\x00\x00\x00"), analysis.UnsupportedFormat, "analyze_ncu"},
		"nothing":                     {nil, analysis.Malformed, "empty"},
	} {
		if why == "pickle that doubles" { // its paths are garbage at once, but count as allocated
			assertRefused(t, fixture.Save(t, "f", c.content), c.code, c.says)
			continue
		}
		assert.Less(t, allocatedBy(func() { assertRefused(t, fixture.Save(t, "f", c.content), c.code, c.says) }), uint64(4<<20), why)
	}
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

func TestACompressionBombIsRefusedInLittleMemory(t *testing.T) {
	encoder, err := zstd.NewWriter(nil, zstd.WithWindowSize(1<<20))
	require.NoError(t, err)
	header := fixture.NpyWith("{'descr': '<f4', 'fortran_order': False, 'shape': (17179869184,), }", nil)
	bomb := append(encoder.EncodeAll(header, nil), bytes.Repeat(encoder.EncodeAll(make([]byte, 16<<20), nil), 256)...)
	path := fixture.Save(t, "bomb.npy.zst", bomb)
	assert.Less(t, allocatedBy(func() { assertRefused(t, path, analysis.TooLarge, "Unpack it first") }), uint64(96<<20))
}

func TestEveryCutOfAFileIsRefused(t *testing.T) {
	for _, name := range []string{"fortran.npy", "stored.npz", "mixed.safetensors", "views.pt", "legacy_views.pt", "arrays_protocol5.pkl", "raw_f16.pb", "polygraphy_inputs.json"} {
		content := sample(t, name)
		path := filepath.Join(t.TempDir(), name)
		for size := 0; size < len(content); size += 1 + len(content)/150 {
			require.NoError(t, os.WriteFile(path, content[:size], 0o600))
			_, err := contents(t, path)
			require.Error(t, err, "%s cut to %d", name, size)
			assert.Contains(t, []analysis.Code{analysis.Malformed, analysis.UnsupportedFormat}, analysis.Coded(err).Code, err)
		}
	}
}

func TestABrokenFileInAFolderIsNamedAndALinkLoopEnds(t *testing.T) {
	x := fixture.Vector("x", 1, 2)
	assertRefused(t, fixture.Folder(t, fixture.Member{Name: "a.npy", Content: x.Npy()}, fixture.Member{Name: "b.npy", Content: x.Npy()[:70]}), analysis.Malformed, "b.npy")
	folder := fixture.Folder(t, fixture.Members(x)...)
	if err := os.Symlink(folder, filepath.Join(folder, "again")); err != nil {
		t.Skip("links cannot be made here:", err)
	}
	assert.Len(t, mustRead(t, folder), 1)
	require.NoError(t, os.Symlink("loop.npy", filepath.Join(folder, "loop.npy")))
	assertRefused(t, folder, analysis.InvalidArgument, "loop.npy")
}
