// Package ncusource joins a launch's per-address measurements with its code and its source lines.
package ncusource

import (
	"cmp"
	"slices"

	"gpudiag/analysis/internal/cuda/cubin"
	"gpudiag/analysis/internal/kernel/ncudata"
)

// The flags in memory_type and memory_access_type. An asynchronous copy has both spaces and both kinds.
const (
	globalSpace, localSpace = 4, 8
	storeAccess             = 4
)

// accessBytes decodes memory_access_size_type, which is in bits only from 32 up. Below, unsigned and signed have a flag each.
var accessBytes = map[int]int{2: 1, 4: 1, 8: 2, 16: 2, 32: 4, 64: 8, 128: 16, 256: 32}

// Counts is what was measured at one address, or added up over several.
type Counts struct {
	// Stalls holds the samples for each of Listing.Reasons. It may be nil.
	Stalls                      []float64
	Samples                     float64
	Executed, Threads           float64 // by warps, and by their active threads
	Sectors, IdealSectors       float64
	LocalSectors                float64
	ThreadsOn                   float64 // the active threads that no predicate turned off
	Wavefronts, IdealWavefronts float64
	DivergentBranches           float64
}

// ExcessSectors is how many more global sectors were requested than the same bytes need.
func (c *Counts) ExcessSectors() float64 { return max(c.Sectors-c.IdealSectors, 0) }

// ExcessWavefronts is how many more passes shared memory made than it would without bank conflicts.
func (c *Counts) ExcessWavefronts() float64 { return max(c.Wavefronts-c.IdealWavefronts, 0) }

func (c *Counts) add(other *Counts) {
	if c.Stalls == nil && other.Stalls != nil {
		c.Stalls = make([]float64, len(other.Stalls))
	}
	for reason, samples := range other.Stalls {
		c.Stalls[reason] += samples
	}
	c.Samples += other.Samples
	c.Executed += other.Executed
	c.Threads += other.Threads
	c.ThreadsOn += other.ThreadsOn
	c.Sectors += other.Sectors
	c.IdealSectors += other.IdealSectors
	c.LocalSectors += other.LocalSectors
	c.Wavefronts += other.Wavefronts
	c.IdealWavefronts += other.IdealWavefronts
	c.DivergentBranches += other.DivergentBranches
}

// Instruction is one address with a measurement.
type Instruction struct {
	Address uint64
	Counts
	Operation cubin.Operation
	// AccessBytes is what one thread loads or stores, or 0 if that is not known.
	AccessBytes int
	space, kind int

	module *module // nil if the report lacks its code
	place  cubin.Place
}

// IsGlobalStore reports whether it writes global memory and does nothing else.
func (i *Instruction) IsGlobalStore() bool { return i.space == globalSpace && i.kind == storeAccess }

// IsLocal reports whether it accesses local memory.
func (i *Instruction) IsLocal() bool { return i.space == localSpace || i.LocalSectors > 0 }

// Listing is a launch's instructions in the order of their addresses.
type Listing struct {
	Instructions []Instruction
	// Reasons names the stall reasons that were sampled.
	Reasons []string
	Total   Counts
	Build
	// Warnings say why code or lines that the report holds could not be used.
	Warnings []string
	kernel   string // its symbol
}

// New joins what was measured, loaded with its instances, with the code that ran. modules may be empty.
func New(launch *ncudata.Launch, metrics ncudata.Metrics, modules []ncudata.Module) *Listing {
	l := &Listing{kernel: cmp.Or(launch.Mangled, launch.Name)}
	l.readCounts(metrics)
	l.attachCode(metrics, modules)
	return l
}

func (l *Listing) readCounts(metrics ncudata.Metrics) {
	executed, _ := metrics.Find(ncudata.WarpExecutions[0]) // it has an entry for nearly every address
	indexOf := make(map[uint64]int, executed.InstanceCount)
	l.Instructions = make([]Instruction, 0, executed.InstanceCount)
	// The lists are sparse and differ in length, so they are joined on the address.
	read := func(quantity ncudata.Quantity, set func(*Instruction, float64)) {
		for key, value := range metrics.Instances(quantity) {
			address, ok := key.Whole()
			if !ok || !value.Number.Known || value.Number.Value <= 0 {
				continue
			}
			index, seen := indexOf[address]
			if !seen {
				index = len(l.Instructions)
				indexOf[address] = len(l.Instructions)
				l.Instructions = append(l.Instructions, Instruction{Address: address})
			}
			set(&l.Instructions[index], value.Number.Value)
		}
	}
	read(ncudata.WarpExecutions, func(i *Instruction, n float64) { i.Executed = n })
	read(ncudata.ThreadExecutions, func(i *Instruction, n float64) { i.Threads = n })
	read(ncudata.ThreadExecutionsOn, func(i *Instruction, n float64) { i.ThreadsOn = n })
	read(ncudata.GlobalSectors, func(i *Instruction, n float64) { i.Sectors = n })
	read(ncudata.IdealGlobalSectors, func(i *Instruction, n float64) { i.IdealSectors = n })
	read(ncudata.LocalSectors, func(i *Instruction, n float64) { i.LocalSectors = n })
	read(ncudata.SharedWavefronts, func(i *Instruction, n float64) { i.Wavefronts = n })
	read(ncudata.IdealSharedWavefronts, func(i *Instruction, n float64) { i.IdealWavefronts = n })
	read(ncudata.DivergentBranches, func(i *Instruction, n float64) { i.DivergentBranches = n })
	read(ncudata.MemorySpace, func(i *Instruction, n float64) { i.space = int(n) })
	read(ncudata.AccessKind, func(i *Instruction, n float64) { i.kind = int(n) })
	read(ncudata.AccessSize, func(i *Instruction, n float64) { i.AccessBytes = accessBytes[int(n)] })

	sampled := sampledMetrics(metrics)
	for reason, name := range sampled {
		l.Reasons = append(l.Reasons, ncudata.SampledStallReason(name))
		read(ncudata.Quantity{name}, func(i *Instruction, n float64) {
			if i.Stalls == nil {
				i.Stalls = make([]float64, len(sampled))
			}
			i.Stalls[reason] += n
			i.Samples += n
		})
	}

	slices.SortFunc(l.Instructions, func(a, b Instruction) int { return cmp.Compare(a.Address, b.Address) })
	// Without the ideal figure, nothing can be called excess.
	knowsSectors := metrics.Number(ncudata.IdealGlobalSectors).Known
	knowsWavefronts := metrics.Number(ncudata.IdealSharedWavefronts).Known
	for index := range l.Instructions {
		i := &l.Instructions[index]
		if !knowsSectors {
			i.IdealSectors = i.Sectors
		}
		if !knowsWavefronts {
			i.IdealWavefronts = i.Wavefronts
		}
		l.Total.add(&i.Counts)
	}
}

func sampledMetrics(metrics ncudata.Metrics) (names []string) {
	// Three times as many as any GPU has. It bounds what each instruction can be made to hold.
	const mostReasons = 64
	for _, metric := range metrics.WithPrefix(ncudata.StallSamplesPrefix) {
		if ncudata.SampledStallReason(metric.Name) != "" && len(names) < mostReasons {
			names = append(names, metric.Name)
		}
	}
	return names
}

// Stalled returns the samples that any of the reasons has in counts.
func (l *Listing) Stalled(counts *Counts, reasons ...string) (samples float64) {
	for index, stalled := range counts.Stalls {
		if slices.Contains(reasons, l.Reasons[index]) {
			samples += stalled
		}
	}
	return samples
}

// Next returns the instruction that follows in memory, or nil if nothing was measured there.
func (l *Listing) Next(i *Instruction) *Instruction {
	index, found := slices.BinarySearchFunc(l.Instructions, i.Address+cubin.InstructionBytes, func(other Instruction, address uint64) int {
		return cmp.Compare(other.Address, address)
	})
	if !found {
		return nil
	}
	return &l.Instructions[index]
}

// Sum adds up a weight over all instructions.
func (l *Listing) Sum(weight func(*Instruction) float64) (sum float64) {
	for index := range l.Instructions {
		sum += weight(&l.Instructions[index])
	}
	return sum
}
