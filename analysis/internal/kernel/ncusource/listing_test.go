package ncusource

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gpudiag/analysis/internal/kernel/ncudata"
	"gpudiag/analysis/internal/kernel/ncufile"
	fixture "gpudiag/internal/ncufixture"
)

// All reports here are synthetic.

// kernelWith makes a launch with one executed instruction for each chain of lines.
func kernelWith(chains ...[]fixture.Line) fixture.Result {
	var code fixture.Cubin
	executed := fixture.ByInstruction{}
	for i, chain := range chains {
		code.Code = append(code.Code, fixture.Instruction{Opcode: fixture.NOP, Lines: chain})
		executed[i] = 1
	}
	return fixture.Launch("k", 1000).WithCode(code, nil).At("inst_executed", executed)
}

// inlined is line 1 of each file, from the kernel's own inwards.
func inlined(paths ...string) (chain []fixture.Line) {
	for _, path := range paths {
		chain = append(chain, fixture.Line{Path: path, Number: 1})
	}
	return chain
}

func listingOf(t *testing.T, launch fixture.Result) *Listing {
	t.Helper()
	file, err := ncufile.Open(t.Context(), fixture.SaveResults(t, launch))
	require.NoError(t, err)
	defer file.Close()
	results, err := file.Results(t.Context(), 0, ncudata.WithInstances)
	require.NoError(t, err)
	modules, err := file.LoadCode(t.Context(), 0, results)
	require.NoError(t, err)
	return New(&file.Launches[0], results.Metrics, modules)
}

func firstSite(t *testing.T, launch fixture.Result) Site {
	t.Helper()
	listing := listingOf(t, launch)
	return listing.Site(&listing.Instructions[0])
}

func TestASiteIsTheInnermostFrameNearestToTheUser(t *testing.T) {
	const (
		cutlass = "/work/third_party/cutlass/gemm.h"
		half    = "/usr/local/cuda/include/cuda_fp16.hpp"
	)
	for _, c := range []struct {
		chain []fixture.Line
		want  Site
	}{
		{inlined("/work/k.cu"), Site{File: "k.cu"}},
		{
			inlined("/work/k.cu", "/work/helper.cuh", cutlass, half),
			Site{File: "helper.cuh", InlinedFrom: "cuda_fp16.hpp:1", CalledAt: "k.cu:1"},
		},
		{inlined(cutlass, half), Site{File: "gemm.h", InLibrary: true, InlinedFrom: "cuda_fp16.hpp:1"}},
		{inlined(half), Site{File: "cuda_fp16.hpp", InLibrary: true}},
		{inlined(`C:\work\k.cu`, "sm_80_rt.hpp"), Site{File: "k.cu", InlinedFrom: "sm_80_rt.hpp:1"}},
		{inlined("/work/k.jl", "./int.jl"), Site{File: "k.jl", InlinedFrom: "int.jl:1"}},
	} {
		c.want.Line = 1
		c.want.HasOffset = true
		assert.Equal(t, c.want, firstSite(t, kernelWith(c.chain)))
	}
}

func TestDamagedCodeLeavesTheCounts(t *testing.T) {
	launch := kernelWith(inlined("/work/k.cu"))
	launch.Module.Cubin = launch.Module.Cubin[:100]
	listing := listingOf(t, launch)
	assert.False(t, listing.HasCode)
	assert.False(t, listing.HasLines())
	assert.Equal(t, 1.0, listing.Total.Executed)
	require.Len(t, listing.Warnings, 1)
	assert.Contains(t, listing.Warnings[0], "embedded code cannot be read")
}
