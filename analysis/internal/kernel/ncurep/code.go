package ncurep

import (
	"bytes"
	"context"
	"slices"

	"gpudiag/analysis/internal/encoding/wire"
	"gpudiag/analysis/internal/kernel/ncudata"
)

// A source is one of the records that describe a module. Later ones add the functions that were loaded later.
type source struct {
	record
	reference uint64
}

func (r *reader) loadCode(ctx context.Context, position int, results *ncudata.Results) ([]ncudata.Module, error) {
	wanted := slices.DeleteFunc(slices.Clone(r.sources), func(s source) bool {
		return !slices.Contains(results.Modules, s.reference) || s.size > maxRecordBytes
	})
	// Each process of a multi-process capture counts its references from the start.
	isOwn := func(s source) bool { return s.process == r.records[position].process }
	if slices.ContainsFunc(wanted, isOwn) {
		wanted = slices.DeleteFunc(wanted, func(s source) bool { return !isOwn(s) && s.process != 0 })
	}
	records := make([]record, len(wanted))
	positions := make([]int, len(wanted))
	for i, s := range wanted {
		records[i] = s.record
		positions[i] = i
	}
	var modules []ncudata.Module
	indexOf := map[uint64]int{}
	replaced := map[uint64]bool{}
	err := r.revisit(ctx, records, positions, func(i int, content []byte) error {
		var d wire.Decoder
		reference := wanted[i].reference
		index, seen := indexOf[reference]
		// A second cubin under one reference is another module, loaded after the first was unloaded.
		isAnother := seen && len(modules[index].Cubin) > 0 && len(d.First(content, sourceCubin).Bytes) > 0
		fresh := ncudata.Module{Addresses: map[string]uint64{}, Sources: map[string]string{}}
		switch {
		case replaced[reference] || (isAnother && wanted[i].offset > r.records[position].offset):
			replaced[reference] = true
			return nil
		case isAnother && !bytes.Equal(modules[index].Cubin, d.First(content, sourceCubin).Bytes):
			modules[index] = fresh
		case !seen:
			index = len(modules)
			indexOf[reference] = len(modules)
			modules = append(modules, fresh)
		}
		mergeSource(&modules[index], content)
		return nil
	})
	return modules, err
}

// mergeSource keeps what comes before any damage: the measurements stand without their code.
func mergeSource(module *ncudata.Module, content []byte) {
	var d wire.Decoder
	for field := range d.Fields(content) {
		switch field.Number {
		case sourceCubin:
			if len(field.Bytes) > 0 {
				module.Cubin = slices.Clone(field.Bytes)
			}
		case sourceFiles:
			for file := range d.Repeated(field.Bytes, listEntry) {
				if text := d.First(file, entryValue).Text(); text != "" {
					module.Sources[d.First(file, entryName).Text()] = text
				}
			}
		case sourceRelocations:
			for function := range d.Repeated(field.Bytes, listEntry) {
				if address := d.First(function, entryValue).Uint; address != 0 {
					module.Addresses[d.First(function, entryName).Text()] = address
				}
			}
		}
	}
}
