package ncu

import (
	"context"
	"fmt"
	"slices"

	"gpudiag/analysis/internal/cuda/sass"
	"gpudiag/analysis/internal/kernel/ncusource"
	"gpudiag/analysis/internal/run/programs"
	"gpudiag/internal/seen"
)

// maxDisassembled bounds the runs of nvdisasm, which take half a second each. The hotspots of most launches lie in one function.
const maxDisassembled = 4

// addSASS fills in each row's instruction, and returns a warning if it could not. groups starts with the rows' own.
func (k *inspection) addSASS(ctx context.Context, rows []Hotspot, groups []ncusource.Group) (warnings []string) {
	hasCode := func(g ncusource.Group) bool { _, ok := g.Heaviest.Section(); return ok }
	if !slices.ContainsFunc(groups[:len(rows)], hasCode) {
		return nil
	}
	nvdisasm, err := programs.Nvdisasm.Find(ctx)
	if err != nil {
		return []string{"nvdisasm was not found, so sass is left out. It comes with the CUDA Toolkit, and " + programs.Nvdisasm.Setting() + " can name it."}
	}
	listings := map[ncusource.Section]map[uint64]string{}
	for i := range rows {
		section, ok := groups[i].Heaviest.Section()
		if _, done := listings[section]; ok && !done && len(listings) < maxDisassembled {
			code, architecture := section.Code()
			listings[section], err = sass.Disassemble(ctx, nvdisasm.Path, code, architecture)
			if err != nil {
				seen.Volatile(ctx) // a time-out or a full disk may pass
				return []string{"sass is left out, because " + err.Error() + "."}
			}
		}
		if _, done := listings[section]; ok && !done {
			warnings = []string{fmt.Sprintf("sass is given only for the first %d functions.", maxDisassembled)}
		}
		rows[i].SASS = listings[section][k.listing.Site(groups[i].Heaviest).Offset]
	}
	return warnings
}
