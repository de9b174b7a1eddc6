package ncu

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"gpudiag/analysis/internal/kernel/ncudata"
	"gpudiag/analysis/internal/kernel/ncufile"
	"gpudiag/analysis/internal/kernel/ncuseries"
	"gpudiag/analysis/internal/kernel/ncusource"
)

// An inspection is all that is known about one launch. Rules and dimensions read from it.
type inspection struct {
	diagnosis
	gpu     gpu
	stalls  stalls
	loads   []load
	listing *ncusource.Listing
	// opcodes counts the executed instructions by opcode, with modifiers. It may be empty.
	opcodes             map[string]float64
	sectors, wavefronts waste
	timeline            ncuseries.Reading
}

// A waste is a count and the part of it that an ideal access pattern would not need.
type waste struct{ total, excess ncudata.Number }

func (w waste) pct() ncudata.Number {
	if w.total.Known && w.total.Value == 0 && w.excess.Known {
		return ncudata.Measured(0)
	}
	return w.excess.PercentOf(w.total)
}

// inspect needs results that were loaded with their instances, from a report that is still open.
func inspect(ctx context.Context, report *ncudata.Report, chosen choice, results *ncudata.Results) (*inspection, error) {
	listing, err := listingOf(ctx, report, chosen, results)
	if err != nil {
		return nil, err
	}
	k := &inspection{
		diagnosis: diagnose(report, chosen, results), gpu: gpuOf(results.Metrics), stalls: stallsOf(results), listing: listing, opcodes: map[string]float64{},
	}
	k.loads = k.allLoads()
	k.sectors = k.wasteOf(ncudata.GlobalSectors, ncudata.IdealGlobalSectors, "sectors")
	k.wavefronts = k.wasteOf(ncudata.SharedWavefronts, ncudata.IdealSharedWavefronts, "wavefronts")
	k.timeline = ncuseries.New(results.Metrics, k.launch.DurationNS).Read(k.busiestPct())
	for opcode, count := range results.Metrics.Instances(ncudata.Opcodes) {
		if opcode.Text != "" && count.Number.AtLeast(0) {
			k.opcodes[opcode.Text] += count.Number.Value
		}
	}
	return k, nil
}

func inspectIn(ctx context.Context, file *ncufile.File, chosen choice) (*inspection, error) {
	results, err := file.Results(ctx, chosen.position, ncudata.WithInstances)
	if err != nil {
		return nil, err
	}
	return inspect(ctx, file.Report, chosen, results)
}

func listingOf(ctx context.Context, report *ncudata.Report, chosen choice, results *ncudata.Results) (*ncusource.Listing, error) {
	var modules []ncudata.Module
	if report.LoadCode != nil {
		var err error
		modules, err = report.LoadCode(ctx, chosen.position, results)
		if err != nil {
			return nil, err
		}
	}
	return ncusource.New(chosen.launch, results.Metrics, modules), nil
}

func (d diagnosis) number(quantity ncudata.Quantity) ncudata.Number {
	return d.results.Metrics.Number(quantity)
}

func (k *inspection) wasteOf(total, ideal ncudata.Quantity, counted string) waste {
	if excess := k.number(total).Minus(k.number(ideal)); excess.Known {
		return waste{total: k.number(total), excess: excess}
	}
	return wasteInRules(k.results.Rules, counted)
}

// busiestPct is the higher speed-of-light figure.
func (f figures) busiestPct() ncudata.Number {
	return ncudata.Number{Value: max(f.sm.Value, f.memory.Value), Known: f.sm.Known && f.memory.Known}
}

func (d diagnosis) isShort() bool { return d.launch.DurationNS.Below(shortKernelNS) }

// executed counts the instructions whose opcode passes the test. It is missing if the report has no opcodes.
func (k *inspection) executed(matches func(opcode string) bool) ncudata.Number {
	count := ncudata.Number{Known: len(k.opcodes) > 0}
	for opcode, times := range k.opcodes {
		if matches(opcode) {
			count.Value += times // whole numbers, so the order does not matter
		}
	}
	return count
}

// executedOf counts those opcodes with any further modifiers.
func (k *inspection) executedOf(opcodes ...string) ncudata.Number {
	return k.executed(func(opcode string) bool {
		return slices.ContainsFunc(opcodes, func(wanted string) bool { return opcode == wanted || strings.HasPrefix(opcode, wanted+".") })
	})
}

// copiesEarly reports whether the kernel already fetches with cp.async or TMA.
func (k *inspection) copiesEarly() bool {
	return k.number(ncudata.AsyncCopies).Value+k.executedOf("LDGSTS", "UTMALDG", "UBLKCP").Value > 0
}

// waitsByDesign reports whether warps are meant to wait: the tensor cores are kept busy by a few, or producers
// and consumers hand over through barrier objects. Stall shares and occupancy then say little.
func (k *inspection) waitsByDesign() bool {
	return k.number(ncudata.TensorPipe).AtLeast(busyTensorPct) || (k.usesTensorCores() && k.executedOf("SYNCS", "UTMALDG").Value > 0)
}

func (d diagnosis) blockThreads() ncudata.Number {
	return volumeOf(d.launch.Block).Or(d.number(ncudata.BlockSize))
}

// matrixName matches the names of matrix products, and not "convert", "gemma" or a matrix-vector product.
var matrixName = regexp.MustCompile(`(?i)gemm([^a]|$)|mat_?mul|matrix_?mul|(^|[^a-z])(b?mm|fmha|syrk)([^a-z]|$)|conv([^e]|$)|attention|flash_?(fwd|bwd|attn)`)

// isNamedLikeMatrixWork looks at the function's own name first: template arguments name many things that it does not do.
func (d diagnosis) isNamedLikeMatrixWork() bool {
	name := d.launch.FunctionName()
	if strings.HasPrefix(d.launch.PlainName(), "cutlass::") {
		name = d.launch.PlainName() // all of CUTLASS's kernels are called Kernel
	}
	// torch.compile names its element-wise and reduction kernels after the products that they were fused around.
	isFusedAround := slices.ContainsFunc([]string{"triton_poi_", "triton_per_", "triton_red_"}, func(kind string) bool { return strings.HasPrefix(name, kind) })
	return !isFusedAround && matrixName.MatchString(name)
}
