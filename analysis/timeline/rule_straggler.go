package timeline

import (
	"cmp"
	"fmt"
	"slices"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
)

const (
	// waitsLess is the most that a straggler's time in collectives may be of the others'. Closer than that is noise.
	waitsLess = 0.75
	// computesMore is the same for its time in kernels, where no collective shows who waits.
	computesMore = 1.25
	// alike is how far the numbers of collectives, and the windows' lengths, may differ among peers that do the same job.
	alike = 1.25
)

// straggler is the peer with the LEAST time in collectives: it arrives last, and the others wait for it inside theirs.
var straggler = rule{
	id: "straggler", effort: analysis.MediumEffort,
	expectedWhen: "Ranks with different jobs, such as pipeline stages or a rank that logs and saves.",
	check: func(k *inspection) *lead {
		if k.lag == nil {
			return nil
		}
		return k.lag.lead()
	},
}

// A peer is a rank, or one of a file's GPUs.
type peer struct {
	index, id int
	// The shares are of its own window. collectivePct includes collectives that kernels hide, which wait all the same.
	kernelPct, idlePct, collectivePct, exposedPct, windowNS, collectives float64
	isThinned                                                            bool
}

func (r *reading) peer(index, id int) peer {
	p := peer{index: index, id: id, isThinned: r.trace.Thinned, kernelPct: r.pct(r.kernel), idlePct: r.pct(r.idle), windowNS: float64(r.total()), collectives: float64(r.collectiveCount)}
	if r.collectiveCount > 0 {
		p.collectivePct, p.exposedPct = r.pct(r.collectiveNS()), r.pct(r.communication)
	}
	return p
}

// A lag is a straggler beside the median of the other peers.
type lag struct {
	peer
	noun    string
	others  peer
	waitPct float64
}

func findLag(noun string, peers []peer) *lag {
	communicating := slices.DeleteFunc(slices.Clone(peers), func(p peer) bool { return p.collectives == 0 })
	if len(communicating) > 1 {
		l := lagOf(noun, communicating, slices.MinFunc(communicating, func(a, b peer) int { return cmp.Compare(a.collectivePct, b.collectivePct) }))
		// What kernels hide costs the others nothing.
		l.waitPct = min(l.others.collectivePct-l.collectivePct, l.others.exposedPct)
		if l.waitPct >= worthwhilePct && l.collectivePct <= waitsLess*l.others.collectivePct {
			return l
		}
	} else if len(peers) > 1 {
		l := lagOf(noun, peers, slices.MaxFunc(peers, func(a, b peer) int { return cmp.Compare(a.kernelPct, b.kernelPct) }))
		l.waitPct = l.kernelPct - l.others.kernelPct
		if l.waitPct >= 2*worthwhilePct && l.kernelPct >= computesMore*l.others.kernelPct && areAlike(l.windowNS, l.others.windowNS) {
			return l
		}
	}
	return nil
}

func lagOf(noun string, peers []peer, suspect peer) *lag {
	median := func(of func(peer) float64) float64 {
		var values []float64
		for _, p := range peers {
			if p.index != suspect.index {
				values = append(values, of(p))
			}
		}
		slices.Sort(values)
		return values[len(values)/2]
	}
	return &lag{peer: suspect, noun: noun, others: peer{
		kernelPct: median(func(p peer) float64 { return p.kernelPct }), idlePct: median(func(p peer) float64 { return p.idlePct }),
		collectivePct: median(func(p peer) float64 { return p.collectivePct }), exposedPct: median(func(p peer) float64 { return p.exposedPct }),
		windowNS: median(func(p peer) float64 { return p.windowNS }), collectives: median(func(p peer) float64 { return p.collectives }),
	}}
}

func areAlike(a, b float64) bool { return max(a, b) <= alike*min(a, b) }

func (l *lag) lead() *lead {
	found := &lead{
		title: fmt.Sprintf("%s %d reaches the collectives last, and the others wait for it %s of the time", l.noun, l.id, phrase.Percent(l.waitPct)),
		evidence: []analysis.Evidence{
			phrase.Fact("own_kernels", l.kernelPct, "%"), phrase.Fact("others_kernels", l.others.kernelPct, "%"), phrase.Fact("own_idle", l.idlePct, "%"), phrase.Fact("others_idle", l.others.idlePct, "%"),
		},
		action:     "Its kernels take longer. Balance the work (sequence lengths, shard sizes), and check that GPU's clocks and throttling with nvidia-smi -q -d PERFORMANCE.",
		confidence: phrase.HighIf(l.waitPct >= 2*worthwhilePct), gainPct: l.waitPct,
	}
	if l.idlePct-l.others.idlePct > l.kernelPct-l.others.kernelPct {
		found.action = "Its GPU idles more, so its host is late. Fix its other findings, and check that process's CPU binding, data source and extra duties."
	}
	if l.collectives == 0 {
		found.title = fmt.Sprintf("%s %d spends %s of the time in kernels and the others %s, so they may be waiting for it", l.noun, l.id, phrase.Percent(l.kernelPct), phrase.Percent(l.others.kernelPct))
	} else {
		found.evidence = append(found.evidence, phrase.Fact("own_collectives", l.collectivePct, "%"), phrase.Fact("others_collectives", l.others.collectivePct, "%"))
	}
	if l.isDoubtful() {
		found.confidence = analysis.Low
	}
	return found
}

// isDoubtful is true where no collective shows the wait, the peers do unlike jobs, or events were removed.
func (l *lag) isDoubtful() bool {
	return l.collectives == 0 || l.isThinned || !areAlike(l.collectives, l.others.collectives) || !areAlike(l.windowNS, l.others.windowNS)
}

func (l *lag) verb() string {
	if l.isDoubtful() {
		return "may be"
	}
	return "is"
}
