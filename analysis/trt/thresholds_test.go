package trt

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/rules"
	fixture "gpudiag/internal/trtfixture"
)

// A threshold is a decision that holds at one value, and not at another close to it.
type threshold struct {
	name            string
	inside, outside float64
	holds           func(t *testing.T, value float64) bool
}

func checkThresholds(t *testing.T, all []threshold) {
	t.Helper()
	for _, c := range all {
		t.Run(c.name, func(t *testing.T) {
			assert.True(t, c.holds(t, c.inside), "at %v", c.inside)
			assert.False(t, c.holds(t, c.outside), "at %v", c.outside)
		})
	}
}

// A shareMaker builds an engine in which some pattern has pct of the time.
type shareMaker func(pct float64) *fixture.Engine

// ending has 100 ms: 200 healthy convolutions, and what add appends.
func ending(add func(e *fixture.Engine, ms float64)) shareMaker {
	return func(pct float64) *fixture.Engine {
		e := convolutions(200, (100-pct)/200)
		add(e, pct)
		return e
	}
}

func endingIn(layerType, format string) shareMaker {
	return ending(func(e *fixture.Engine, ms float64) { e.Add("last", layerType, ms, format) })
}

var (
	withCUDACores = ending(func(e *fixture.Engine, ms float64) {
		e.Conv("c", ms, fixture.FP16, 64).TacticName = fixture.CUDACoreTactic
	})
	withMisalignment = ending(func(e *fixture.Engine, ms float64) { e.Conv("c", ms, fixture.FP16, 60) })
	withFP32         = ending(func(e *fixture.Engine, ms float64) {
		e.Add("cast", "NoOp", 0, fixture.FP32)
		e.Convs(1, ms)
	})
)

// withUnfusedBlocks has 1.2 ms in attention, and as much in its projections.
func withUnfusedBlocks(pct float64) *fixture.Engine {
	const encoderMs = 5.42
	e := fixture.Encoder(fixture.Blocks{})
	e.Compiled("", "gemm", "/head/MatMul", 120/pct-encoderMs)
	return e
}

// withTinyLayers has 0.2 ms in them.
func withTinyLayers(pct float64) *fixture.Engine {
	return convolutions(40, 0.005).Convs(1, 20/pct-0.2)
}

func resultOf(t *testing.T, source Source, id string) *rules.Result {
	t.Helper()
	return opened(t, source).runRules().Result(id)
}

func fires(t *testing.T, engine *fixture.Engine, id string) bool {
	t.Helper()
	return resultOf(t, sourceOf(t, engine), id) != nil
}

func TestThresholdsAndGainsOfRulesAboutLayers(t *testing.T) {
	for _, c := range []struct {
		id             string
		engine         shareMaker
		firesAt, notAt float64
		// gainPct is the expected gain where the pattern has sharePct of the time.
		sharePct, gainPct float64
	}{
		{"reformat_overhead", endingIn("Reformat", fixture.FP32), 5.1, 4.9, 40, 28},
		{"unfused_qdq", endingIn("Scale", fixture.Int8), 3.1, 2.9, 40, 40},
		{"precision_fallback", withFP32, 5.1, 4.9, 30, 10},
		{"no_tensor_cores", withCUDACores, 5.1, 4.9, 40, 16},
		{"unfused_attention", withUnfusedBlocks, 2.1, 1.9, 20, 10},
		{"unfused_qkv", withUnfusedBlocks, 2.1, 1.9, 20, 5},
		{"misaligned_channels", withMisalignment, 5.1, 4.9, 40, 6},
		{"shape_overhead", endingIn("Shuffle", fixture.FP16), 5.1, 4.9, 40, 20},
		{"pointwise_overhead", endingIn("PointWiseV2", fixture.FP16), 25.5, 24.5, 40, 10},
		{"tiny_kernels", withTinyLayers, 20.5, 19.5, 40, 6},
		{"opaque_region", endingIn("Myelin", fixture.FP16), 10.2, 9.8, 40, 20},
		{"hot_layer", endingIn("Resize", fixture.FP16), 5.1, 4.9, 40, 10},
	} {
		t.Run(c.id, func(t *testing.T) {
			assert.True(t, fires(t, c.engine(c.firesAt), c.id))
			assert.False(t, fires(t, c.engine(c.notAt), c.id))
			assert.InDelta(t, c.gainPct, resultOf(t, sourceOf(t, c.engine(c.sharePct)), c.id).GainPct, 0.01)
		})
	}
}

func TestThresholdsThatRankOtherFindings(t *testing.T) {
	partlyQuantized := func(t *testing.T) Source {
		e := convolutions(9, 10)
		e.Add("q", "NoOp", 0, fixture.Int8)
		return sourceOf(t, e.Convs(1, 10))
	}
	for _, c := range []struct {
		id      string
		source  maker
		gainPct float64
	}{
		{"multiple_engines", cnnWith(splitIntoEngines), 15},
		{"unstable_timing", varying(0.2), 5},
		{"enqueue_bound", logged(fixture.Run{Version: 100300, Enqueue: 1, Compute: 1}), 100.5},
		{"precision_fallback", partlyQuantized, 15},
	} {
		assert.InDelta(t, c.gainPct, resultOf(t, c.source(t), c.id).GainPct, 0.01, c.id)
	}
}

func TestThresholdsOfWholeInferences(t *testing.T) {
	varies := func(version int) func(*testing.T, float64) bool {
		return func(t *testing.T, pct float64) bool {
			warning := fmt.Sprintf("coefficient of variance = %v%%", pct)
			run := fixture.Run{Version: version, Compute: 1, Lines: []string{warning}}
			return resultOf(t, logged(run)(t), "unstable_timing") != nil
		}
	}
	checkThresholds(t, []threshold{
		{"enqueue over compute", 0.82, 0.78, func(t *testing.T, ms float64) bool {
			run := fixture.Run{Version: 100300, Enqueue: ms, Compute: 1}
			return resultOf(t, logged(run)(t), "enqueue_bound") != nil
		}},
		{"copy over compute", 1.02, 0.98, func(t *testing.T, ms float64) bool {
			run := fixture.Run{Version: 100300, H2D: ms, Compute: 1}
			return resultOf(t, logged(run)(t), "transfer_bound") != nil
		}},
		{"enqueue too long for a launch", 0.21, 0.19, func(t *testing.T, ms float64) bool {
			run := fixture.Run{Version: 100300, Enqueue: ms, Compute: ms, Lines: convolutions(1, ms).Table()}
			return resultOf(t, logged(run)(t), "enqueue_bound").Confidence == analysis.Low
		}},
		{"variation", 2.6, 2.4, varies(101400)},
		{"variation before 10.14", 1.05, 0.95, varies(101300)},
		{"tiny layers that make a profile launch-bound", 51, 49, func(t *testing.T, pct float64) bool {
			answer, err := Classify(t.Context(), fixture.File(t, withTinyLayers(pct).ProfileJSON()))
			require.NoError(t, err)
			return answer.Class == analysis.Launch
		}},
	})
}

// twoRows is a profile whose first row has an average of ms, and a median of 1 ms if wanted.
func twoRows(t *testing.T, ms, otherMs float64, hasMedian bool) Source {
	t.Helper()
	median := "null"
	if hasMedian {
		median = "1"
	}
	const format = `[{"count": 100}, {"name": "a", "averageMs": %v, "medianMs": %s}, {"name": "b", "averageMs": %v}]`
	return Source{Profile: fixture.File(t, fmt.Sprintf(format, ms, median, otherMs))}
}

func TestThresholdsOfAHotLayer(t *testing.T) {
	amongOthers := func(others int) func(*testing.T, float64) bool {
		return func(t *testing.T, pct float64) bool {
			return fires(t, convolutions(others, (100-pct)/float64(others)).Convs(1, pct), "hot_layer")
		}
	}
	checkThresholds(t, []threshold{
		{"share among few layers", 10.2, 9.8, amongOthers(19)},
		{"five times the average of 64 layers", 8, 7.6, amongOthers(63)},
		{"average over median", 2.1, 1.9, func(t *testing.T, ms float64) bool {
			return resultOf(t, twoRows(t, ms, 0.5, true), "hot_layer").Confidence == analysis.Low
		}},
		{"share of an inference that the others fill", 0.52, 0.48, func(t *testing.T, ms float64) bool {
			withMedians := convolutions(3, 0.4).Convs(1, ms).ProfileJSON()
			source := Source{Profile: fixture.File(t, strings.ReplaceAll(withMedians, "medianMs", "unused"))}
			source.Times = fixture.File(t, fixture.Run{Compute: 1}.TimesJSON(1))
			return resultOf(t, source, "hot_layer").Confidence == analysis.Low
		}},
		// With a square weight of 4096, the intensity is just under half the rows: 9.4 and 10.4 MAC/byte.
		{"low intensity", 19, 21, func(t *testing.T, rows float64) bool {
			e := fixture.New("x", fixture.Half, int(rows), 4096)
			e.Compiled("", "gemm", "/MatMul", 1)
			return strings.Contains(resultOf(t, sourceOf(t, e), "hot_layer").Action, "Move fewer bytes")
		}},
	})
}

func TestThresholdsOfLayerPatterns(t *testing.T) {
	checkThresholds(t, []threshold{
		{"tiny layer's time", 0.0095, 0.0105, func(t *testing.T, ms float64) bool {
			return fires(t, convolutions(40, ms), "tiny_kernels")
		}},
		{"number of tiny layers", 20, 19, func(t *testing.T, count float64) bool {
			return fires(t, convolutions(int(count), 0.005), "tiny_kernels")
		}},
		{"layers without times", 3, 2, func(t *testing.T, count float64) bool {
			e := convolutions(5, 0.1)
			for range int(count) {
				e.Reformat("REFORMAT", 0.1, fixture.FP16)
			}
			return resultOf(t, Source{Layers: fixture.File(t, e.LayersJSON())}, "reformat_overhead") != nil
		}},
		{"channels of an image", 5, 4, func(t *testing.T, channels float64) bool {
			return resultOf(t, readingChannels(int(channels))(t), "misaligned_channels") != nil
		}},
		{"aligned channels", 36, 40, func(t *testing.T, channels float64) bool {
			return resultOf(t, readingChannels(int(channels))(t), "misaligned_channels") != nil
		}},
		{"rows of a Tensor Core tile", 8, 7, func(t *testing.T, rows float64) bool {
			e := fixture.New("x", fixture.Half, int(rows), 64)
			e.Compiled("", "gemm", "/MatMul", 1).TacticName = fixture.CUDACoreTactic
			return fires(t, e, "no_tensor_cores")
		}},
		{"copy that waits for the DLA", 3.1, 2.9, func(t *testing.T, ms float64) bool {
			source := profiled(t, []string{"{a,b}", "out from nvm"}, 1, ms)
			return resultOf(t, source, "reformat_overhead") == nil
		}},
		{"layers between a GEMM and its softmax", 7, 8, func(t *testing.T, count float64) bool {
			between := slices.Repeat([]string{"Mul_1"}, int(count))
			names := slices.Concat([]string{"MatMul_0"}, between, []string{"Softmax_2", "MatMul_3"})
			source := profiled(t, names, slices.Repeat([]float64{1}, len(names))...)
			return resultOf(t, source, "unfused_attention") != nil
		}},
		{"copies before a projection", 8, 9, func(t *testing.T, count float64) bool {
			e := fixture.New("x", fixture.Half, 8, 64)
			shared := e.Last
			for range int(count) {
				e.Reformat("REFORMAT", 0.01, fixture.Half)
			}
			e.Compiled("", "gemm", "/attn/query/MatMul", 1)
			e.Compiled("", "gemm", "/attn/key/MatMul", 1).Reading(shared)
			e.Compiled("", "gemm", "/attn/value/MatMul", 1).Reading(shared)
			return fires(t, e, "unfused_qkv")
		}},
		{"good share on Tensor Cores", 8, 12, func(t *testing.T, unknownPct float64) bool {
			e := convolutions(1, 100-unknownPct)
			e.Conv("c", unknownPct, fixture.FP16, 64).TacticName = ""
			return mentions(analyzed(t, sourceOf(t, e)).AlreadyGood, "Tensor Cores")
		}},
	})
}

func TestThresholdsOfWarnings(t *testing.T) {
	hasOddSum := func(t *testing.T, ratio float64) bool {
		source := sourceOf(t, convolutions(1, ratio))
		source.Times = fixture.File(t, fixture.Run{Compute: 1}.TimesJSON(1))
		return mentions(analyzed(t, source).Warnings, "which is unusual")
	}
	checkThresholds(t, []threshold{
		{"few runs", 9, 10, func(t *testing.T, runs float64) bool {
			e := fixture.CNN()
			e.Samples = int(runs)
			return mentions(analyzed(t, sourceOf(t, e)).Warnings, "averages only")
		}},
		{"outliers", 10.5, 9.5, func(t *testing.T, pct float64) bool {
			return mentions(analyzed(t, twoRows(t, 1+pct, 99-pct, true)).Warnings, "inflate the averages")
		}},
		{"low layer sum", 0.68, 0.72, hasOddSum},
		{"high layer sum", 4.1, 3.9, hasOddSum},
		{"log and times of different runs", 1.053, 1.047, func(t *testing.T, factor float64) bool {
			run := fixture.Run{Version: 100300, Compute: 1}
			source := Source{Log: fixture.File(t, run.Log()), Times: fixture.File(t, run.TimesJSON(factor))}
			return mentions(analyzed(t, source).Warnings, "different runs")
		}},
		{"logged command that is repeated", 880, 920, func(t *testing.T, length float64) bool {
			flags := "--onnx=" + strings.Repeat("m", int(length)-len("--onnx="))
			return mentions(analyzed(t, logged(fixture.Run{Version: 100300, Flags: flags})(t)).NextSteps, flags)
		}},
	})
}

func TestThresholdsOfTheModel(t *testing.T) {
	modelOf := func(t *testing.T, e *fixture.Engine) *Model { return analyzed(t, sourceOf(t, e)).Model }
	checkThresholds(t, []threshold{
		{"convolutions of a CNN", 2, 1, func(t *testing.T, count float64) bool {
			return modelOf(t, convolutions(int(count), 1)).Category == CNN
		}},
		{"convolutions of a vision transformer", 2, 3, func(t *testing.T, count float64) bool {
			e := convolutions(int(count), 1)
			e.Add("/Reshape", "NoOp", 0, fixture.Half, 8, 64, 64)
			return modelOf(t, e.Transformer(allFused)).Category == VisionTransformer
		}},
		{"rank of an image", 4, 3, func(t *testing.T, rank float64) bool {
			e := fixture.New("x", fixture.FP16, slices.Repeat([]int{8}, int(rank))...)
			e.Add("/Conv", "CaskConvolution", 1, fixture.Half, 8, 64, 64)
			return modelOf(t, e.Transformer(allFused)).Category == VisionTransformer
		}},
		{"GEMMs that give the hidden size", 2, 1, func(t *testing.T, count float64) bool {
			e := fixture.New("past_key_values", fixture.Half, 8, 64)
			for range int(count) {
				e.Compiled("", "gemm", "/MatMul", 1)
			}
			return modelOf(t, e).HiddenSize == 64
		}},
	})
}
