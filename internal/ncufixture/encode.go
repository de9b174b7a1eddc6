package ncufixture

import (
	"math"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// A message is protobuf under construction. Field numbers are spelt out here, apart from
// the reader's constants, so that a wrong constant cannot pass by being wrong on both sides.
type message []byte

func (m message) uint(field protowire.Number, value uint64) message {
	return protowire.AppendVarint(protowire.AppendTag(m, field, protowire.VarintType), value)
}

func (m message) double(field protowire.Number, value float64) message {
	return protowire.AppendFixed64(protowire.AppendTag(m, field, protowire.Fixed64Type), math.Float64bits(value))
}

func (m message) nested(field protowire.Number, value []byte) message {
	return protowire.AppendBytes(protowire.AppendTag(m, field, protowire.BytesType), value)
}

func (m message) text(field protowire.Number, value string) message {
	return m.nested(field, []byte(value))
}

// Value is a metric's value in one of the format's five types.
type Value []byte

// Text is a string value.
func Text(value string) Value { return Value(message{}.text(1, value)) }

// Float is a 32-bit floating-point value.
func Float(value float32) Value {
	return protowire.AppendFixed32(protowire.AppendTag(nil, 2, protowire.Fixed32Type), math.Float32bits(value))
}

// Double is a 64-bit floating-point value.
func Double(value float64) Value { return Value(message{}.double(3, value)) }

// Uint32 is a 32-bit integer value.
func Uint32(value uint32) Value { return Value(message{}.uint(4, uint64(value))) }

// Uint64 is a 64-bit integer value.
func Uint64(value uint64) Value { return Value(message{}.uint(5, value)) }

var fieldsOf = [...]struct{ metrics, sections, rules, nvtx, clocks, context, modules protowire.Number }{
	Kernel:      {metrics: 13, sections: 17, rules: 19, nvtx: 21, clocks: 25, context: 22, modules: 15},
	Range:       {metrics: 4, sections: 7, rules: 20, nvtx: 10, clocks: 12, context: 11, modules: 15},
	CommandList: {metrics: 4, sections: 7, rules: 21, nvtx: 10, clocks: 13, context: 11, modules: 17},
	Graph:       {metrics: 4, sections: 7, rules: 22, nvtx: 10, clocks: 13, context: 11, modules: 17},
}

// sectionRows make up the one section that results have, so that ncu can print a details page.
var sectionRows = []struct{ label, metric string }{
	{"Memory Throughput", MemoryPct},
	{"DRAM Throughput", DRAMPct},
	{"Duration", Duration},
	{"L1/TEX Cache Throughput", L1Pct},
	{"L2 Cache Throughput", L2Pct},
	{"Compute (SM) Throughput", SMPct},
	{"Grid Size", GridSize},
	{"Waves Per SM", Waves},
}

func (r Result) encode(names *nameTable, reference uint64) message {
	fields := fieldsOf[r.Kind]
	m := message{}.uint(1, processID).uint(2, 1).uint(fields.context, 1)
	if r.Kind == Kernel {
		m = append(m, r.encodeKernel(reference)...)
	} else if r.Module != nil {
		m = m.uint(fields.modules, reference)
	}
	for _, metric := range r.Metrics {
		m = m.nested(fields.metrics, metric.encode(names))
	}
	m = m.nested(fields.sections, r.encodeSection())
	for _, rule := range r.Rules {
		m = m.nested(fields.rules, rule.encode())
	}
	if r.ClockLockFailed {
		m = m.nested(fields.clocks, message{}.uint(1, 1).uint(2, 0))
	}
	if len(r.PushPop)+len(r.StartEnd) > 0 {
		m = m.nested(fields.nvtx, r.encodeNVTX())
	}
	return m
}

// encodeKernel gives the fields that only a kernel's result has.
func (r Result) encodeKernel(reference uint64) message {
	return message{}.uint(3, 1).uint(4, 1).
		text(5, r.Mangled).
		text(6, r.Function).
		text(7, r.Demangled).
		uint(8, 3).
		nested(9, shape([3]uint64{})).
		nested(10, shape(r.Grid)).
		nested(11, shape(r.Block)).
		nested(fieldsOf[Kernel].modules, message{}.uint(1, reference)).
		uint(23, 7)
}

func (r Result) encodeSection() message {
	var rows message
	for _, row := range sectionRows {
		if slices.ContainsFunc(r.Metrics, func(metric Metric) bool { return metric.Name == row.metric }) {
			rows = rows.nested(2, message{}.text(1, row.metric).text(2, row.label))
		}
	}
	return message{}.text(1, "SpeedOfLight").text(2, "GPU Speed Of Light Throughput").nested(4, rows)
}

func (r Result) encodeNVTX() message {
	pushPop := message{}.uint(1, 0)
	startEnd := message{}.uint(1, 0)
	for _, name := range r.PushPop {
		pushPop = pushPop.nested(3, message{}.text(1, name))
	}
	for i, name := range r.StartEnd {
		startEnd = startEnd.nested(3, message{}.uint(1, uint64(i+1)).text(2, name))
	}
	state := message{}.nested(1, message{}.uint(1, 0).text(2, "<default domain>")).uint(4, 0)
	if len(r.PushPop) > 0 {
		state = state.nested(2, message{}.uint(1, processID).nested(2, pushPop))
	}
	if len(r.StartEnd) > 0 {
		state = state.nested(3, startEnd)
	}
	return state
}

func (m Metric) encode(names *nameTable) message {
	encoded := message{}.uint(1, names.id(m.Name))
	if m.Value != nil {
		encoded = encoded.nested(2, m.Value)
	}
	for _, instance := range m.Instances {
		encoded = encoded.nested(3, message{}.nested(1, instance[0]).nested(2, instance[1]))
	}
	return encoded
}

func (r Rule) encode() message {
	item := message{}.nested(1, message{}.text(1, r.Message).uint(2, r.Type))
	if r.SpeedupType != 0 {
		item = item.nested(10, message{}.uint(1, r.SpeedupType).double(2, r.Speedup))
	}
	return message{}.text(1, r.ID).text(2, r.ID).nested(3, message{}.nested(1, item)).text(4, "SpeedOfLight")
}

func shape(size [3]uint64) message {
	return message{}.uint(1, size[0]).uint(2, size[1]).uint(3, size[2])
}
