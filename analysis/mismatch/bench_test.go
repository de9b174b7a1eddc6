package mismatch

import (
	"archive/zip"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	fixture "gpudiag/internal/tensorfixture"
)

const benchTensorBytes = 4 << 20

// benchSides is one tensor as the reference has it, as a candidate that passes, and as one that fails.
func benchSides() (reference, passing, failing array) {
	reference = fixture.Random("", 1, 256, benchTensorBytes/4/256)
	noise := fixture.Random("", 2, benchTensorBytes/4)
	noisy := func(size float64) array {
		return reference.Map(func(i int, v float64) float64 { return v + size*noise.Values[i] })
	}
	return reference, noisy(1e-6), noisy(1e-2)
}

// runBisect times a comparison whose last quarter fails.
func runBisect(b *testing.B, reference, candidate string, tensors int, bytes int64) {
	b.SetBytes(2 * bytes)
	b.ReportAllocs()
	request := Request{Reference: reference, Candidate: candidate, Atol: new(1e-4), Rtol: new(1e-4)}
	for b.Loop() {
		answer, err := Bisect(b.Context(), request)
		require.NoError(b, err)
		require.Equal(b, tensors/4, *answer.Failing)
	}
}

// BenchmarkNpyFolders needs 8 GB in the temporary folder for its larger size.
func BenchmarkNpyFolders(b *testing.B) {
	reference, passing, failing := benchSides()
	for _, tensors := range []int{100, 1000} {
		b.Run(fmt.Sprint(tensors*benchTensorBytes>>20, "MiB"), func(b *testing.B) {
			folders := [2]string{b.TempDir(), b.TempDir()}
			files := [2][]byte{reference.Npy(), passing.Npy()}
			for i := range tensors {
				if i == tensors*3/4 {
					files[1] = failing.Npy()
				}
				for side, folder := range folders {
					path := filepath.Join(folder, fmt.Sprint("t", i, ".npy"))
					require.NoError(b, os.WriteFile(path, files[side], 0o600))
				}
			}
			runBisect(b, folders[0], folders[1], tensors, int64(tensors)*benchTensorBytes)
		})
	}
}

// writeHuge writes one tensor that repeats a part, as a .npy file or within a .npz.
func writeHuge(b *testing.B, part array, repeats int, zipped bool) string {
	file, err := os.Create(filepath.Join(b.TempDir(), "x"))
	require.NoError(b, err)
	var out io.Writer = file
	archive := zip.NewWriter(file)
	if zipped {
		out, err = archive.CreateHeader(&zip.FileHeader{Name: "x.npy"})
		require.NoError(b, err)
	}
	const format = "{'descr': '<f4', 'fortran_order': False, 'shape': (%d, %d, %d), }"
	header := fixture.NpyWith(fmt.Sprintf(format, repeats, part.Shape[0], part.Shape[1]), nil)
	for _, piece := range append([][]byte{header}, slices.Repeat([][]byte{part.Raw()}, repeats)...) {
		_, err := out.Write(piece)
		require.NoError(b, err)
	}
	if zipped {
		require.NoError(b, archive.Close())
	}
	require.NoError(b, file.Close())
	return file.Name()
}

// BenchmarkOneHugeTensor needs 8 GB in the temporary folder for its larger size. A mismatch has all causes tested.
func BenchmarkOneHugeTensor(b *testing.B) {
	reference, passing, _ := benchSides()
	for _, repeats := range []int{100, 1000} {
		for _, c := range []struct {
			name      string
			candidate array
			zipped    bool
			says      string
		}{
			{"npy-match", passing, false, "Match"},
			{"npy-scale", doubled(passing, nil), false, "Cause: scale"},
			{"npz-scale", doubled(passing, nil), true, "Cause: scale"},
		} {
			b.Run(fmt.Sprint(repeats*benchTensorBytes>>20, "MiB/", c.name), func(b *testing.B) {
				request := Request{
					Reference: writeHuge(b, reference, repeats, c.zipped),
					Candidate: writeHuge(b, c.candidate, repeats, c.zipped),
					Atol:      new(1e-4),
				}
				b.SetBytes(2 * int64(repeats) * benchTensorBytes)
				b.ReportAllocs()
				for b.Loop() {
					answer, err := Bisect(b.Context(), request)
					require.NoError(b, err)
					require.Contains(b, answer.Summary, c.says)
				}
			})
		}
	}
}

func BenchmarkPolygraphy(b *testing.B) {
	reference, passing, failing := benchSides()
	for _, tensors := range []int{20, 200} {
		b.Run(fmt.Sprint(tensors*benchTensorBytes>>20, "MiB"), func(b *testing.B) {
			save := func(early, late array) string {
				arrays := renamed(make([]array, tensors), func(i int, _ string) string { return fmt.Sprint("t", i) })
				for i := range arrays {
					arrays[i].Shape = early.Shape
					arrays[i].Values = early.Values
					if i >= tensors*3/4 {
						arrays[i].Values = late.Values
					}
				}
				runner := fixture.Runner{Name: "r", Iterations: [][]array{arrays}}
				return fixture.Save(b, "run.json", fixture.Polygraphy(runner))
			}
			runBisect(b, save(reference, reference), save(passing, failing), tensors, int64(tensors)*benchTensorBytes)
		})
	}
}

// BenchmarkManyTensors is a long decoding run of small tensors, where names and not values take the time.
func BenchmarkManyTensors(b *testing.B) {
	for _, tensors := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(tensors), func(b *testing.B) {
			var reference, candidate []array
			for i := range tensors {
				x := fixture.Random(fmt.Sprintf("step_%d/layer.%d", i/500, i%500), uint64(i), 64)
				reference = append(reference, x)
				if i >= tensors*3/4 {
					x = doubled(x, nil)
				}
				candidate = append(candidate, x)
			}
			bytes := int64(tensors) * 64 * 4
			runBisect(b, fixture.SaveNpz(b, reference...), fixture.SaveNpz(b, candidate...), tensors, bytes)
		})
	}
}
