package ncusource

import (
	"cmp"
	"maps"
	"slices"

	"gpudiag/analysis/internal/cuda/cubin"
	"gpudiag/analysis/internal/kernel/ncudata"
)

// Build is what the embedded code says about how the kernel was compiled.
type Build struct {
	// HasCode is false if the report lacks the kernel's code; the other fields are then zero.
	HasCode      bool
	Debug        bool
	Architecture int
	// Code is the kernel's machine code.
	Code []byte
	// Entry is the kernel's first address, or 0.
	Entry uint64
}

type module struct {
	ncudata.Module
	file  *cubin.File
	lines *cubin.Lines
	paths []string // of the frames that its instructions have, for telling files with one name apart
	files map[string]*sourceFile
}

// A loaded function is one whose address on the GPU is known.
type loaded struct {
	address uint64
	module  *module
	start   cubin.Place
}

func (l *Listing) attachCode(metrics ncudata.Metrics, modules []ncudata.Module) {
	var functions []loaded
	for _, stored := range modules {
		if len(stored.Cubin) == 0 {
			continue
		}
		file, err := cubin.Parse(stored.Cubin)
		if err != nil {
			l.Warnings = append(l.Warnings, "The report's embedded code cannot be read: "+err.Error()+".")
			continue
		}
		m := &module{Module: stored, file: file, files: map[string]*sourceFile{}}
		functions = append(functions, m.loadedFunctions()...)
		if kernel, ok := file.Function(l.kernel); ok {
			code := file.Code(kernel.Start)
			l.Build = Build{
				HasCode: true, Debug: file.IsDebugBuild(kernel), Architecture: file.Architecture, Code: code,
				Entry: cmp.Or(m.Addresses[kernel.Name], kernel.FixedAddress, l.entryAmong(metrics, len(code))),
			}
			if l.Entry != 0 {
				functions = append(functions, loaded{address: l.Entry, module: m, start: kernel.Start})
			}
		}
	}
	slices.SortStableFunc(functions, func(a, b loaded) int { return cmp.Compare(a.address, b.address) })
	l.readLines(l.place(functions))
}

func (m *module) loadedFunctions() (functions []loaded) {
	for _, name := range slices.Sorted(maps.Keys(m.Addresses)) {
		if function, ok := m.file.Function(name); ok {
			functions = append(functions, loaded{address: m.Addresses[name], module: m, start: function.Start})
		}
	}
	for _, function := range m.file.PlacedFunctions() {
		functions = append(functions, loaded{address: function.FixedAddress, module: m, start: function.Start})
	}
	return functions
}

// entryAmong finds the kernel among the addresses of it and its callees, which older reports list without names.
// A callee can come first, so it takes the one whose measured code fills most of the kernel's size without passing it.
func (l *Listing) entryAmong(metrics ncudata.Metrics, kernelBytes int) (entry uint64) {
	var starts []uint64
	for _, value := range metrics.Instances(ncudata.FunctionAddresses) {
		if start, ok := value.Whole(); ok {
			starts = append(starts, start)
		}
	}
	slices.Sort(starts)
	rest := l.Instructions
	longest := uint64(0)
	for i, start := range starts {
		extent := uint64(0)
		for ; len(rest) > 0 && (i+1 == len(starts) || rest[0].Address < starts[i+1]); rest = rest[1:] {
			if rest[0].Address >= start {
				extent = rest[0].Address - start + cubin.InstructionBytes
			}
		}
		if extent > longest && extent <= uint64(kernelBytes) {
			entry = start
			longest = extent
		}
	}
	return entry
}

// place gives each instruction the function with the greatest address not above it, and returns the sections that ran.
func (l *Listing) place(functions []loaded) (modules []*module, sections map[*module]map[int]bool) {
	sections = map[*module]map[int]bool{}
	for index := range l.Instructions {
		i := &l.Instructions[index]
		for len(functions) > 1 && functions[1].address <= i.Address {
			functions = functions[1:]
		}
		if len(functions) == 0 {
			break
		}
		in := functions[0]
		if i.Address < in.address || i.Address-in.address >= uint64(len(in.module.file.Code(in.start))) {
			continue
		}
		i.module = in.module
		i.place = cubin.Place{Section: in.start.Section, Offset: in.start.Offset + i.Address - in.address}
		i.Operation = in.module.file.OperationAt(i.place)
		if sections[i.module] == nil {
			sections[i.module] = map[int]bool{}
			modules = append(modules, i.module)
		}
		sections[i.module][i.place.Section] = true
	}
	return modules, sections
}

func (l *Listing) readLines(modules []*module, sections map[*module]map[int]bool) {
	for _, m := range modules {
		var err error
		m.lines, err = m.file.ReadLines(sections[m])
		if err != nil {
			l.Warnings = append(l.Warnings, "Some source lines may be missing from the embedded code: "+err.Error()+".")
		}
		m.paths = m.lines.Paths()
	}
}

// Section is one stretch of machine code. Equal values are the same stretch.
type Section struct {
	file  *cubin.File
	index int
}

// Section returns the code that holds the instruction at Site.Offset, or false if the report lacks it.
func (i *Instruction) Section() (Section, bool) {
	if i.module == nil {
		return Section{}, false
	}
	return Section{file: i.module.file, index: i.place.Section}, true
}

// Code returns the machine code and the architecture that it is for.
func (s Section) Code() (code []byte, architecture int) {
	return s.file.Code(cubin.Place{Section: s.index}), s.file.Architecture
}
