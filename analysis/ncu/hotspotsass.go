package ncu

import (
	"context"
	"slices"

	"gpudiag/analysis/internal/ncusource"
	"gpudiag/analysis/internal/programs"
	"gpudiag/analysis/internal/sass"
)

// maxDisassembled bounds the runs of nvdisasm, which take half a second each. The hotspots of most launches lie in one function.
const maxDisassembled = 4

// addSASS fills in each row's instruction, and returns a warning if it could not. groups starts with the rows' own.
func addSASS(ctx context.Context, rows []Hotspot, groups []ncusource.Group) []string {
	hasCode := func(g ncusource.Group) bool { _, ok := g.Heaviest.Code(); return ok }
	if !slices.ContainsFunc(groups[:len(rows)], hasCode) {
		return nil
	}
	nvdisasm, err := programs.Nvdisasm.Find(ctx)
	if err != nil {
		return []string{"nvdisasm was not found, so sass is left out. It comes with the CUDA Toolkit, and " + programs.Nvdisasm.Setting() + " can name it."}
	}
	listings := map[ncusource.Code]map[uint64]string{}
	for i := range rows {
		code, ok := groups[i].Heaviest.Code()
		if !ok {
			continue
		}
		in := ncusource.Code{Cubin: code.Cubin, Symbol: code.Symbol}
		if _, done := listings[in]; !done && len(listings) < maxDisassembled {
			if listings[in], err = sass.Disassemble(ctx, nvdisasm.Path, code.Cubin.Unplaced(), code.Symbol); err != nil {
				return []string{"sass is left out, because " + err.Error() + "."}
			}
		}
		rows[i].SASS = listings[in][code.Offset]
	}
	return nil
}
