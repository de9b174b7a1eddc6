package ncu

import (
	"fmt"
	"slices"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/cuda/cubin"
	"gpudiag/analysis/internal/kernel/ncusource"
)

// locate returns the line with the most weight. One of the user's own is preferred to a library's or a compiler's helper if it is not far behind.
func (k *inspection) locate(weight func(*ncusource.Instruction) float64) (*analysis.Location, *ncusource.Instruction) {
	const nearShare = 0.25
	groups := k.listing.ByLine(weight, func(i *ncusource.Instruction) bool { return weight(i) > 0 })
	if len(groups) == 0 {
		return nil, nil
	}
	own := slices.IndexFunc(groups, func(g ncusource.Group) bool {
		site := k.listing.Site(g.Heaviest)
		return site.Line > 0 && !site.InLibrary && g.Weight >= groups[0].Weight*nearShare
	})
	heaviest := groups[max(own, 0)].Heaviest
	return new(locationOf(k.listing.Site(heaviest), heaviest)), heaviest
}

// locateStall returns the line with the most samples for those reasons, if there are enough samples to tell.
func (k *inspection) locateStall(reasons ...string) *analysis.Location {
	if k.listing.Total.Samples < minSamples {
		return nil
	}
	location, _ := k.locate(func(i *ncusource.Instruction) float64 { return k.listing.Stalled(&i.Counts, reasons...) })
	return location
}

func executions(i *ncusource.Instruction) float64 { return i.Executed }

// only keeps a weight for the instructions of one kind.
func only(operation cubin.Operation, weight func(*ncusource.Instruction) float64) func(*ncusource.Instruction) float64 {
	return func(i *ncusource.Instruction) float64 {
		if i.Operation != operation {
			return 0
		}
		return weight(i)
	}
}

// waitsAt weighs each instruction of one kind by its samples and those of the next, where the wait for it shows.
func (k *inspection) waitsAt(operation cubin.Operation, reasons ...string) func(*ncusource.Instruction) float64 {
	return only(operation, func(i *ncusource.Instruction) float64 {
		samples := k.listing.Stalled(&i.Counts, reasons...)
		if next := k.listing.Next(i); next != nil && next.Operation != operation {
			samples += k.listing.Stalled(&next.Counts, reasons...)
		}
		return samples
	})
}

func locationOf(site ncusource.Site, instruction *ncusource.Instruction) analysis.Location {
	location := analysis.Location{File: site.File, Line: site.Line, Source: site.Source, Function: site.Function}
	if site.Line == 0 {
		location.Address = hexadecimal(instruction.Address)
	}
	return location
}

// placeName is a location in a sentence.
func placeName(location analysis.Location) string {
	switch {
	case location.Line > 0:
		return fmt.Sprintf("%s:%d", location.File, location.Line)
	case location.Function != "":
		return location.Function
	}
	return "address " + location.Address
}

func hexadecimal(address uint64) string { return fmt.Sprintf("%#x", address) }
