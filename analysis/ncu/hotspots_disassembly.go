package ncu

import (
	"context"
	"fmt"
	"slices"

	"gpudiag/analysis/internal/answer/page"
	"gpudiag/analysis/internal/cuda/sass"
	"gpudiag/analysis/internal/kernel/ncusource"
	"gpudiag/analysis/internal/run/programs"
)

// maxDisassembled bounds the runs of nvdisasm, which take half a second each.
// The hotspots of most launches lie in one function.
const maxDisassembled = 4

// addSASS fills in each row's instruction from its group, and returns a warning if it could not.
func (p *launchProfile) addSASS(ctx context.Context, rows []Hotspot, groups []ncusource.Group) (warnings []string) {
	sections := sectionsOf(groups)
	if len(sections) == 0 {
		return nil
	}
	nvdisasm, err := programs.Nvdisasm.Find(ctx)
	if err != nil {
		return []string{fmt.Sprintf(
			"nvdisasm was not found, so sass is left out. It comes with the CUDA Toolkit; %s sets its path.",
			programs.Nvdisasm.Setting())}
	}
	for _, section := range page.First(sections, maxDisassembled) {
		code, architecture := section.Code()
		byOffset, err := sass.Disassemble(ctx, nvdisasm.Path, code, architecture)
		if err != nil {
			return []string{fmt.Sprintf("sass is left out, because %v.", err)}
		}
		for i, group := range groups {
			if own, hasCode := group.Heaviest.Section(); hasCode && own == section {
				rows[i].SASS = byOffset[p.listing.Site(group.Heaviest).Offset]
			}
		}
	}
	if len(sections) > maxDisassembled {
		return []string{fmt.Sprintf("sass is given only for the first %d functions.", maxDisassembled)}
	}
	return nil
}

// sectionsOf lists the code sections that the groups lie in, in order of first appearance.
func sectionsOf(groups []ncusource.Group) (sections []ncusource.Section) {
	for _, group := range groups {
		if section, hasCode := group.Heaviest.Section(); hasCode && !slices.Contains(sections, section) {
			sections = append(sections, section)
		}
	}
	return sections
}
