package trt

import (
	"strings"

	"gpudiag/analysis/internal/engine/trtdata"
)

const (
	// projectionsPerAttention are those of query, key and value.
	projectionsPerAttention = len("qkv")
	// unnamedRole stands for a projection that is known only by the attention that it feeds.
	unnamedRole = "?"
	// maxCopiesSkipped bounds the search for the tensor behind a layer's private copies.
	maxCopiesSkipped = 8
)

// A projectionKey is shared by the projections that could be one GEMM: those of one tensor, for one attention.
type projectionKey struct {
	writer *trtdata.Layer
	tensor string
	module string
}

type projectionGroup struct {
	layers []*trtdata.Layer
	// roles has a letter for each projection.
	roles string
}

func (g *projectionGroup) isSplitQKV() bool {
	if len(g.layers) != projectionsPerAttention {
		return false
	}
	if g.roles == strings.Repeat(unnamedRole, projectionsPerAttention) {
		return true
	}
	return strings.Contains(g.roles, "q") && strings.Contains(g.roles, "k") && strings.Contains(g.roles, "v")
}

// surveyProjections groups GEMMs by what they read. Cross-attention reads two tensors, and could not be fused.
func (b *build) surveyProjections(isAttention func(*trtdata.Layer) bool) (split [][]*trtdata.Layer, fused int) {
	var groups []*projectionGroup
	byKey := map[projectionKey]*projectionGroup{}
	for _, layer := range b.working {
		isInsideAttention := multipliesActivations(layer) && isAttention(layer)
		if !layer.IsProduct() || isInsideAttention {
			continue
		}
		key, roles := projectionOf(layer, isAttention)
		switch {
		case len(roles) == projectionsPerAttention:
			fused++
		case roles != "":
			if byKey[key] == nil {
				byKey[key] = &projectionGroup{}
				groups = append(groups, byKey[key])
			}
			byKey[key].layers = append(byKey[key].layers, layer)
			byKey[key].roles += roles
		}
	}
	for _, group := range groups {
		if group.isSplitQKV() {
			split = append(split, group.layers)
		}
	}
	return split, fused
}

// projectionOf gives a letter for each projection that the layer does: by its nodes' names, or else by what it feeds.
func projectionOf(layer *trtdata.Layer, isAttention func(*trtdata.Layer) bool) (key projectionKey, roles string) {
	key.module, roles = namedProjections(layer)
	if roles == "" {
		if attention := attentionAfter(layer, isAttention); attention != nil {
			key.module = attention.Name
			roles = unnamedRole
		}
	}
	if len(layer.Inputs) > 0 {
		key.writer, key.tensor = sourceTensor(layer)
	}
	return key, roles
}

func namedProjections(layer *trtdata.Layer) (module, roles string) {
	for _, node := range layer.Nodes {
		parent, role := projectionIn(node)
		if role != "" && !strings.Contains(roles, role) {
			module = parent
			roles += role
		}
	}
	return module, roles
}

// sourceTensor names the tensor that a layer reads, looking through the copies made just for it.
func sourceTensor(layer *trtdata.Layer) (writer *trtdata.Layer, tensor string) {
	for range maxCopiesSkipped {
		writer = layer.WriterOfFirstInput()
		if writer == nil || !isPlainCopy(writer) {
			break
		}
		layer = writer
	}
	return layer.WriterOfFirstInput(), layer.Inputs[0].Name
}

func isPlainCopy(layer *trtdata.Layer) bool {
	return len(layer.Inputs) == 1 && (layer.Op == trtdata.Reformat || layer.Op == trtdata.NoWork)
}

// attentionAfter finds the attention that a GEMM feeds, as that attention's last kernel.
func attentionAfter(gemm *trtdata.Layer, isAttention func(*trtdata.Layer) bool) (last *trtdata.Layer) {
	gemm.Walk(trtdata.Downstream, func(layer, _ *trtdata.Layer) bool {
		if !isAttention(layer) {
			// A normalisation starts the next block.
			return last == nil && isLightweight(layer) && layer.Op != trtdata.Reduction
		}
		if last == nil || layer.ID > last.ID {
			last = layer
		}
		return layer.Op != trtdata.Attention // an unfused one goes on
	})
	return last
}
