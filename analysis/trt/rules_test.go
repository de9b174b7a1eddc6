package trt

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gpudiag/analysis"
	fixture "gpudiag/internal/trtfixture"
)

var everything = Extent{Limit: 5, Findings: 16}

func sourceOf(t testing.TB, engine *fixture.Engine) Source {
	t.Helper()
	layers, profile := engine.Save(t)
	return Source{Layers: layers, Profile: profile}
}

func analyzed(t *testing.T, source Source) Analysis {
	t.Helper()
	answer, err := Analyze(t.Context(), source, everything)
	require.NoError(t, err)
	return answer
}

func findingIn(answer Analysis, id string) *Finding {
	if at := slices.IndexFunc(answer.Findings, func(finding Finding) bool { return finding.ID == id }); at >= 0 {
		return &answer.Findings[at]
	}
	return nil
}

type maker func(t *testing.T) Source

// cnnWith is the healthy CNN, of 2.5 ms, with more layers or other ones.
func cnnWith(change func(*fixture.Engine)) maker {
	return func(t *testing.T) Source {
		engine := fixture.CNN()
		change(engine)
		return sourceOf(t, engine.Convs(1, 0.1))
	}
}

func encoder(blocks fixture.Blocks, change func(*fixture.Engine)) maker {
	return func(t *testing.T) Source {
		engine := fixture.Encoder(blocks)
		if change != nil {
			change(engine)
		}
		return sourceOf(t, engine)
	}
}

func logged(run fixture.Run) maker {
	return func(t *testing.T) Source { return Source{Log: fixture.File(t, run.Log())} }
}

func varying(by float64) maker {
	return func(t *testing.T) Source {
		return Source{Times: fixture.File(t, fixture.Run{Enqueue: 0.1, Compute: 1}.TimesJSON(1-by, 1+by))}
	}
}

func adding(name, kind string, ms float64, count int) maker {
	return cnnWith(func(e *fixture.Engine) {
		for i := range count {
			e.Add(fmt.Sprintf(name, i), kind, ms, fixture.FP16)
		}
	})
}

// ruleCases has, for each rule, an input that fires it and ones that nearly do.
var ruleCases = map[string]struct {
	fires  maker
	misses []maker
}{
	"hot_layer": {cnnWith(func(e *fixture.Engine) { e.Layers[3].Ms = 0.3 }), []maker{
		cnnWith(func(e *fixture.Engine) { e.Layers[3].Ms = 0.27 }), adding("{ForeignNode[a...b%d]}", "Myelin", 5, 1),
	}},
	"reformat_overhead": {cnnWith(func(e *fixture.Engine) { e.Reformat("REFORMAT", 0.15, fixture.FP16) }), []maker{
		cnnWith(func(e *fixture.Engine) { e.Reformat("REFORMAT", 0.12, fixture.FP16) }), adding("Reformatting CopyNode for Input Tensor %d to x", "NoOp", 0, 30),
	}},
	"unfused_qdq": {cnnWith(func(e *fixture.Engine) { e.Add("q", "Scale", 0.1, fixture.Int8) }), []maker{
		cnnWith(func(e *fixture.Engine) { e.Reformat("QDQ", 0.07, fixture.Int8) }),
		func(t *testing.T) Source { // only the input is quantised on its own
			e := fixture.New("x", fixture.FP32, 8, 64, 8, 8)
			e.Reformat("QDQ", 1, fixture.Int8)
			return sourceOf(t, e.Convs(10, 0.1))
		},
	}},
	"precision_fallback": {cnnWith(func(e *fixture.Engine) { e.Reformat("REFORMAT", 0.01, fixture.FP32); e.Convs(1, 0.1) }), []maker{
		cnnWith(func(e *fixture.Engine) { e.Reformat("REFORMAT", 0.01, fixture.FP32) }),
		func(t *testing.T) Source {
			return sourceOf(t, fixture.New("x", fixture.FP32, 8, 64, 8, 8).Convs(10, 0.1))
		},
	}},
	"no_tensor_cores": {cnnWith(func(e *fixture.Engine) { e.Conv("c", 0.2, fixture.FP16, 64).TacticName = fixture.PlainCoreTactic }), []maker{
		cnnWith(func(e *fixture.Engine) { e.Conv("c", 0.12, fixture.FP16, 64).TacticName = fixture.PlainCoreTactic }),
		cnnWith(func(e *fixture.Engine) {
			depthwise := e.Conv("c", 1, fixture.FP16, 64)
			depthwise.TacticName = fixture.PlainCoreTactic
			depthwise.Groups = 64
		}),
		cnnWith(func(e *fixture.Engine) { e.Conv("c", 1, fixture.FP16, 64).TacticName = "" }),
	}},
	"misaligned_channels": {cnnWith(func(e *fixture.Engine) { e.Conv("c", 0.1, fixture.FP16, 60) }), []maker{
		cnnWith(func(e *fixture.Engine) { e.Conv("c", 0.1, fixture.FP16, 56) }),
		func(t *testing.T) Source { // an image's three channels
			e := fixture.New("x", fixture.FP16, 8, 3, 8, 8)
			e.Conv("c", 1, fixture.FP16, 64)
			return sourceOf(t, e)
		},
	}},
	"unfused_attention": {encoder(fixture.Blocks{FusedQKV: true}, nil), []maker{
		encoder(fixture.Blocks{FusedQKV: true, FusedAttention: true}, func(e *fixture.Engine) { // a softmax between products with weights
			e.Compiled("", "gemm", "/gate/MatMul", 1)
			e.Compiled("__myl_MaxrSubExpSum", "kgen", "/gate/Softmax", 1)
			e.Compiled("", "gemm", "/mix/MatMul", 1)
		}),
	}},
	"unfused_qkv": {encoder(fixture.Blocks{FusedAttention: true}, nil), []maker{
		encoder(fixture.Blocks{FusedQKV: true, FusedAttention: true}, nil),
		encoder(fixture.Blocks{FusedAttention: true}, func(e *fixture.Engine) { // cross-attention
			for i := 1; i < len(e.Layers); i += 8 {
				e.Layers[i].Reading(fixture.Tensor{Name: "queries", Dimensions: []int{8, 128, 256}, Format: fixture.Half})
			}
		}),
	}},
	"pointwise_overhead": {adding("PWN(/Mul_%d)", "PointWiseV2", 0.09, 10), []maker{adding("PWN(/Mul_%d)", "PointWiseV2", 0.08, 10)}},
	"shape_overhead": {adding("/Transpose_%d", "Shuffle", 0.07, 2), []maker{
		adding("/Transpose_%d", "Shuffle", 0.06, 2), adding("{ForeignNode[/Cast.../Slice_%d]}", "Myelin", 2, 1), adding("__myl_ReshAddSlic_myl1_%d", "kgen", 0.2, 2),
	}},
	"tiny_kernels":  {adding("/Resize_%d", "Resize", 0.007, 100), []maker{adding("/Resize_%d", "Resize", 0.007, 90), adding("/Resize_%d", "Resize", 0.011, 100)}},
	"opaque_region": {adding("{ForeignNode[a...b%d]}", "Myelin", 0.3, 1), []maker{adding("{ForeignNode[a...b%d]}", "Myelin", 0.28, 1)}},
	"multiple_engines": {cnnWith(func(e *fixture.Engine) { e.Layers[0].Subgraph, e.Layers[9].Subgraph = "0", "1" }), []maker{
		cnnWith(func(e *fixture.Engine) { e.Layers[3].StreamID, e.Layers[4].StreamID = 1, 2 }),
	}},
	"enqueue_bound":   {logged(fixture.Run{Version: 100300, Enqueue: 0.81, Compute: 1}), []maker{logged(fixture.Run{Version: 100300, Enqueue: 0.79, Compute: 1})}},
	"transfer_bound":  {logged(fixture.Run{Version: 100300, H2D: 0.1, D2H: 1, Compute: 1}), []maker{logged(fixture.Run{Version: 100300, H2D: 0.99, D2H: 0.99, Compute: 1})}},
	"unstable_timing": {varying(0.03), []maker{varying(0.02)}},
}

func TestEachRuleFiresAndSparesItsNearMisses(t *testing.T) {
	for _, rule := range playbook {
		t.Run(rule.id, func(t *testing.T) {
			cases := ruleCases[rule.id]
			require.NotEmpty(t, cases.misses)
			source := cases.fires(t)
			finding := findingIn(analyzed(t, source), rule.id)
			require.NotNil(t, finding)
			assert.NotEmpty(t, finding.Evidence)
			assert.NotEmpty(t, finding.Action)
			if rule.layers != nil {
				listed, err := Inspect(t.Context(), source, Query{Finding: rule.id, Limit: 1})
				require.NoError(t, err)
				assert.Positive(t, listed.Total)
			}
			for i, miss := range cases.misses {
				assert.Nil(t, findingIn(analyzed(t, miss(t)), rule.id), i)
			}
		})
	}
}

func TestHealthyEnginesHaveNoFindings(t *testing.T) {
	for _, engine := range []*fixture.Engine{fixture.CNN(), fixture.Encoder(fixture.Blocks{FusedQKV: true, FusedAttention: true})} {
		answer := analyzed(t, sourceOf(t, engine))
		assert.Empty(t, answer.Findings)
		assert.NotEmpty(t, answer.AlreadyGood)
		assert.Equal(t, []string{"enqueue_bound", "transfer_bound", "unstable_timing"}, answer.NotChecked)
	}
}

func TestProjectionsAreFoundWithoutTheirNames(t *testing.T) {
	answer := analyzed(t, encoder(fixture.Blocks{}, func(e *fixture.Engine) {
		for i, layer := range e.Layers {
			if layer.LayerType == "gemm" {
				layer.Name = fmt.Sprint("MatMul_", i)
				layer.From(layer.Name)
			}
		}
	})(t))
	require.NotNil(t, findingIn(answer, "unfused_qkv"))
	assert.Contains(t, findingIn(answer, "unfused_qkv").Title, "4 attentions")
	assert.Equal(t, 4, answer.UnfusedAttentionCount)
}

func TestNamesAloneGiveLeadsOfLowConfidence(t *testing.T) {
	engine := fixture.Encoder(fixture.Blocks{})
	answer := analyzed(t, Source{Layers: fixture.File(t, engine.NamesJSON()), Profile: fixture.File(t, engine.ProfileJSON())})
	assert.Equal(t, NamesOnly, answer.Mode)
	assert.Equal(t, analysis.Low, findingIn(answer, "unfused_attention").Confidence)
	assert.Contains(t, answer.NotChecked, "precision_fallback")
	assert.Contains(t, answer.NextSteps[0], "--onnx=MODEL.onnx --saveEngine=new.engine --profilingVerbosity=detailed")
}

func TestTheLineForUnstableTimingFollowsTheVersion(t *testing.T) {
	for version, fires := range map[int]bool{101300: true, 101400: false} {
		run := fixture.Run{Version: version, Enqueue: 0.1, Compute: 1}
		answer := analyzed(t, Source{Log: fixture.File(t, run.Log()), Times: fixture.File(t, run.TimesJSON(0.98, 1.02))})
		assert.Equal(t, fires, findingIn(answer, "unstable_timing") != nil, version)
	}
}
