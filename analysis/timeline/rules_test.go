package timeline

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gpudiag/analysis"
	fixture "gpudiag/internal/timelinefixture"
)

const (
	us = time.Microsecond
	ms = time.Millisecond
)

type run = fixture.Run

func loop(times int, body func(r *run)) *run { return fixture.New().Loop(times, body) }

func analyzed(t testing.TB, request Request) Analysis {
	t.Helper()
	got, err := Analyze(t.Context(), request)
	require.NoError(t, err)
	return got
}

func exported(t testing.TB, r *run) Analysis {
	t.Helper()
	return analyzed(t, Request{Path: r.Export(t)})
}

func ids(findings []analysis.Finding) (all []string) {
	for _, finding := range findings {
		all = append(all, finding.ID)
	}
	return all
}

func upload(takes time.Duration, pinned bool) fixture.Transfer {
	return fixture.Transfer{Route: fixture.ToDevice, Bytes: 10 * int64(takes), Takes: takes, Pinned: pinned}
}

// twoGPUs gives each its kernel's time, and then the rest of 10 ms in a collective.
func twoGPUs(first, second time.Duration) *run {
	return loop(20, func(r *run) {
		for device, takes := range []time.Duration{first, second} {
			r.Device = device
			r.Launch("layer", takes)
			r.Launch("ncclDevKernel_AllReduce", 10*ms-takes)
		}
	})
}

func migrating(prefetched bool) *run {
	return loop(20, func(r *run) {
		r.Add(fixture.Event{Kind: fixture.Copy, Start: r.Now, End: r.Now + ms, Transfer: fixture.Transfer{Route: fixture.UnifiedToDevice, Bytes: 1 << 20, Prefetched: prefetched}})
		r.Launch("touch", 2*ms)
		r.Sync()
	})
}

// Each near miss is the case that a simpler rule gets wrong.
var ruleCases = map[string]struct {
	fires, nearMiss *run
	class           analysis.Class
	nsysOnly        bool
}{
	"tiny_kernels": {
		class: analysis.Launch,
		fires: loop(200, func(r *run) { r.Work(20 * us); r.Launch("add", 2*us) }),
		nearMiss: loop(5, func(r *run) {
			r.Launch("gemm", 10*ms)
			r.Loop(100, func(r *run) { r.Work(20 * us); r.Launch("add", 2*us) })
		}),
	},
	"blocking_sync": {
		class: analysis.Sync,
		fires: loop(100, func(r *run) {
			r.Launch("step", 10*us)
			r.Copy(fixture.Transfer{Route: fixture.ToHost, Bytes: 4, Takes: us})
			r.Work(30 * us)
		}),
		nearMiss: loop(100, func(r *run) { r.Launch("step", 10*ms); r.Sync(); r.Work(30 * us) }),
	},
	"host_gaps": {
		class:    analysis.Host,
		fires:    loop(20, func(r *run) { r.Work(10 * ms); r.Launch("step", 4*ms) }),
		nearMiss: loop(20, func(r *run) { r.Work(10 * ms); r.Launch("step", 11*ms) }),
	},
	"pageable_copies": {
		class:    analysis.Transfer,
		fires:    loop(20, func(r *run) { r.Copy(upload(10*ms, false)); r.Launch("step", ms) }),
		nearMiss: loop(20, func(r *run) { r.Copy(upload(10*ms, true)); r.Launch("step", ms) }),
	},
	"no_copy_overlap": {
		class: analysis.Transfer,
		fires: loop(20, func(r *run) { r.Copy(upload(5*ms, true)); r.Launch("step", 4*ms) }),
		nearMiss: loop(20, func(r *run) {
			r.Stream = 1
			r.Copy(upload(5*ms, true))
			r.Stream = 2
			r.Launch("step", 3*ms)
		}),
	},
	"allocation_churn": {
		class: analysis.Host,
		fires: loop(20, func(r *run) {
			r.Call("cudaMalloc", 400*us)
			r.Launch("step", 200*us)
			r.Wait("cudaFree")
		}),
		nearMiss: loop(20, func(r *run) { r.Call("cudaMalloc", 400*us); r.Launch("step", 200*us) }),
	},
	"unified_memory_migration": {class: analysis.Kernel, fires: migrating(false), nearMiss: migrating(true), nsysOnly: true},
	"exposed_communication": {
		class: analysis.Communication,
		fires: loop(20, func(r *run) { r.Launch("layer", 4*ms); r.Launch("ncclDevKernel_AllReduce", 6*ms) }),
		nearMiss: loop(20, func(r *run) {
			r.Stream = 1
			r.Launch("layer", 6*ms)
			r.Stream = 2
			r.Launch("ncclDevKernel_AllReduce", 6*ms)
		}),
	},
	"straggler": {class: analysis.Kernel, fires: twoGPUs(5*ms, 9*ms), nearMiss: twoGPUs(5*ms, 5800*us)},
	"dominant_kernel": {
		class:    analysis.Kernel,
		fires:    loop(20, func(r *run) { r.Launch("big", 8*ms); r.Launch("small", ms) }),
		nearMiss: loop(20, func(r *run) { r.Work(40 * ms); r.Launch("big", 8*ms); r.Launch("small", ms) }),
	},
}

func TestEachRuleFiresAndHoldsBack(t *testing.T) {
	require.Len(t, ruleCases, len(playbook))
	for _, rule := range playbook {
		t.Run(rule.id, func(t *testing.T) {
			c := ruleCases[rule.id]
			formats := []func(*run, testing.TB) string{(*run).Export, (*run).Trace}
			if c.nsysOnly {
				formats = formats[:1]
			}
			for _, save := range formats {
				got := analyzed(t, Request{Path: save(c.fires, t)})
				assert.Contains(t, ids(got.Findings), rule.id, got.Summary)
				assert.Equal(t, c.class, got.Class, got.Summary)
				for _, finding := range got.Findings {
					assert.NotEmpty(t, finding.Evidence)
					assert.NotEmpty(t, finding.Action)
				}
				assert.NotContains(t, ids(analyzed(t, Request{Path: save(c.nearMiss, t)}).Findings), rule.id)
			}
		})
	}
}

func TestFindingsComeLargestFirstAndTheRestAreNamed(t *testing.T) {
	got := analyzed(t, Request{Path: fixture.Training().Trace(t), Findings: 1})
	require.Equal(t, []string{"host_gaps"}, ids(got.Findings))
	assert.Equal(t, new(67.0), got.Findings[0].ImpactPct)
	assert.Contains(t, got.Findings[0].Action, "num_workers")
	assert.Contains(t, got.Warnings, "Smaller findings were left out: pageable_copies. Raise max_findings to see them.")
}
