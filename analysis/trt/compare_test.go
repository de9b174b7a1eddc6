package trt

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	fixture "gpudiag/internal/trtfixture"
)

func compared(t *testing.T, baseline, candidate *fixture.Engine) Comparison {
	t.Helper()
	answer, err := Compare(t.Context(), sourceOf(t, baseline), sourceOf(t, candidate), 0, 10)
	require.NoError(t, err)
	return answer
}

func counts(answer Comparison) map[ChangeKind]int {
	byKind := map[ChangeKind]int{}
	for _, part := range answer.Split {
		byKind[part.Kind] = part.Count
	}
	return byKind
}

func TestWhyInt8IsNoFaster(t *testing.T) {
	answer := compared(t, fixture.Residual(false), fixture.Residual(true))
	assert.Equal(t, "shapes", answer.AlignedBy)
	want := map[ChangeKind]int{AddedReformat: 8, PrecisionChange: 16, Matched: 8, KeptReformat: 2}
	assert.Equal(t, want, counts(answer))
	assert.Contains(t, answer.Summary, "saves 0.736 ms in 16 layers now in int8, but loses 0.82 ms")
	assert.Contains(t, answer.Summary, "in reformats (2 before, 10 now, including 8 stand-alone Q/DQ)")
	assert.Contains(t, answer.Introduced, "unfused_qdq")
}

func TestFusionsAreFollowedThroughTheirNodes(t *testing.T) {
	fused := fixture.Encoder(fixture.Blocks{FusedQKV: true})
	split := fixture.Encoder(fixture.Blocks{})
	answer := compared(t, fused, split)
	assert.Equal(t, "source_nodes", answer.AlignedBy)
	assert.Equal(t, 4, counts(answer)[LostFusion])
	assert.Equal(t, "1 layer became 3", answer.Changes[0].Differences)
	back := compared(t, split, fused)
	assert.Equal(t, 4, counts(back)[GainedFusion])
	assert.Equal(t, []string{"unfused_qkv"}, back.Resolved)
}

func TestALostFusionIsFoundByShapes(t *testing.T) {
	fused := fixture.New("x", fixture.FP16, 1, 8, 4, 4)
	split := fixture.New("x", fixture.FP16, 1, 8, 4, 4)
	fused.Conv("Conv_0 + Relu_1", 1, fixture.FP16, 16)
	split.Conv("Conv_7", 1, fixture.FP16, 16)
	split.Add("PWN(Relu_9)", "PointWiseV2", 0.5, fixture.FP16)
	assert.Equal(t, map[ChangeKind]int{LostFusion: 1}, counts(compared(t, fused, split)))
}

func TestComparisonsThatCannotBeTrusted(t *testing.T) {
	slowGPU := fixture.CNN()
	for _, layer := range slowGPU.Layers {
		layer.Ms *= 2
	}
	assert.Contains(t, compared(t, fixture.CNN(), slowGPU).Summary, "same conditions")
	assert.Contains(t, compared(t, fixture.CNN(), fixture.CNN()).Summary, "No change beyond noise")
	otherModel := fixture.Encoder(fixture.Blocks{})
	assert.Contains(t, compared(t, fixture.CNN(), otherModel).Summary, "cause of the difference is unknown")
	largerBatch := fixture.New("image", fixture.FP16, 32, 64, 56, 56).Convs(25, 0.2)
	assert.InDelta(t, 2, *compared(t, fixture.CNN(), largerBatch).SpeedupPerItem, 1e-9)

	good := sourceOf(t, fixture.CNN())
	mismatched := Source{Layers: good.Layers, Profile: sourceOf(t, fixture.Residual(false)).Profile}
	_, err := Compare(t.Context(), good, mismatched, 0, 1)
	assert.ErrorContains(t, err, "pair_mismatch: for the candidate")
}

func TestTheSplitAddsUpForAnyTwoEngines(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 4))
	engine := func() *fixture.Engine {
		e := fixture.New("x", fixture.FP16, 1, 8, 4, 4)
		for range 1 + random.IntN(20) {
			ms := 0.01 + random.Float64()
			format := []string{fixture.FP16, fixture.Int8}[random.IntN(2)]
			node := random.IntN(12)
			switch random.IntN(4) {
			case 0:
				e.Reformat("QDQ", ms, format)
			case 1:
				e.Add(fmt.Sprintf("PWN(Relu_%d)", node), "PointWiseV2", ms, format)
			default:
				e.Conv(fmt.Sprintf("Conv_%d + Relu_%d", node, random.IntN(12)), ms, format, 8<<random.IntN(2))
			}
		}
		return e
	}
	for range 100 {
		answer := compared(t, engine(), engine())
		var before, after float64
		for _, part := range answer.Split {
			before += part.BaselineMs
			after += part.CandidateMs
		}
		assert.InEpsilon(t, *answer.Baseline.LayerSumMs, before, 2e-3)
		assert.InEpsilon(t, *answer.Candidate.LayerSumMs, after, 2e-3)
	}
}

func TestWhatTheFilesHideIsNotCalledTheSame(t *testing.T) {
	region := func(ms float64, format string) *fixture.Engine {
		e := fixture.New("x", format, 8, 128, 256)
		e.Add("{ForeignNode[a...b]}", "Myelin", ms, format).From("/a/MatMul", "/b/MatMul")
		return e
	}
	opened := fixture.New("x", fixture.Half, 8, 128, 256)
	opened.Compiled("", "gemm", "/a/MatMul", 0.5)
	opened.Compiled("", "gemm", "/b/MatMul", 0.5)
	for _, candidate := range []*fixture.Engine{region(1, fixture.FP16), opened} {
		summary := compared(t, region(3, fixture.FP32), candidate).Summary
		assert.Contains(t, summary, "saves 2 ms in 1 opaque region (cause not visible)")
	}
	names := []string{"Conv_1", "Conv_2"}
	answer, err := Compare(t.Context(), profiled(t, names, 2, 2), profiled(t, names, 1, 1), 0, 1)
	require.NoError(t, err)
	assert.Contains(t, answer.Summary, "of unknown precision")
}

func TestAnotherShapeOrGPUIsNotBlamedOnLayers(t *testing.T) {
	largerImage := fixture.New("image", fixture.FP16, 8, 64, 112, 112).Convs(25, 0.4)
	assert.Contains(t, compared(t, fixture.CNN(), largerImage).Summary, "at one shape")

	on := func(gpu string, engine *fixture.Engine) Source {
		source := sourceOf(t, engine)
		source.Log = fixture.File(t, fixture.Run{Version: 8601, Lines: []string{"Selected Device: " + gpu}}.Log())
		return source
	}
	answer, err := Compare(t.Context(), on("One", fixture.Residual(false)), on("Other", fixture.Residual(true)), 0, 1)
	require.NoError(t, err)
	assert.Contains(t, answer.Summary, "different GPUs")
}

func TestAFindingIsResolvedOnlyIfItsTimeFell(t *testing.T) {
	engine := func(convolutionMs, reformatMs float64) *fixture.Engine {
		e := convolutions(25, convolutionMs)
		e.Reformat("REFORMAT", reformatMs, fixture.FP32)
		return e
	}
	baseline := engine(0.1, 0.2)
	assert.Equal(t, []string{"reformat_overhead"}, compared(t, baseline, engine(0.1, 0.1)).Resolved)

	allElseSlower := engine(0.2, 0.2)
	answer := compared(t, baseline, allElseSlower)
	assert.Empty(t, answer.Resolved)
	assert.Regexp(t, "Neither resolved nor introduced.*reformat_overhead", strings.Join(answer.Warnings, " "))
	assert.Empty(t, compared(t, allElseSlower, baseline).Introduced)
}

func TestAWorseEngineResolvesNothing(t *testing.T) {
	assert.Empty(t, compared(t, convolutions(40, 0.005), convolutions(40, 0.02)).Resolved, "tiny kernels got slower")

	fallback := convolutions(20, 0.1)
	fallback.Reformat("REFORMAT", 0.01, fixture.FP32)
	allFP32 := fixture.New("x", fixture.FP32, 8, 64, 8, 8).Convs(25, 0.2)
	assert.Empty(t, compared(t, fallback.Convs(5, 0.2), allFP32).Resolved)
}

func TestAFindingThatOneSideCannotShowIsUndecided(t *testing.T) {
	engine := convolutions(20, 0.1)
	engine.Reformat("REFORMAT", 0.01, fixture.FP32)
	detailed := sourceOf(t, engine.Convs(5, 0.2))
	answer, err := Compare(t.Context(), detailed, Source{Profile: detailed.Profile}, 0, 0)
	require.NoError(t, err)
	assert.Empty(t, answer.Resolved)
	assert.Regexp(t, "only one side.*precision_fallback", strings.Join(answer.Warnings, " "))
}

func TestLayersThatGoIntoARegionResolveNothing(t *testing.T) {
	engine := func(transposeMs, regionMs float64) *fixture.Engine {
		e := convolutions(25, 0.1)
		e.Add("/Transpose", "Shuffle", transposeMs, fixture.FP16)
		e.Add("{ForeignNode[a...b]}", "Myelin", regionMs, fixture.FP16)
		return e
	}
	visible := engine(0.2, 1)
	assert.Equal(t, []string{"shape_overhead"}, compared(t, visible, engine(0.01, 1.37)).Resolved)

	hidden := engine(0.01, 1.41) // the region grew by over 10% of the layer time
	answer := compared(t, visible, hidden)
	assert.Empty(t, answer.Resolved)
	assert.Regexp(t, "only one side.*shape_overhead", strings.Join(answer.Warnings, " "))
	assert.Empty(t, compared(t, hidden, visible).Introduced)
}

func TestACoveredFindingIsResolvedByItself(t *testing.T) {
	engine := func(qdqMs float64) *fixture.Engine {
		e := convolutions(25, 0.1)
		e.Reformat("QDQ", qdqMs, fixture.Int8)
		e.Conv("last", 0.1, fixture.Int8, 64)
		e.Reformat("REFORMAT", 0.2, fixture.FP32)
		return e
	}
	assert.Equal(t, []string{"unfused_qdq"}, compared(t, engine(0.25), engine(0.01)).Resolved)
}
