package harness

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ianlancetaylor/demangle"
)

// markerName is the empty kernel of launch.h, whose template argument is the kernel that the harness launches.
const markerName = "gpudiag_marker"

// Resources are what the compiler gave the kernel.
type Resources struct {
	Kernel            string `json:"kernel" jsonschema_description:"The instantiation that was compiled, shortened."`
	Registers         int    `json:"registers_per_thread"`
	StackBytes        int    `json:"stack_bytes" jsonschema_description:"Local memory for each thread: arrays indexed at run time, spills and calls."`
	SpillStoreBytes   int    `json:"spill_store_bytes" jsonschema_description:"In the kernel's own code, without functions that were not inlined."`
	SpillLoadBytes    int    `json:"spill_load_bytes"`
	StaticSharedBytes int    `json:"static_shared_bytes"`
	Barriers          *int   `json:"barriers_per_block,omitempty" jsonschema_description:"Absent if this nvcc does not say."`
}

var (
	entryLine      = regexp.MustCompile(`Compiling entry function '([^']+)'`)
	propertiesLine = regexp.MustCompile(`Function properties for (\S+)`)
	frameLine      = regexp.MustCompile(`(\d+) bytes stack frame, (\d+) bytes spill stores, (\d+) bytes spill loads`)
	registersPart  = regexp.MustCompile(`: Used (\d+) registers`)
	barriersPart   = regexp.MustCompile(`used (\d+) barriers`)
	sharedPart     = regexp.MustCompile(`(\d+) bytes smem`)
	stackPart      = regexp.MustCompile(`(\d+) bytes cumulative stack size`)
)

// An entry is one kernel in the output of ptxas -v.
type entry struct {
	symbol             string
	resources          Resources
	hasFrame, hasUsage bool
}

// A ptxasLog collects the entries, a line at a time.
type ptxasLog struct {
	entries []*entry
	// subject is the function that the next frame line is about, which may be one that the entry calls.
	subject string
}

func numberIn(line string, pattern *regexp.Regexp, group int) (number int, ok bool) {
	match := pattern.FindStringSubmatch(line)
	if match == nil {
		return 0, false
	}
	number, err := strconv.Atoi(match[group])
	return number, err == nil
}

func (l *ptxasLog) add(line string) {
	if match := entryLine.FindStringSubmatch(line); match != nil {
		l.entries = append(l.entries, &entry{symbol: match[1]})
	} else if match := propertiesLine.FindStringSubmatch(line); match != nil {
		l.subject = match[1]
	}
	if len(l.entries) == 0 {
		return
	}
	last := l.entries[len(l.entries)-1]
	used := &last.resources
	if frame, ok := numberIn(line, frameLine, 1); ok && l.subject == last.symbol {
		used.StackBytes = max(used.StackBytes, frame)
		last.hasFrame = true
		used.SpillStoreBytes, _ = numberIn(line, frameLine, 2)
		used.SpillLoadBytes, _ = numberIn(line, frameLine, 3)
	}
	if registers, ok := numberIn(line, registersPart, 1); ok && !last.hasUsage {
		// ptxas leaves out the shared memory and the cumulative stack where they are 0.
		withCalls, _ := numberIn(line, stackPart, 1)
		used.Registers = registers
		used.StackBytes = max(used.StackBytes, withCalls)
		last.hasUsage = true
		used.StaticSharedBytes, _ = numberIn(line, sharedPart, 1)
		if barriers, ok := numberIn(line, barriersPart, 1); ok {
			used.Barriers = &barriers
		}
	}
}

// lacks reports whether ptxas compiled the marker, and no kernel with that bare name. C++ has one type for kernels and other functions.
func (l *ptxasLog) lacks(function string) bool {
	isMarker := func(e *entry) bool { return strings.Contains(e.symbol, markerName) }
	return slices.ContainsFunc(l.entries, isMarker) && l.launched() == nil && !slices.ContainsFunc(l.entries, func(e *entry) bool {
		name := demangle.Filter(e.symbol, demangle.NoParams, demangle.NoTemplateParams)
		return name == function || strings.HasSuffix(name, "::"+function)
	})
}

// launched returns the resources of the one entry that the marker names, or nil.
// The user's spelling cannot be matched: it may hold aliases and constants, and leave out default arguments.
func (l *ptxasLog) launched() *Resources {
	var marked string
	for _, e := range l.entries {
		if strings.Contains(e.symbol, markerName) {
			marked = markedName(e.symbol)
		}
	}
	found := slices.DeleteFunc(slices.Clone(l.entries), func(e *entry) bool { return demangle.Filter(e.symbol, demangle.NoParams) != marked })
	if len(found) == 0 { // the symbol of an extern "C" kernel lacks its namespaces
		found = slices.DeleteFunc(slices.Clone(l.entries), func(e *entry) bool { return !strings.HasSuffix(marked, "::"+e.symbol) })
	}
	if len(found) != 1 || !found[0].hasFrame || !found[0].hasUsage {
		return nil
	}
	found[0].resources.Kernel = marked
	return &found[0].resources
}

// markedName returns the name, with template arguments, of the function whose address is in the marker's symbol.
func markedName(symbol string) (name string) {
	tree, err := demangle.ToAST(symbol)
	if err != nil {
		return ""
	}
	tree.Traverse(func(node demangle.AST) bool {
		if address, ok := node.(*demangle.Unary); ok && name == "" {
			function := address.Expr
			if typed, ok := function.(*demangle.Typed); ok {
				function = typed.Name
			}
			name = demangle.ASTToString(function)
		}
		return name == ""
	})
	return name
}
