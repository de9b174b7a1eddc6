package trt

import (
	"regexp"
	"slices"
	"strings"

	"gpudiag/analysis/internal/engine/trtdata"
)

// chainReach is how many working layers may lie between a softmax and its products where only the order is known.
// Scaling, masking, reshapes and their reformats do.
const chainReach = 8

// projectionName finds the module of a query, key or value projection in a node's name, and which of the three it is.
var projectionName = regexp.MustCompile(`(?i)^(.*[/._])(?:to_|w_?|linear_)?(q|k|v|query|key|value)(?:_proj|_lin|_linear)?/`)

// An attentionSurvey is what the open layers show of attention. The inside of an opaque region is not guessed at.
type attentionSurvey struct {
	fused []*trtdata.Layer
	// chains are the attentions that run as product, softmax and product, each with the layers between.
	chains [][]*trtdata.Layer
	// splitQKV are the triples of projections that read one tensor, and fusedQKV the layers that do all three.
	splitQKV [][]*trtdata.Layer
	fusedQKV int
}

func (b *build) surveyAttention() (survey attentionSurvey) {
	inChain := map[*trtdata.Layer]bool{}
	for i, layer := range b.working {
		switch {
		case layer.Op == trtdata.Attention:
			survey.fused = append(survey.fused, layer)
		case isSoftmax(layer) && !inChain[layer]:
			chain := chainInGraph(layer)
			if !b.isDetailed() {
				chain = chainInOrder(b.working, i)
			}
			chain = slices.DeleteFunc(chain, func(member *trtdata.Layer) bool { return inChain[member] })
			if len(chain) > 1 {
				survey.chains = append(survey.chains, chain)
				for _, member := range chain {
					inChain[member] = true
				}
			}
		}
	}
	survey.splitQKV, survey.fusedQKV = b.surveyProjections(func(layer *trtdata.Layer) bool { return layer.Op == trtdata.Attention || inChain[layer] })
	return survey
}

// isSoftmax also knows the parts of one that the compiler split, by their source node.
func isSoftmax(layer *trtdata.Layer) bool {
	return layer.Op == trtdata.Softmax || layer.Op != trtdata.Opaque && !layer.Op.IsMatrixWork() &&
		slices.ContainsFunc(layer.Nodes, func(node string) bool { return trtdata.Operator(node) == "softmax" })
}

// multipliesActivations tells attention's products from those with weights.
func multipliesActivations(layer *trtdata.Layer) bool {
	const maxOperands = 16 // the two factors, with scales, a bias and a mask
	computed := 0
	for _, input := range layer.Inputs[:min(len(layer.Inputs), maxOperands)] {
		if input.Computed {
			computed++
		}
	}
	return layer.Op == trtdata.GEMM && computed >= 2
}

func isLight(layer *trtdata.Layer) bool {
	return !layer.Op.IsMatrixWork() && layer.Op != trtdata.Opaque && layer.Op != trtdata.Plugin
}

// chainInGraph gives the layers from the product before a softmax to the one after it, or nil.
func chainInGraph(softmax *trtdata.Layer) []*trtdata.Layer {
	chain := []*trtdata.Layer{softmax}
	for _, way := range []trtdata.Way{trtdata.Upstream, trtdata.Downstream} {
		var product *trtdata.Layer
		cameFrom := map[*trtdata.Layer]*trtdata.Layer{}
		softmax.Walk(way, func(layer, from *trtdata.Layer) bool {
			cameFrom[layer] = from
			if product == nil && multipliesActivations(layer) {
				product = layer
			}
			return product == nil && isLight(layer)
		})
		if product == nil {
			return nil
		}
		for layer := product; layer != softmax; layer = cameFrom[layer] {
			chain = append(chain, layer)
		}
	}
	return chain
}

// chainInOrder is chainInGraph for names alone. A classifier's softmax has no product after it.
func chainInOrder(layers []*trtdata.Layer, softmax int) []*trtdata.Layer {
	nearest := func(step int) int {
		for at := softmax + step; at >= max(softmax-chainReach, 0) && at <= min(softmax+chainReach, len(layers)-1); at += step {
			if !isLight(layers[at]) {
				if layers[at].Op == trtdata.GEMM {
					return at
				}
				break
			}
		}
		return -1
	}
	if first, last := nearest(-1), nearest(1); first >= 0 && last >= 0 {
		return slices.Clone(layers[first : last+1])
	}
	return nil
}

// surveyProjections groups products by what they read. Cross-attention reads two tensors, and could not be fused.
func (b *build) surveyProjections(isAttention func(*trtdata.Layer) bool) (split [][]*trtdata.Layer, fused int) {
	type key struct {
		source *trtdata.Layer
		name   string
		module string
	}
	groups := map[key][]*trtdata.Layer{}
	letters := map[key]string{}
	var order []key
	for _, layer := range b.working {
		if !layer.IsProduct() || multipliesActivations(layer) && isAttention(layer) {
			continue
		}
		module, roles := projectionsIn(layer)
		at := key{module: module}
		if len(layer.Inputs) > 0 {
			at.source, at.name = originOf(layer)
		}
		if target := attentionAfter(layer, isAttention); module == "" && target != nil {
			at.module = target.Name
			roles = "?"
		}
		switch {
		case len(roles) >= 3:
			fused++
		case roles != "":
			if groups[at] == nil {
				order = append(order, at)
			}
			groups[at] = append(groups[at], layer)
			letters[at] = letters[at] + roles
		}
	}
	for _, at := range order {
		if named := letters[at]; len(groups[at]) == 3 && (named == "???" || strings.Contains(named, "q") && strings.Contains(named, "k") && strings.Contains(named, "v")) {
			split = append(split, groups[at])
		}
	}
	return split, fused
}

// projectionsIn gives the attention module that a layer's nodes are in, and a letter for each of its projections among them.
func projectionsIn(layer *trtdata.Layer) (module, roles string) {
	for _, node := range layer.Nodes {
		if match := projectionName.FindStringSubmatch(node); match != nil {
			if role := strings.ToLower(match[2][:1]); !strings.Contains(roles, role) {
				module = match[1]
				roles = roles + role
			}
		}
	}
	return module, roles
}

// originOf names the tensor that a layer reads, looking through the copies made just for it.
func originOf(layer *trtdata.Layer) (writer *trtdata.Layer, tensor string) {
	for range chainReach {
		writer = layer.WriterOfFirstInput()
		if writer == nil || len(writer.Inputs) != 1 || (writer.Op != trtdata.Reformat && writer.Op != trtdata.NoWork) {
			break
		}
		layer = writer
	}
	return layer.WriterOfFirstInput(), layer.Inputs[0].Name
}

// attentionAfter finds the attention that a product feeds, as that attention's last kernel.
func attentionAfter(product *trtdata.Layer, isAttention func(*trtdata.Layer) bool) (last *trtdata.Layer) {
	product.Walk(trtdata.Downstream, func(layer, _ *trtdata.Layer) bool {
		if isAttention(layer) && (last == nil || layer.ID > last.ID) {
			last = layer
		}
		return isAttention(layer) && layer.Op != trtdata.Attention || last == nil && isLight(layer) && layer.Op != trtdata.Reduction
	})
	return last
}
