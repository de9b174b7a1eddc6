package trt

import (
	"fmt"

	"gpudiag/analysis/internal/engine/trtdata"
)

// computingNodes leaves out Q/DQ nodes, which only one side may have, and all of a conversion's.
func computingNodes(layer *trtdata.Layer) (nodes []string) {
	if isConversion(layer) {
		return nil
	}
	for _, node := range layer.Nodes {
		if trtdata.IsModelNode(node) && !trtdata.IsQDQNode(node) {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// nodesAgree reports whether a node's name means the same work in both builds.
func nodesAgree(baseline, candidate *build) bool {
	inBaseline := baseline.matrixLayersByNode()
	inCandidate := candidate.matrixLayersByNode()
	agreeing := 0
	for node, layer := range inBaseline {
		if other := inCandidate[node]; other != nil && !channelsDiffer(layer, other) {
			agreeing++
		}
	}
	return float64(agreeing) >= minNameAgreement*float64(min(len(inBaseline), len(inCandidate)))
}

func (b *build) matrixLayersByNode() map[string]*trtdata.Layer {
	byNode := map[string]*trtdata.Layer{}
	for _, layer := range b.working {
		if !isMatrixWork(layer) {
			continue
		}
		if nodes := computingNodes(layer); len(nodes) > 0 {
			byNode[trtdata.MainNode(nodes)] = layer
		}
	}
	return byNode
}

func channelsDiffer(one, other *trtdata.Layer) bool {
	in, out, known := one.Channels()
	otherIn, otherOut, otherKnown := other.Channels()
	return known && otherKnown && (in != otherIn || out != otherOut)
}

func nameAndShapeKey(layer *trtdata.Layer) string { return layer.Stem() + "\x00" + shapeKey(layer) }

// shapeKey describes a layer without its name, precision or batch size. It is empty if the file does not show enough.
func shapeKey(layer *trtdata.Layer) string {
	if len(layer.Inputs) == 0 || len(layer.Outputs) == 0 {
		return ""
	}
	in := shapeOfItem(layer.Inputs[0])
	out := shapeOfItem(layer.Outputs[0])
	switch {
	case isConversion(layer):
		return fmt.Sprint("conversion ", precisionLabel(layer), " ", in)
	case layer.Op == trtdata.Convolution || layer.Op == trtdata.GEMM:
		return fmt.Sprint("matrix ", in, " ", out)
	}
	return fmt.Sprint(layer.Op, " ", in, " ", out)
}

// filterKey describes a convolution by its filter and not its output, which a fused pooling changes.
// A conversion has its shapeKey, and other layers have none.
func filterKey(layer *trtdata.Layer) string {
	if isConversion(layer) {
		return shapeKey(layer)
	}
	conv := layer.Conv
	if conv == nil || len(layer.Inputs) == 0 || len(layer.Outputs) == 0 {
		return ""
	}
	_, outChannels, _ := layer.Channels()
	in := shapeOfItem(layer.Inputs[0])
	return fmt.Sprintln("filter", in, outChannels, conv.Kernel, conv.Stride, max(conv.Groups, 1))
}

// shapeOfItem is a shape without the batch and without dimensions of 1.
func shapeOfItem(tensor trtdata.Tensor) string {
	if tensor.Dims == nil {
		return ""
	}
	kept := []int64{}
	for axis, size := range tensor.Dims {
		if axis > 0 && size != 1 {
			kept = append(kept, size)
		}
	}
	return trtdata.Shape(kept)
}
