package timeline

import (
	"fmt"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/trace/tracedata"
)

// minMigrationOfBusyPct catches faults in a mostly idle window, where the host stalls on each of them as well.
const minMigrationOfBusyPct = 20

// unifiedMemoryMigration also counts migrations under a kernel, which hide nothing: the kernel is waiting for those pages.
var unifiedMemoryMigration = rule{
	id: "unified_memory_migration", effort: analysis.LowEffort,
	expectedWhen: "The first touch of each buffer, or data that does not fit into the GPU.",
	check:        checkMigrations,
}

func checkMigrations(k *inspection) *lead {
	migrates := func(w *work) bool { return w.Kind == tracedata.Migration }
	ns := k.timeOf(migrates)
	ofBusyPct := percent(ns, k.total()-k.idle)
	if k.pct(ns) < worthwhilePct && ofBusyPct < minMigrationOfBusyPct {
		return nil
	}
	evidence := []analysis.Evidence{phrase.Fact("migrating", k.pct(ns), "%"), phrase.Fact("share_of_busy_time", ofBusyPct, "%")}
	if k.kernel > 0 {
		evidence = append(evidence, phrase.Fact("share_of_kernel_time", percent(ns-k.exposedTimeOf(migrates), k.kernel+k.communication), "%"))
	}
	return &lead{
		title:      fmt.Sprintf("unified memory moves on demand for %s, and whoever touched the pages waits meanwhile", duration(ns)),
		evidence:   append(evidence, k.trafficOf(migrates).evidence()...),
		action:     "Call cudaMemPrefetchAsync before each side uses a buffer, and keep the host off it between kernels; or use cudaMalloc and explicit copies.",
		confidence: phrase.HighIf(ofBusyPct >= minMigrationOfBusyPct), gainPct: k.pct(ns),
	}
}
