package timeline

import (
	"testing"

	"github.com/stretchr/testify/assert"

	fixture "gpudiag/internal/timelinefixture"
)

func TestTheNextStepForTheTopKernel(t *testing.T) {
	topOf := func(top string, others ...string) *run {
		return loop(10, func(r *run) {
			for _, name := range others {
				r.Launch(name, ms)
			}
			r.Launch(top, 20*ms)
		})
	}
	for want, r := range map[string]*run{
		`{"kernel":"^scale$","launch_skip":0}`:                           topOf("void ns::scale<4>(float*)", "scale_rows"),
		`{"kernel":"\\beach<.*\\bAdd\\b","launch_skip":0}`:               topOf("void each<4, ns::Add<float> >(int)", "void each<4, ns::Mul<float> >(int)"),
		`{"kernel":"\\bgemm<.*\\b128\\b.*\\b1\\b","launch_skip":0}`:      topOf("void gemm<128u, true>(int)", "void gemm<128u, false>(int)"),
		`{"kernel":"^each$","launch_skip":1} (the filter also fits 1 ot`: topOf("void each<f()::{lambda()#2}>(int)", "void each<f()::{lambda()#1}>(int)"),
		`{"kernel":"^k$","launch_skip":2}`:                               loop(5, func(r *run) { r.Launch("k", us); r.Launch("k", us); r.Launch("k", ms) }),
		`{"kernel":"^layer$"`: loop(10, func(r *run) {
			r.Stream = 1
			r.Launch("nccl", 9*ms)
			r.Stream = 2
			r.Launch("layer", 8*ms)
		}),
		"rocprof": loop(10, func(r *run) {
			r.Submit("hipLaunchKernel", fixture.Event{Name: "k", Transfer: fixture.Transfer{Takes: ms}}, false)
		}),
		"--cuda-graph-trace=node": loop(10, func(r *run) { r.LaunchGraph(9 * ms); r.Launch("aside", us) }),
	} {
		assert.Contains(t, exported(t, r).NextSteps[0], want)
	}
	assert.Contains(t, analyzed(t, Request{Path: topOf("k").Trace(t), ReadOnly: true}).NextSteps[0], "ncu --set full --kernel-name-base function --kernel-name 'regex:^k$'")
}
