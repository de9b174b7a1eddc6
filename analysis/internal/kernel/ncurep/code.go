package ncurep

import (
	"bytes"
	"context"
	"slices"

	"gpudiag/analysis/internal/encoding/wire"
	"gpudiag/analysis/internal/kernel/ncudata"
)

func (r *recordReader) loadCode(ctx context.Context, position int, results *ncudata.Results) ([]ncudata.Module, error) {
	launch := r.index.results[position]
	sources := r.index.sourcesOf(launch, results.Modules)
	records := make([]record, len(sources))
	positions := make([]int, len(sources))
	for i, s := range sources {
		records[i] = s.record
		positions[i] = i
	}
	list := moduleList{launchOffset: launch.offset, indexOf: map[uint64]int{}, unloaded: map[uint64]bool{}}
	err := r.readEach(ctx, records, positions, func(i int, content []byte) error {
		list.add(sources[i], content)
		return nil
	})
	return list.modules, err
}

// sourcesOf lists the source records that a launch refers to, in the order of the file.
func (x *Index) sourcesOf(launch record, references []uint64) []source {
	var sources []source
	hasOwn := false
	for _, s := range x.sources {
		if slices.Contains(references, s.reference) && s.size <= maxRecordBytes {
			sources = append(sources, s)
			hasOwn = hasOwn || s.process == launch.process
		}
	}
	if !hasOwn {
		return sources
	}
	// Each process of a multi-process capture counts its references from the start.
	return slices.DeleteFunc(sources, func(s source) bool { return s.process != launch.process && s.process != 0 })
}

// A moduleList merges source records into the modules that were loaded at the time of one launch.
type moduleList struct {
	launchOffset int64
	modules      []ncudata.Module
	indexOf      map[uint64]int // by reference
	// unloaded marks the references that passed to another module after the launch.
	unloaded map[uint64]bool
}

func (l *moduleList) add(s source, content []byte) {
	if l.unloaded[s.reference] {
		return
	}
	index, seen := l.indexOf[s.reference]
	if !seen {
		index = len(l.modules)
		l.indexOf[s.reference] = index
		l.modules = append(l.modules, newModule())
	}
	module := &l.modules[index]

	// A second cubin under one reference is another module, loaded after the first was unloaded.
	var d wire.Decoder
	cubin := d.First(content, sourceCubin).Bytes
	isSecondCubin := len(module.Cubin) > 0 && len(cubin) > 0
	switch {
	case isSecondCubin && s.offset > l.launchOffset:
		l.unloaded[s.reference] = true
		return
	case isSecondCubin && !bytes.Equal(module.Cubin, cubin):
		*module = newModule()
	}
	mergeSource(module, content)
}

func newModule() ncudata.Module {
	return ncudata.Module{Addresses: map[string]uint64{}, Sources: map[string]string{}}
}

// mergeSource keeps what comes before any damage: the measurements are of use without their code.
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
