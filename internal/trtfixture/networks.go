package trtfixture

import "fmt"

// CNN is a healthy FP16 engine of 25 convolutions, 2.5 ms in all.
func CNN() *Engine { return New("image", FP16, 8, 64, 56, 56).Convs(25, 0.1) }

// Blocks says what a transformer's blocks have fused.
type Blocks struct{ FusedQKV, FusedAttention bool }

// Transformer appends four blocks to an engine whose last tensor is batch x tokens x width.
func (e *Engine) Transformer(blocks Blocks) *Engine {
	batch := e.Last.Dimensions[0]
	tokens := e.Last.Dimensions[1]
	width := e.Last.Dimensions[2]
	for i := range 4 {
		scope := fmt.Sprintf("/encoder/layer.%d/", i)
		in := e.Last
		var q, k, v Tensor
		if blocks.FusedQKV {
			q = e.Compiled("", "gemm", scope+"attention/query/MatMul", 0.25, batch, tokens, 3*width).
				From(scope+"attention/query/MatMul", scope+"attention/key/MatMul", scope+"attention/value/MatMul").Out()
			k = q
			v = q
		} else {
			project := func(role string) Tensor {
				node := scope + "attention/" + role + "/MatMul"
				return e.Compiled("", "gemm", node, 0.1, batch, tokens, width).Reading(in).Out()
			}
			q = project("query")
			k = project("key")
			v = project("value")
		}
		if blocks.FusedAttention {
			e.Compiled("_gemm_mha_v2", "kgen", scope+"attention/Softmax", 0.15, batch, tokens, width).Reading(q, k, v)
		} else {
			e.Compiled("", "gemm", scope+"attention/MatMul", 0.1, batch, tokens, tokens).Reading(q, k)
			scores := e.Compiled("__myl_MaxrSubExpSumDivMul", "kgen", scope+"attention/Softmax", 0.1).Out()
			e.Compiled("", "gemm", scope+"attention/MatMul_1", 0.1, batch, tokens, width).Reading(scores, v)
		}
		e.Compiled("", "gemm", scope+"attention/output/MatMul", 0.1)
		e.Compiled("", "gemm", scope+"intermediate/MatMul", 0.3, batch, tokens, 4*width)
		e.Compiled("", "gemm", scope+"output/MatMul", 0.3, batch, tokens, width)
		e.Compiled("__myl_AddMeanSubMulMeanAddSqrtDivMul", "kgen", scope+"LayerNormalization", 0.05)
	}
	return e
}

// Encoder is a text encoder of width 256 on 128 tokens.
func Encoder(blocks Blocks) *Engine {
	e := New("input_ids", "Int32", 8, 128)
	e.Add("__myl_GathAdd_myl0_0", "kgen", 0.02, Half, 8, 128, 256)
	return e.Transformer(blocks)
}

// Residual is one residual network, in FP16, or quantised everywhere but on its skip connections.
// The quantised export numbers its nodes differently, as real ones do.
func Residual(quantized bool) *Engine {
	e := New("image", FP32, 8, 3, 112, 112)
	node := 0
	named := func(operators ...string) (name string) {
		for _, operator := range operators {
			if name != "" {
				name += " + "
			}
			node++
			if quantized {
				node += 4
			}
			name += fmt.Sprint(operator, "_", node)
		}
		return name
	}
	e.Reformat("REFORMAT", 0.02, FP16)
	e.Conv(named("Conv", "Relu"), 0.09, FP16, 64)
	for stage, channels := range []int{64, 128, 256, 512} {
		if stage > 0 {
			e.Add(named("MaxPool"), "CaskPooling", 0.02, FP16, 8, e.Last.Dimensions[1], 112>>stage, 112>>stage)
			e.Conv(named("Conv", "Relu"), 0.06, FP16, channels)
		}
		for range 2 {
			skip := e.Last
			inner := FP16
			ms := 0.1 + 0.01*float64(stage)
			if quantized {
				e.Reformat("QDQ", 0.14-0.025*float64(stage), Int8)
				inner = Int8
				ms = 0.6 * ms
			}
			in := e.Conv(named("Conv", "Relu"), ms, inner, channels).Out()
			e.Conv(named("Conv", "Add", "Relu"), ms, FP16, channels).Reading(in, skip)
		}
	}
	e.Add(named("GlobalAveragePool"), "CaskPooling", 0.01, FP16, 8, 512, 1, 1)
	e.Reformat("REFORMAT", 0.005, FP32)
	return e
}
