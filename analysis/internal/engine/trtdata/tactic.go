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

// readTactics matches each distinct name once.
func (e *Engine) readTactics() {
	byTactic := map[string]Setting{}
	for _, layer := range e.Layers {
		if !layer.Op.IsMatrixWork() {
			continue
		}
		tensorCores, isKnown := byTactic[layer.Tactic]
		if !isKnown {
			tensorCores = tensorCoresIn(layer.Tactic)
			byTactic[layer.Tactic] = tensorCores
		}
		layer.tensorCores = tensorCores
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
	return l.tensorCores == On, l.tensorCores != Unstated
}

// IsMatrixVector reports whether the tactic is one for a single row.
func (l *Layer) IsMatrixVector() bool { return strings.Contains(l.Tactic, "gemv") }
