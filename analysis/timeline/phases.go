package timeline

import (
	"fmt"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
)

// minPhaseLaunches makes half of a window's launches a loop in its own right.
const minPhaseLaunches = 100

// otherPhase finds a half of the launches that is mostly free of what decided the class. Compiling, loading weights
// and checking results look like that, and no call marks them as set-up. It lowers the confidence, and words the half.
func (k *inspection) otherPhase() (warning, step string) {
	if k.window.isChosen() || k.launchCount < minPhaseLaunches || (!k.blamesIdleTime() && k.class != analysis.Transfer) {
		return "", ""
	}
	what := "idle"
	share := func(p parts) float64 { return p.pct(p.idle) }
	confidence := analysis.Low
	if k.class == analysis.Transfer { // a program that copies, computes and ends is rightly called so
		what, share, confidence = "copying", func(p parts) float64 { return p.pct(p.copy) }, analysis.Medium
	}
	launched := k.gpu.launchesIn(k.window.Hull())
	if len(launched) == 0 {
		return "", ""
	}
	middle := launched[len(launched)/2]
	for _, half := range []span{middle.Hull(launched[len(launched)-1]), launched[0].Hull(middle)} {
		half = half.Clip(k.window.Hull())
		if pct := share(k.gpu.divide(spans{half})); half.Length() >= briefWindow && pct < rivalPct && 2*pct < share(k.parts) {
			if k.confidence != analysis.Low {
				k.confidence = confidence
			}
			return fmt.Sprintf("The run has phases: during half of its launches the GPU is %s only %s of the time. The class may come from start-up, compiling or a final check.", what, phrase.Percent(pct)),
				fmt.Sprintf("Judge that half of the launches alone: call analyze_timeline with from_ms %v and to_ms %v.", instant(half.Start), instant(half.End))
		}
	}
	return "", ""
}
