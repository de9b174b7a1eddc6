package mismatch

import (
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"gpudiag/analysis"
	fixture "gpudiag/internal/tensorfixture"
)

// TestMain seeds the properties. -rapid.seed tries others.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

type plainGate struct {
	Atol     *float64 `json:"atol,omitempty"`
	Rtol     *float64 `json:"rtol,omitempty"`
	Cosine   *float64 `json:"cosine,omitempty"`
	EqualNaN bool     `json:"equal_nan"`
}

// passes is the rule written as plainly as it can be.
func (g plainGate) passes(reference, candidate array) bool {
	if !slices.Equal(reference.Shape, candidate.Shape) {
		return false
	}
	var products, referenceSquares, candidateSquares float64
	differs := false
	for i, r := range reference.Values {
		c := candidate.Values[i]
		switch {
		case math.IsNaN(r) || math.IsNaN(c):
			if !g.EqualNaN || !math.IsNaN(r) || !math.IsNaN(c) {
				return false
			}
		case math.IsInf(r, 0) || math.IsInf(c, 0) || reference.Descr == "i8":
			if r != c {
				return false
			}
		case g.Atol != nil && math.Abs(c-r) > *g.Atol+float64(*g.Rtol*math.Abs(r)):
			return false
		default:
			products += r * c
			referenceSquares += r * r
			candidateSquares += c * c
			differs = differs || r != c
		}
	}
	return g.Cosine == nil || !differs || products/math.Sqrt(referenceSquares*candidateSquares) >= *g.Cosine
}

// The values are eighths, so that errors fall exactly on the tolerances.
var (
	tolerances = rapid.SampledFrom([]float64{0, 0.125, 0.25, 1})
	cosines    = rapid.SampledFrom([]float64{0.31, 0.91, 0.9991})
	values     = rapid.Custom(func(t *rapid.T) float64 {
		if rapid.IntRange(0, 15).Draw(t, "kind") == 7 {
			return rapid.SampledFrom([]float64{math.NaN(), math.Inf(1), math.Inf(-1)}).Draw(t, "special")
		}
		return float64(rapid.IntRange(-40, 40).Draw(t, "eighths")) / 8
	})
)

func drawGate(t *rapid.T) (g plainGate) {
	kind := rapid.IntRange(0, 2).Draw(t, "gate")
	g.EqualNaN = rapid.Bool().Draw(t, "equal_nan")
	if kind != 1 {
		g.Atol = new(tolerances.Draw(t, "atol"))
		g.Rtol = new(tolerances.Draw(t, "rtol"))
	}
	if kind != 0 {
		g.Cosine = new(cosines.Draw(t, "cosine"))
	}
	return g
}

func drawDumps(t *rapid.T) (reference, candidate []array) {
	for i := range rapid.IntRange(1, 3).Draw(t, "tensors") {
		r := fixture.Vector(fmt.Sprint("t", 9-i), rapid.SliceOfN(values, 0, 12).Draw(t, "values")...)
		r.Descr = rapid.SampledFrom([]string{"f4", "f8", "i8"}).Draw(t, "dtype")
		c := r.Map(func(_ int, value float64) float64 {
			switch rapid.IntRange(0, 20).Draw(t, "change") {
			case 5, 6, 7:
				return value + tolerances.Draw(t, "by")
			case 8:
				return values.Draw(t, "other")
			}
			return value
		})
		if r.Descr == "i8" {
			whole := func(_ int, value float64) float64 { return float64(math.Float64bits(value) >> 50 % 9) }
			r = r.Map(whole)
			c = c.Map(whole)
		}
		switch rapid.IntRange(0, 15).Draw(t, "fate") {
		case 9:
			c.Shape = []int{1, len(c.Values)}
		case 10:
			if i > 0 {
				c.Name = fmt.Sprint("other", i)
			}
		}
		reference = append(reference, r)
		candidate = append(candidate, c)
	}
	return reference, candidate
}

func saveCase(t *testing.T, folder string, g plainGate, reference, candidate []array) Request {
	encoded, err := json.Marshal(g)
	require.NoError(t, err)
	request := Request{
		Reference: filepath.Join(folder, "r"),
		Candidate: filepath.Join(folder, "c"),
		Gate:      filepath.Join(folder, "g"),
	}
	for path, content := range map[string][]byte{
		request.Gate:      encoded,
		request.Reference: fixture.Zip(t, 0, fixture.Members(reference...)...),
		request.Candidate: fixture.Zip(t, 0, fixture.Members(candidate...)...),
	} {
		require.NoError(t, os.WriteFile(path, content, 0o600))
	}
	return request
}

func TestTheVerdictEqualsAPlainImplementation(outer *testing.T) {
	folder := outer.TempDir()
	seen := map[Verdict]bool{}
	check := func(t *rapid.T) {
		g := drawGate(t)
		reference, candidate := drawDumps(t)
		answer, err := Bisect(outer.Context(), saveCase(outer, folder, g, reference, candidate))
		require.NoError(t, err)
		want := Match
		failing := []string{}
		for i, r := range reference {
			if r.Name != candidate[i].Name {
				want = PartialMatch
			} else if !g.passes(r, candidate[i]) {
				failing = append(failing, r.Name)
			}
		}
		if len(failing) > 0 {
			want = Mismatch
			require.NotNil(t, answer.FirstBoundary)
			assert.Equal(t, failing[0], answer.FirstBoundary.Name)
			assert.NotNil(t, answer.Cause)
		}
		assert.Equal(t, want, answer.Verdict)
		assert.Len(t, failing, *answer.Failing)
		_, err = json.Marshal(answer) // which refuses NaN and infinity
		assert.NoError(t, err)
		seen[want] = true
	}
	rapid.Check(outer, check)
	assert.Len(outer, seen, 3)
}

func TestNoArgumentTurnsAFailingGateFileIntoAPass(outer *testing.T) {
	folder := outer.TempDir()
	answered := 0
	rapid.Check(outer, func(t *rapid.T) {
		reference, candidate := drawDumps(t)
		request := saveCase(outer, folder, drawGate(t), reference, candidate)
		before, err := Bisect(outer.Context(), request)
		require.NoError(t, err)
		loose := rapid.Ptr(rapid.SampledFrom([]float64{0, 0.125, 1, 1e9, -1, math.Inf(1), math.NaN()}), true)
		names := rapid.SampledFrom([]string{"t9", "t8", "t7", "other1", "other2"})
		for range 8 {
			changed := request
			for _, argument := range rapid.SliceOfN(rapid.IntRange(0, 3), 1, 2).Draw(t, "arguments") {
				switch argument {
				case 0:
					changed.Atol = loose.Draw(t, "value")
				case 1:
					changed.Rtol = loose.Draw(t, "value")
				case 2:
					changed.Cosine = loose.Draw(t, "value")
				default:
					changed.NameMap = rapid.MapOfN(names, names, 1, 2).Draw(t, "name_map")
				}
			}
			after, err := Bisect(outer.Context(), changed)
			if err != nil {
				refusals := []analysis.Code{analysis.GateWeakened, analysis.InvalidArgument}
				assert.Contains(t, refusals, analysis.Coded(err).Code)
				continue
			}
			assert.GreaterOrEqual(t, *after.Failing, *before.Failing)
			if before.Verdict == Mismatch {
				answered++
			}
		}
	})
	assert.Greater(outer, answered, 50)
}

func TestPartsOfALargeTensorAddUpAndIntegersStayExact(t *testing.T) {
	const count = 9<<20 + 5 // more than two parts
	save := func(descr string, count int, raw []byte) string {
		header := fmt.Sprintf("{'descr': '%s', 'fortran_order': False, 'shape': (%d,)}", descr, count)
		return fixture.Save(t, "x.npy", fixture.NpyWith(header, raw))
	}
	ones := slices.Repeat([]byte{0x00, 0x3c}, count)
	reference := save("<f2", count, ones)
	ones[1] = 0x40
	ones[len(ones)/2] = 0x44
	ones[len(ones)-1] = 0x40
	answer, err := Bisect(t.Context(), Request{
		Reference: reference,
		Candidate: save("<f2", count, ones),
		Atol:      new(0.5),
	})
	require.NoError(t, err)
	assert.Equal(t, "3 of 9437189 elements exceed the tolerance, max error 3", answer.FirstBoundary.Failure)

	answer, err = Bisect(t.Context(), Request{
		Reference: save("<i8", 1, []byte{0, 0, 0, 0, 0, 0, 0, 0x40}),
		Candidate: save("<u8", 1, []byte{1, 0, 0, 0, 0, 0, 0, 0x40}),
		Atol:      new(9.0),
	})
	require.NoError(t, err)
	assert.Equal(t, Mismatch, answer.Verdict)
}

// FuzzBisect lets the values be anything, which the hypotheses have to survive.
func FuzzBisect(f *testing.F) {
	x := fixture.Random("x", 1, 48)
	f.Add(x.Raw(), x.Map(func(_ int, v float64) float64 { return 2 * v }).Raw(), uint8(0), uint8(0), uint8(4), uint8(4))
	f.Add(x.As("f8").Raw(), x.Raw(), uint8(1), uint8(2), uint8(2), uint8(3))
	folder := f.TempDir()
	f.Fuzz(func(
		t *testing.T, reference, candidate []byte, referenceType, candidateType, referenceRow, candidateRow uint8,
	) {
		save := func(name string, raw []byte, dtype, row uint8) string {
			descr := []string{"f4", "f8", "f2", "i8", "u1"}[dtype%5]
			count := len(raw) / int(descr[1]-'0')
			size := 1 + int(row%16)
			header := fmt.Sprintf("{'descr': '<%s', 'fortran_order': False, 'shape': (%d, %d)}",
				descr, count/size, size)
			npy := fixture.NpyWith(header, raw)
			members := []fixture.Member{
				{Name: "step_0/y.npy", Content: x.Npy()},
				{Name: "step_1/logits.npy", Content: npy},
				{Name: "step_1/y.npy", Content: npy},
			}
			path := filepath.Join(folder, name)
			require.NoError(t, os.WriteFile(path, fixture.Zip(t, 0, members...), 0o600))
			return path
		}
		for _, request := range []Request{{Rtol: new(1e-3)}, {}} {
			request.Reference = save("r", reference, referenceType, referenceRow)
			request.Candidate = save("c", candidate, candidateType, candidateRow)
			answer, err := Bisect(t.Context(), request)
			require.NoError(t, err)
			_, err = json.Marshal(answer)
			require.NoError(t, err)
		}
	})
}
