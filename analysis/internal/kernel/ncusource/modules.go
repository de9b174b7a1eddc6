package ncusource

import (
	"cmp"
	"fmt"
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
	file *cubin.File
	// ranSections are those with a measured instruction. lines covers only them.
	ranSections map[int]bool
	lines       *cubin.Lines
	paths       []string // of the files in lines, for telling files with one name apart
	files       map[string]*sourceFile
}

// A loadedFunction is one whose address on the GPU is known.
type loadedFunction struct {
	address uint64
	module  *module
	start   cubin.Place
}

func (l *Listing) attachCode(metrics ncudata.Metrics, modules []ncudata.Module) {
	var functions []loadedFunction
	for _, stored := range modules {
		if len(stored.Cubin) == 0 {
			continue
		}
		file, err := cubin.Parse(stored.Cubin)
		if err != nil {
			l.Warnings = append(l.Warnings, fmt.Sprintf("The report's embedded code cannot be read: %v.", err))
			continue
		}
		m := &module{Module: stored, file: file, ranSections: map[int]bool{}, files: map[string]*sourceFile{}}
		functions = append(functions, m.loadedFunctions()...)

		kernel, hasKernel := file.Function(l.kernelSymbol)
		if !hasKernel {
			continue
		}
		l.Build = l.buildOf(m, kernel, metrics)
		if l.Entry != 0 {
			functions = append(functions, loadedFunction{address: l.Entry, module: m, start: kernel.Start})
		}
	}
	slices.SortStableFunc(functions, func(a, b loadedFunction) int { return cmp.Compare(a.address, b.address) })
	for _, m := range l.placeInstructions(functions) {
		l.readLines(m)
	}
}

func (l *Listing) buildOf(m *module, kernel cubin.Function, metrics ncudata.Metrics) Build {
	code := m.file.Code(kernel.Start)
	entry := cmp.Or(m.Addresses[kernel.Name], kernel.FixedAddress)
	if entry == 0 {
		entry = l.inferEntry(metrics, uint64(len(code)))
	}
	return Build{
		HasCode:      true,
		Debug:        m.file.IsDebugBuild(kernel),
		Architecture: m.file.Architecture,
		Code:         code,
		Entry:        entry,
	}
}

func (m *module) loadedFunctions() (functions []loadedFunction) {
	for _, name := range slices.Sorted(maps.Keys(m.Addresses)) {
		if function, ok := m.file.Function(name); ok {
			functions = append(functions, loadedFunction{address: m.Addresses[name], module: m, start: function.Start})
		}
	}
	for _, function := range m.file.PlacedFunctions() {
		functions = append(functions, loadedFunction{address: function.FixedAddress, module: m, start: function.Start})
	}
	return functions
}

// inferEntry finds the kernel among the addresses of it and its callees, which older reports list without names.
// A callee can come first, so it takes the one whose measured code fills most of the kernel's size without passing it.
func (l *Listing) inferEntry(metrics ncudata.Metrics, kernelBytes uint64) (entry uint64) {
	var starts []uint64
	for _, value := range metrics.Instances(ncudata.FunctionAddresses) {
		if start, ok := value.Whole(); ok {
			starts = append(starts, start)
		}
	}
	slices.Sort(starts)

	var longest uint64
	for i, start := range starts {
		first, _ := l.search(start)
		end := len(l.Instructions)
		if i+1 < len(starts) {
			end, _ = l.search(starts[i+1])
		}
		if first == end {
			continue
		}
		measuredBytes := l.Instructions[end-1].Address - start + cubin.InstructionBytes
		if measuredBytes > longest && measuredBytes <= kernelBytes {
			entry = start
			longest = measuredBytes
		}
	}
	return entry
}

// placeInstructions gives each instruction the function with the greatest address not above it.
// It returns the modules that ran.
func (l *Listing) placeInstructions(functions []loadedFunction) (ran []*module) {
	if len(functions) == 0 {
		return nil
	}
	for index := range l.Instructions {
		instruction := &l.Instructions[index]
		for len(functions) > 1 && functions[1].address <= instruction.Address {
			functions = functions[1:]
		}
		place, ok := functions[0].placeOf(instruction.Address)
		if !ok {
			continue
		}
		m := functions[0].module
		instruction.module = m
		instruction.place = place
		instruction.Operation = m.file.OperationAt(place)
		if len(m.ranSections) == 0 {
			ran = append(ran, m)
		}
		m.ranSections[place.Section] = true
	}
	return ran
}

// placeOf finds an address in the code from the function's start to the end of its section.
func (f loadedFunction) placeOf(address uint64) (cubin.Place, bool) {
	size := uint64(len(f.module.file.Code(f.start)))
	if address < f.address || address-f.address >= size {
		return cubin.Place{}, false
	}
	return cubin.Place{Section: f.start.Section, Offset: f.start.Offset + address - f.address}, true
}

func (l *Listing) readLines(m *module) {
	lines, err := m.file.ReadLines(m.ranSections)
	if err != nil {
		l.Warnings = append(l.Warnings,
			fmt.Sprintf("Some source lines may be missing: %v.", err))
	}
	m.lines = lines
	m.paths = lines.Paths()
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
