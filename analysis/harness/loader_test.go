//go:build linux

package harness

import (
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gpudiag/internal/ncufixture"
)

func TestTheLoaderChecksBoundsAndTypesOnTheCPU(t *testing.T) {
	loader := filepath.Join(t.TempDir(), "load_tensor")
	// The assertions turn an index out of bounds into an abort.
	output, status := run(t, nil, ncufixture.Real(t, "nvcc"),
		"-std=c++17", "-cudart", "none", "-cudadevrt", "none", "-D_GLIBCXX_ASSERTIONS",
		"-Xcompiler", "-Wall,-Wextra,-Werror", "-Isupport", "-o", loader, fixtures+"load_tensor.cpp")
	require.Zero(t, status, output)
	load := func(content []byte, keyDtypeBytesShape string) (string, int) {
		argv := []string{loader, ncufixture.Save(t, "file", content)}
		return run(t, nil, append(argv, strings.Fields(keyDtypeBytesShape)...)...)
	}
	const stored = "stored I16 2 2 2"
	whole := safetensors(pairHeader, pairData)
	edited := func(old, with string) []byte {
		return safetensors(strings.Replace(pairHeader, old, with, 1), pairData)
	}
	const spaced = `{ "a" : { "more" : [ true , {} ] , "shape" : [ 0 , 3 ] , ` +
		`"dtype" : "U8" , "data_offsets" : [ 0 , 0 ] } }`

	for _, c := range []struct {
		content     []byte
		asked, want string
	}{
		{whole, stored, pairData[4:]},
		{whole, "first F32 4", pairData[:4]},
		{edited(`"first"`, `"\u00e9\u20AC\ud83d\ude00\/\""`), `é€😀/" F32 4`, pairData[:4]},
		{safetensors(spaced, ""), "a U8 1 0 3", ""},
	} {
		output, status := load(c.content, c.asked)
		assert.Zero(t, status)
		assert.Equal(t, c.want, output)
	}

	for _, c := range []struct {
		content     []byte
		asked, says string
	}{
		{whole, "absent I16 2 2 2", "no such tensor"},
		{whole, "stored F16 2 2 2", "its dtype is I16, not F16"},
		{whole, "stored I16 2 4", "its shape is [2, 2], not [4]"},
		{whole[:len(whole)-1], stored, "past the end of the file"},
		{whole[:20], stored, "cut off"},
		{whole[:3], stored, "cut off"},
		{[]byte("\xff\xff\xff\xff\xff\xff\xff\xff{}"), stored, "cut off"},
		{edited("[4,12]", "[4,10]"), stored, "do not fit its shape"},
		{edited("[4,12]", "[12,4]"), stored, "do not fit its shape"},
		{edited("[4,12]", "[4]"), stored, "do not fit its shape"},
		{edited("[4,12]", "[-4,4]"), stored, "damaged"},
		{edited("[4,12]", "[18446744073709551612,4]"), stored, "damaged"},
		{edited(`"first"`, `"stored"`), stored, "twice"},
		{safetensors(`{"a":`+strings.Repeat("[", 100_000), ""), stored, "damaged"},
	} {
		output, status := load(c.content, c.asked)
		assert.Equal(t, 1, status, output)
		assert.Contains(t, output, c.says)
	}

	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		damaged := slices.Clone(whole)
		for range 1 + random.IntN(3) {
			const punctuation = "\x00\xff\\\"{}[],:09u "
			damaged[random.IntN(len(damaged))] = punctuation[random.IntN(len(punctuation))]
		}
		output, status := load(damaged, stored)
		require.Contains(t, []int{0, 1}, status, "%q: %s", damaged, output)
	}
}
