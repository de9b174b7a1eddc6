package trtdata

import (
	"regexp"
	"strings"
)

// "xmma" is a family of kernels with and without Tensor Cores, so it decides nothing.
var (
	tensorCoreTactic = regexp.MustCompile(`(?i)tensor\d+x\d+|tensorop|[hi]mma|gmma|warpgroupsize|_[hsi](884|1688|8816|16816|16832)|_tf32|_mha`)
	plainCoreTactic  = regexp.MustCompile(`(?i)simt|ffma|gemv|_[shi]cudnn|_[sh]gemm|wngd_f32f32_f32`)
)

// UsesTensorCores goes by the tactic's name. Many tactics have none, or one that does not say.
func (l *Layer) UsesTensorCores() (uses, known bool) {
	switch {
	case !l.Op.IsMatrixWork() || l.Tactic == "":
		return false, false
	case tensorCoreTactic.MatchString(l.Tactic):
		return true, true
	}
	return false, plainCoreTactic.MatchString(l.Tactic)
}

// IsMatrixVector reports whether the tactic is one for a single row.
func (l *Layer) IsMatrixVector() bool { return strings.Contains(l.Tactic, "gemv") }
