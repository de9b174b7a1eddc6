package tools

import (
	"cmp"
	"context"

	"gpudiag/analysis/ncu"
)

type findStallHotspotsArgs struct {
	reportArgs
	Top           int    `json:"top,omitempty" jsonschema:"minimum=1,default=10" jsonschema_description:"How many places to list, if the answer has room."`
	Limit         int    `json:"limit,omitempty" jsonschema:"minimum=1" jsonschema_description:"The same as top, under the name that the other tools use. It wins over top."`
	Offset        int    `json:"offset,omitempty" jsonschema:"minimum=0" jsonschema_description:"How many places to skip."`
	RankBy        string `json:"rank_by,omitempty" jsonschema:"default=samples" jsonschema_description:"samples; one stall reason, such as long_scoreboard or barrier; or excess_sectors, excess_wavefronts, divergent_branches or instructions."`
	ByInstruction bool   `json:"by_instruction,omitempty" jsonschema_description:"List single instructions, not whole lines."`
	FromAddress   string `json:"from_address,omitempty" jsonschema_description:"Only code from here on: an address, or an offset in the kernel, in hexadecimal."`
	ToAddress     string `json:"to_address,omitempty" jsonschema_description:"Only code up to here."`
}

// findStallHotspots is offered by a read-only server too, which may not run nvdisasm.
func findStallHotspots(readOnly bool) tool {
	return declare(about{
		name:  "find_stall_hotspots",
		title: "Find the source lines where a kernel stalls",
		description: "Rank the source lines of one launch by the warp samples taken there, " +
			"from a .ncu-rep with source counters (--set full). Use it after analyze_ncu, to see where to edit. " +
			"Each line has its stall reasons, its text if the report embeds it, its excess sectors or wavefronts, " +
			"and its SASS instruction if nvdisasm is installed. " +
			"Inlined library code counts towards the user's line that calls it. " +
			"Without line info it gives addresses and says how to rebuild.",
		effects:    readsFiles,
		positional: "report",
		example:    "report.ncu-rep --id 0 --top 5",
	}, func(ctx context.Context, args findStallHotspotsArgs) (ncu.Hotspots, error) {
		return ncu.FindHotspots(ctx, args.in(args.Report), ncu.HotspotQuery{
			Top:           cmp.Or(args.Limit, args.Top),
			Offset:        args.Offset,
			RankBy:        args.RankBy,
			ByInstruction: args.ByInstruction,
			From:          args.FromAddress,
			To:            args.ToAddress,
			Disassemble:   !readOnly,
		})
	})
}
