package trtdata

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func finished(layers ...*Layer) *Engine {
	engine := &Engine{Layers: layers}
	engine.Finish()
	return engine
}

func flow(name string, inputs, outputs []string) *Layer {
	layer := &Layer{Name: name, Type: "kgen"}
	for _, input := range inputs {
		layer.Inputs = append(layer.Inputs, Tensor{Name: input})
	}
	for _, output := range outputs {
		layer.Outputs = append(layer.Outputs, Tensor{Name: output})
	}
	return layer
}

func TestOperations(t *testing.T) {
	for _, c := range []struct {
		name, kind string
		want       Op
	}{
		{"Reformatting CopyNode for Input Tensor 0 to Conv_1", "NoOp", NoWork},
		{"Reformatting CopyNode for Input Tensor 0 to {ForeignNode[a...b]}", "", Reformat},
		{"QuantizeLinear_2", "Reformat", Reformat},
		{"x to nvm", "", Reformat},
		{"{a,b} input reformatter 0", "", Reformat},
		{"{ForeignNode[/mha/Softmax.../Slice_22]}", "", Opaque},
		{"{conv1,relu1}", "", Opaque},
		{"_gemm_mha_v2_myl8_798", "kgen", Attention},
		{"/self_mha/MatMul_myl8_1", "gemm", GEMM},
		{"/a/Conv_myl1_2", "correlation", Convolution},
		{"__myl_TranReshSlic_myl1_2", "kgen", Movement},
		{"__myl_ReshAddRelu_myl1_2", "kgen", Pointwise},
		{"__myl_CastMeanSubMul_myl1_2", "kgen", Reduction},
		{"w.weight + QuantizeLinear_7 + Conv_9 + PWN(Clip_3)", "", Convolution},
		{"onnx::MatMul_1 + (Unnamed Layer* 23) [Shuffle]", "", Other},
		{"[trainStation1]", "TrainStation", Other},
	} {
		assert.Equal(t, c.want, finished(&Layer{Name: c.name, Type: c.kind}).Layers[0].Op, c.name)
	}
}

func TestGraphsThatAreNotSingleAssignment(t *testing.T) {
	const scratch = "__myln_k_arg__bb1_5"
	type names = []string
	engine := finished(
		flow(
			"left",
			names{"x"},
			names{"cat"},
		),
		flow("right", names{"x"}, names{"cat"}),
		flow("in place", names{"cat"}, names{"cat"}),
		flow("a_myl1_0", names{"cat"}, names{scratch}),
		flow("b_myl2_0", names{scratch}, names{"y"}),
	)
	layers := engine.Layers
	assert.Equal(t, layers[:2], layers[2].Before)
	assert.Equal(t, layers[2:3], layers[3].Before)
	assert.Empty(t, layers[4].Before, "a scratch name belongs to its region")
	late, cyclic := engine.LateWrites()
	assert.Empty(t, late)
	assert.False(t, cyclic)

	late, cyclic = finished(flow("b", names{"t"}, names{"y"}), flow("a", names{"x"}, names{"t"})).LateWrites()
	assert.Len(t, late, 1)
	assert.False(t, cyclic)
	_, cyclic = finished(flow("b", names{"t"}, names{"y"}), flow("a", names{"y"}, names{"t"})).LateWrites()
	assert.True(t, cyclic)
}

func TestWork(t *testing.T) {
	type dims = []int64
	gemm := Layer{Type: "gemm"}
	padded := &Conv{Kernel: dims{7, 7}, Stride: dims{2, 2}, PrePadding: dims{3, 3}, PostPadding: dims{3, 3}}
	for name, c := range map[string]struct {
		layer   Layer
		in, out dims
		macs    float64
	}{
		"convolution": {
			Layer{Type: "CaskConvolution", Conv: &Conv{Kernel: dims{7, 7}}},
			dims{2, 3, 224, 224}, dims{2, 64, 112, 112}, 2 * 64 * 112 * 112 * 3 * 49,
		},
		"depthwise": {
			Layer{Type: "CaskConvolution", Conv: &Conv{Kernel: dims{3, 3}, Groups: 32}},
			dims{1, 32, 8, 8}, dims{1, 32, 8, 8}, 32 * 64 * 9,
		},
		"deconvolution": {
			Layer{Type: "CaskDeconvolution", Conv: &Conv{Kernel: dims{2, 2}}},
			dims{1, 8, 4, 4}, dims{1, 16, 8, 8}, 8 * 16 * 16 * 4,
		},
		"with a pooling": {
			Layer{Type: "CaskConvActPool", Conv: padded},
			dims{1, 3, 224, 224}, dims{1, 64, 56, 56}, 64 * 112 * 112 * 3 * 49,
		},
		"filter in the tactic": {
			Layer{Type: "correlation", Tactic: "x_g1_tensor16x8x16_t1r3s3"},
			dims{1, 8, 4, 4}, dims{1, 16, 4, 4}, 16 * 16 * 8 * 9,
		},
		"filter unknown": {
			Layer{Type: "correlation", Tactic: "x16implicit_gemm_fprop"},
			dims{1, 8, 4, 4}, dims{1, 16, 4, 4}, 0,
		},
		"fully connected": {
			Layer{Type: "CaskFullyConnected"},
			dims{2, 8, 7, 7}, dims{2, 1000, 1, 1}, 2 * 8 * 49 * 1000,
		},
		"square and fully connected": {Layer{Type: "FullyConnected"}, dims{2, 8, 1, 1}, dims{2, 8, 1, 1}, 2 * 8 * 8},
		"product":                    {gemm, dims{2, 10, 64}, dims{2, 10, 32}, 2 * 10 * 64 * 32},
		"three weights":              {gemm, dims{10, 64}, dims{3, 10, 32}, 3 * 10 * 64 * 32},
		"weight on the left":         {gemm, dims{1, 64, 1000}, dims{1, 32, 1000}, 1000 * 64 * 32},
		"dot products":               {gemm, dims{2, 8, 1, 64}, dims{2, 8, 1, 1}, 2 * 8 * 64},
		"dynamic":                    {gemm, dims{-1, 64}, dims{-1, 32}, 0},
	} {
		c.layer.Inputs = []Tensor{{Dims: c.in}}
		c.layer.Outputs = []Tensor{{Dims: c.out}}
		work, known := finished(&c.layer).Layers[0].Work()
		assert.Equal(t, c.macs > 0, known, name)
		assert.InDelta(t, c.macs, work.MACs(), 0.5, name)
	}
}

func TestTensorCoresByTactic(t *testing.T) {
	for tactic, want := range map[string][2]bool{
		"cutlass3x_sm100_tensorop_s128x256x16gemm": {true, true},
		"ampere_h16816cudnn_128x128":               {true, true},
		"sm90_xmma_gemm_warpgroupsize1x1x1":        {true, true},
		"sm50_xmma_cublas_gemvx_f16f16":            {false, true},
		"ampere_scudnn_128x64":                     {false, true},
		"volta_fp32_icudnn_int8x4":                 {false, true},
		"sm80_xmma_something_new":                  {false, false},
		"":                                         {false, false},
	} {
		uses, known := finished(&Layer{Type: "gemm", Tactic: tactic}).Layers[0].UsesTensorCores()
		assert.Equal(t, want, [2]bool{uses, known}, tactic)
	}
}

func TestPrecisionSpellings(t *testing.T) {
	for text, want := range map[string]Precision{
		"Row major linear FP32":         FP32,
		"Half":                          FP16,
		"BFloat16":                      BF16,
		"Row major INT8 format.":        Int8,
		"Row major linear UInt8 format": "uint8",
		"Channel major FP8 format where channel % 16 == 0": FP8,
		"Row major linear BOOL":                            "bool",
		"Unknown format":                                   "",
	} {
		assert.Equal(t, want, PrecisionIn(text), text)
	}
}

func TestVersions(t *testing.T) {
	for number, want := range map[int]string{8601: "8.6.1", 8510: "8.5.10", 101601: "10.16.1", 110000: "11.0.0"} {
		assert.Equal(t, want, VersionOfBanner(number).String())
	}
	assert.True(t, VersionOfBanner(101300).Before(10, 14))
	assert.False(t, Version{Newest: 10}.Before(10, 14))
	assert.False(t, Version{}.Before(11, 0))
}

func TestRowsInTheLayersOrderJoinAsAnyOthersDo(t *testing.T) {
	engine := finished(&Layer{Name: "a"}, &Layer{Name: "b"}, &Layer{Name: "a"})
	profile := &Profile{Rows: []Row{{Name: "a", AverageMs: 1}, {Name: "b", AverageMs: 2}, {Name: "a", AverageMs: 3}}}
	byName := joinLayers(engine.Layers, profile, map[string][]int{"a": {0, 2}, "b": {1}})
	assert.Equal(t, byName, engine.Join(profile))
}
