package trtdata

import (
	"regexp"
	"strings"
)

// "xmma" is a family of kernels with and without Tensor Cores, so it decides nothing.
var (
	tensorCoreTactic = regexp.MustCompile(
		`(?i)tensor\d+x\d+|tensorop|[hi]mma|gmma|warpgroupsize|_[hsi](884|1688|8816|16816|16832)|_tf32|_mha`)
	cudaCoreTactic = regexp.MustCompile(`(?i)simt|ffma|gemv|_[shi]cudnn|_[sh]gemm|wngd_f32f32_f32`)
)

// An implementation is what the names of a layer's type and tactic say.
type implementation struct {
	tensorCores Setting
	isDepthwise bool
}

// readTactics matches each distinct pair of names once.
func (e *Engine) readTactics() {
	type names struct{ kind, tactic string }
	byNames := map[names]implementation{}
	for _, layer := range e.Layers {
		if !layer.Op.IsMatrixWork() {
			continue
		}
		key := names{kind: layer.Type, tactic: layer.Tactic}
		known, isKnown := byNames[key]
		if !isKnown {
			known.tensorCores = tensorCoresIn(layer.Tactic)
			known.isDepthwise = strings.Contains(strings.ToLower(layer.Type+layer.Tactic), "depthwise")
			byNames[key] = known
		}
		layer.implementation = known
	}
}

func tensorCoresIn(tactic string) Setting {
	switch {
	case tensorCoreTactic.MatchString(tactic):
		return On
	case cudaCoreTactic.MatchString(tactic):
		return Off
	}
	return Unstated
}

// UsesTensorCores goes by the tactic's name. Many tactics have none, or one that does not say.
func (l *Layer) UsesTensorCores() (uses, known bool) {
	return l.implementation.tensorCores == On, l.implementation.tensorCores != Unstated
}

// IsNamedDepthwise reports whether the layer's type or tactic is one for depthwise convolutions.
func (l *Layer) IsNamedDepthwise() bool { return l.implementation.isDepthwise }

// IsMatrixVector reports whether the tactic is one for a single row.
func (l *Layer) IsMatrixVector() bool { return strings.Contains(l.Tactic, "gemv") }
