// Package ncufixture is test code: it writes synthetic Nsight Compute reports, and stands in for ncu
// where a test needs a capture to succeed without a GPU. Nothing that it writes was measured.
package ncufixture

import "encoding/binary"

// The private details that every report carries, so that tests can check that none is echoed.
const (
	SecretHost        = "secret-host"
	SecretEnvironment = "TOKEN=secret-value"
	SecretPath        = "/secret-folder/app"
)

// Version is the tool version in every report. ncu crashes on one that does not start with dotted numbers.
const Version = "2026.1.0.0 (synthetic)"

// Kind is the kind of a result, in the order in which a block holds them.
type Kind int

// The kinds of result.
const (
	Kernel Kind = iota
	Range
	CommandList
	Graph
)

// Report is a report to write.
type Report struct {
	Results []Result
	// LateNames defines the metrics' names after the results that use them, as ncu 2023.3 does.
	LateNames bool
	// OneBlock puts all the results in one block. They must then be in the order of their kinds.
	OneBlock bool
	// CubinBytes is the size of a made-up source record before each result.
	CubinBytes int
}

// Result is one launch, range, command list or graph.
type Result struct {
	Kind                         Kind
	Mangled, Function, Demangled string
	Grid, Block                  [3]uint64
	Metrics                      []Metric
	Rules                        []Rule
	PushPop, StartEnd            []string
	ClockLockFailed              bool
	// Module is the code that ran. Results with the same Module refer to one source record.
	Module *Module
}

// Metric is one stored metric. Value is nil for one that has only instances.
type Metric struct {
	Name      string
	Value     Value
	Instances [][2]Value
}

// Rule is one stored message of NVIDIA's. Type and SpeedupType use the format's numbers.
type Rule struct {
	ID, Message       string
	Type, SpeedupType uint64
	Speedup           float64
}

// Bytes encodes the report.
func (r Report) Bytes() []byte {
	const containerVersion = 7
	w := reportWriter{
		Report:     r,
		file:       withLength([]byte("NVR\x00"), message{}.uint(1, containerVersion)),
		names:      nameTable{ids: map[string]uint64{}},
		references: map[*Module]uint64{},
	}
	if r.OneBlock {
		w.addBlock(0, r.Results)
	} else {
		for index, result := range r.Results {
			w.addBlock(index, []Result{result})
		}
	}
	w.addSession()
	return w.file
}

// A result without a Module has the reference noModule. The others are counted from firstModule.
const (
	noModule    = 1
	firstModule = 2
)

// processID is the made-up program's, and that of its one thread.
const processID = 4242

type reportWriter struct {
	Report
	file       []byte
	names      nameTable
	references map[*Module]uint64
}

func (w *reportWriter) addBlock(index int, results []Result) {
	var header message
	var payload []byte
	if w.CubinBytes > 0 {
		header = header.uint(1, 1)
		source := message{}.uint(1, uint64(index)<<32|1).nested(4, make([]byte, w.CubinBytes))
		payload = withLength(payload, source)
	}
	counts := map[Kind]uint64{}
	for _, result := range results {
		counts[result.Kind]++
		reference := w.referenceOf(result.Module)
		payload = withLength(payload, result.encode(&w.names, reference))
	}
	header = header.
		uint(2, counts[Kernel]).
		uint(7, counts[Range]).
		uint(8, counts[CommandList]).
		uint(9, counts[Graph])
	if !w.LateNames {
		header = header.nested(4, w.names.flush())
	}
	process := message{}.uint(1, processID).text(2, SecretHost).text(3, "synthetic")
	header = header.uint(5, uint64(len(payload))).nested(6, process)
	w.file = append(withLength(w.file, header), payload...)
}

// referenceOf also writes the module, the first time.
func (w *reportWriter) referenceOf(module *Module) uint64 {
	if module == nil {
		return noModule
	}
	reference, isWritten := w.references[module]
	if !isWritten {
		reference = firstModule + uint64(len(w.references))
		w.references[module] = reference
		w.file = module.appendBlocks(w.file, reference)
	}
	return reference
}

// addSession writes the last block, with the session's details and any names that are still undefined.
func (w *reportWriter) addSession() {
	session := message{}.uint(1, processID).
		nested(3, message{}.text(5, SecretHost)).
		nested(8, message{}.text(1, "Nsight Compute Target").text(2, Version)).
		nested(9, message{}.text(1, SecretPath).text(4, SecretEnvironment))
	w.file = withLength(w.file, message{}.nested(3, session).nested(4, w.names.flush()).uint(5, 0))
}

// nameTable gives each metric name an id, and hands out the names that no block has defined yet.
type nameTable struct {
	ids     map[string]uint64
	pending message
}

func (t *nameTable) id(name string) uint64 {
	if _, ok := t.ids[name]; !ok {
		t.ids[name] = uint64(len(t.ids))
		t.pending = t.pending.text(1, name)
	}
	return t.ids[name]
}

func (t *nameTable) flush() message {
	names := t.pending
	t.pending = nil
	return names
}

func withLength(to, record []byte) []byte {
	return append(binary.LittleEndian.AppendUint32(to, uint32(len(record))), record...)
}
