// Package trtfixture writes synthetic TensorRT files for tests. No time in them was measured.
package trtfixture

import (
	"fmt"
	"strings"
)

// TensorRT's sentences for some formats, and the bare types of compiler layers.
const (
	FP32  = "Row major linear FP32"
	FP16  = "Channel major FP16 format where channel % 8 == 0"
	Int8  = "Thirty-two wide channel vectorized row major Int8 format"
	Half  = "Half"
	Float = "Float"
)

// Made-up tactics, with the words that show whether they use Tensor Cores.
const (
	TensorCoreTactic = "sm80_xmma_fprop_implicit_gemm_tensor16x8x16"
	CUDACoreTactic   = "sm80_xmma_fprop_implicit_gemm_ffma"
)

var weightTypes = map[string]string{FP32: Float, FP16: Half, Int8: "Int8"}

// Tensor is a layer's input or output.
type Tensor struct {
	Name       string
	Dimensions []int
	Format     string `json:"Format/Datatype"`
}

// Weights is a convolution's filter.
type Weights struct {
	Type  string
	Count int
}

// Layer is one row of both files.
type Layer struct {
	Name, LayerType string
	Inputs, Outputs []Tensor
	Kernel          []int    `json:",omitempty"`
	OutMaps, Groups int      `json:",omitempty"`
	Weights         *Weights `json:",omitempty"`
	Origin          string   `json:",omitempty"`
	TacticName      string   `json:",omitempty"`
	StreamID        int      `json:"StreamId"`
	Metadata        string
	Subgraph        string  `json:"_subgraph,omitempty"`
	Ms              float64 `json:"-"`
}

// From sets the layer's ONNX nodes.
func (l *Layer) From(nodes ...string) *Layer {
	l.Metadata = "[ONNX Layer: " + strings.Join(nodes, "]\x1e[ONNX Layer: ") + "]"
	return l
}

// Reading replaces the layer's inputs.
func (l *Layer) Reading(inputs ...Tensor) *Layer {
	l.Inputs = inputs
	return l
}

// Out is the layer's output.
func (l *Layer) Out() Tensor { return l.Outputs[0] }

// Engine is built as a chain: each new layer reads Last, and its output becomes Last.
type Engine struct {
	Layers  []*Layer
	Inputs  []string
	Last    Tensor
	Samples int
}

// New starts an engine with one input.
func New(input, format string, dims ...int) *Engine {
	return &Engine{Inputs: []string{input}, Last: Tensor{input, dims, format}, Samples: 100}
}

// Add appends a layer. Without dims its output has the shape of its input.
func (e *Engine) Add(name, layerType string, ms float64, format string, dims ...int) *Layer {
	if dims == nil {
		dims = e.Last.Dimensions
	}
	output := Tensor{Name: fmt.Sprint("t", len(e.Layers)), Dimensions: dims, Format: format}
	layer := &Layer{Name: name, LayerType: layerType, Ms: ms, Inputs: []Tensor{e.Last}, Outputs: []Tensor{output}}
	e.Layers = append(e.Layers, layer)
	e.Last = output
	return layer
}

// Conv appends a 3x3 convolution on the Tensor Cores, whose name gives its nodes.
func (e *Engine) Conv(name string, ms float64, format string, channels int) *Layer {
	in := e.Last
	layer := e.Add(name, "CaskConvolution", ms, format, in.Dimensions[0], channels, in.Dimensions[2], in.Dimensions[3])
	layer.Kernel = []int{3, 3}
	layer.OutMaps = channels
	layer.Groups = 1
	layer.TacticName = TensorCoreTactic
	layer.Weights = &Weights{Type: weightTypes[in.Format], Count: 9 * channels * in.Dimensions[1]}
	return layer.From(strings.Split(name, " + ")...)
}

// Convs appends count convolutions that keep the shape and the format.
func (e *Engine) Convs(count int, ms float64) *Engine {
	for range count {
		name := fmt.Sprintf("/block.%[1]d/Conv + /block.%[1]d/Relu", len(e.Layers))
		e.Conv(name, ms, e.Last.Format, e.Last.Dimensions[1])
	}
	return e
}

// Reformat appends a conversion.
func (e *Engine) Reformat(origin string, ms float64, format string) *Layer {
	name := fmt.Sprint("Reformatting CopyNode for Input Tensor 0 to ", len(e.Layers))
	if origin == "QDQ" {
		name = fmt.Sprint("QuantizeLinear_", len(e.Layers))
	}
	layer := e.Add(name, "Reformat", ms, format)
	layer.Origin = origin
	return layer
}

// Compiled appends a compiler kernel for an ONNX node. An empty name is the node's.
func (e *Engine) Compiled(name, layerType, node string, ms float64, dims ...int) *Layer {
	if name == "" {
		name = node
	}
	layer := e.Add(fmt.Sprintf("%s_myl0_%d", name, len(e.Layers)), layerType, ms, e.Last.Format, dims...)
	if layerType == "gemm" {
		layer.TacticName = "sm80_xmma_gemm_tn_n_tensor16x8x16"
	}
	return layer.From(node)
}
