package kernelname

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestNames(t *testing.T) {
	for _, c := range [][3]string{
		{"void gemm<(int)64, (bool)1>(int, const float *)", "gemm<64, 1>", "gemm"},
		{"enable_if<!T7, void>::type kernel<int, Params<a, b>>(T13)", "kernel<int, Params<a, b>>", "kernel"},
		{
			"void at::native::(anonymous namespace)::fill<f(int)::[lambda]>(int (*)[4])",
			"at::native::(anonymous namespace)::fill<f(int)::[lambda]>", "fill",
		},
		{"ampere_sgemm_64x64_tn", "ampere_sgemm_64x64_tn", "ampere_sgemm_64x64_tn"},
		{"a\x1b[2J\nb", "a [2J b", "a\x1b[2J\nb"},
	} {
		assert.Equal(t, c[1], Shown(c[0]))
		assert.Equal(t, c[2], Function(c[0]))
	}
}
