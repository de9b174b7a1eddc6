package trt

import (
	"fmt"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/engine/trtdata"
)

const (
	minMisalignedPct = 5
	// misalignedWinnable is small: TensorRT pads by itself, and what is lost is the padding and some tactics.
	misalignedWinnable = 0.15
	// alignmentBits is the 16 bytes that Tensor Core loads want.
	alignmentBits = 128
	// imageChannels cannot be changed.
	imageChannels = 4
)

var misalignedChannels = rule{
	id: "misaligned_channels", effort: analysis.HighEffort, measured: hasDetail, check: checkAlignment, layers: misalignedLayers,
	expectedWhen: "A head whose width is the number of classes or coordinates.",
}

// misalignment gives a channel count that is no multiple of what the layer's type wants, or 0.
func misalignment(layer *trtdata.Layer) (channels, multiple int64) {
	in, out, known := layer.Channels()
	if !known || !layer.Precision().IsArithmetic() || !couldUseTensorCores(layer) {
		return 0, 0
	}
	multiple = int64(alignmentBits / layer.Precision().Bits())
	switch {
	case in%multiple != 0 && (in > imageChannels || layer.Op != trtdata.Convolution):
		return in, multiple
	case out%multiple != 0:
		return out, multiple
	}
	return 0, 0
}

func misalignedLayers(b *build) []*trtdata.Layer {
	return b.where(func(layer *trtdata.Layer) bool { channels, _ := misalignment(layer); return channels > 0 })
}

func checkAlignment(b *build) *lead {
	found := b.leadOn(misalignedLayers(b), minMisalignedPct, misalignedWinnable)
	if found == nil {
		return nil
	}
	channels, multiple := misalignment(found.concerned[0])
	found.title = fmt.Sprintf("%s; one has %d, where %s wants a multiple of %d",
		b.sharePhrase(found.concerned, "layer with unaligned channels", "layers with unaligned channels"), channels, found.concerned[0].Precision(), multiple)
	found.hypothesis = "TensorRT pads such tensors, or takes a slower tactic for them."
	found.action = fmt.Sprintf("Widen them in the model, here to %d. Zero weights for the new channels keep the results.", (channels/multiple+1)*multiple)
	return found
}
