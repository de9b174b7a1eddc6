package cubin

// InstructionBytes is the size of every instruction from Volta on.
const InstructionBytes = 16

// Operation is a kind of instruction that a finding points to. Reports do not say what is at an address.
type Operation uint8

// The kinds that are told apart.
const (
	Other Operation = iota
	FP64
	Barrier
	GlobalAtomic
	SharedAtomic
)

const (
	// opcodeMask leaves out the three bits that tell a register operand from a constant.
	opcodeMask = 0x1ff
	// The encoding is not documented. These are the architectures on which the table was checked.
	firstKnownArchitecture = 70
	lastKnownArchitecture  = 121
)

var operations = map[uint16]Operation{
	0x028: FP64, 0x029: FP64, 0x02a: FP64, 0x02b: FP64, // DMUL, DADD, DSETP, DFMA
	0x11d: Barrier,                                                // BAR
	0x18a: GlobalAtomic, 0x18b: GlobalAtomic, 0x1a2: GlobalAtomic, // ATOM
	0x1a3: GlobalAtomic, 0x1a8: GlobalAtomic, 0x1a9: GlobalAtomic, // ATOMG
	0x18e: GlobalAtomic, 0x1a6: GlobalAtomic, // RED, REDG
	0x18c: SharedAtomic, 0x18d: SharedAtomic, // ATOMS
}

// OperationAt returns the kind of the instruction at a place.
func (f *File) OperationAt(place Place) Operation {
	code := f.Code(place)
	isKnown := f.Architecture >= firstKnownArchitecture && f.Architecture <= lastKnownArchitecture
	if !isKnown || len(code) < InstructionBytes {
		return Other
	}
	return operations[order.Uint16(code)&opcodeMask]
}
