package pickle

// The opcodes, named as in Python's pickletools.
const (
	opMark, opStop, opPop, opPopMark, opDup                  = '(', '.', '0', '1', '2'
	opProto, opFrame, opReadOnlyBuffer                       = 0x80, 0x95, 0x98
	opBinPut, opLongBinPut, opMemoize                        = 'q', 'r', 0x94
	opBinGet, opLongBinGet                                   = 'h', 'j'
	opNone, opNewTrue, opNewFalse, opBinFloat                = 'N', 0x88, 0x89, 'G'
	opBinInt, opBinInt1, opBinInt2, opLong1, opLong4         = 'J', 'K', 'M', 0x8a, 0x8b
	opShortBinUnicode, opBinUnicode, opBinUnicode8           = 0x8c, 'X', 0x8d
	opShortBinBytes, opBinBytes, opBinBytes8, opByteArray8   = 'C', 'B', 0x8e, 0x96
	opShortBinString, opBinString                            = 'U', 'T'
	opEmptyTuple, opTuple, opTuple1, opTuple2, opTuple3      = ')', 't', 0x85, 0x86, 0x87
	opEmptyList, opList, opAppend, opAppends                 = ']', 'l', 'a', 'e'
	opEmptyDict, opDict, opSetItem, opSetItems               = '}', 'd', 's', 'u'
	opEmptySet, opAddItems, opFrozenSet                      = 0x8f, 0x90, 0x91
	opGlobal, opStackGlobal, opReduce, opNewObj, opBuild     = 'c', 0x93, 'R', 0x81, 'b'
	opBinPersID, opInst, opObj, opNewObjEx, opExt1, opExtEnd = 'Q', 'i', 'o', 0x92, 0x82, 0x84
)

func (m *machine) scalar(opcode byte) bool {
	switch opcode {
	case opNone:
		m.push(&Value{})
	case opBinFloat:
		m.Skip(8)
		m.push(&Value{Kind: Float})
	case opNewTrue:
		m.pushInt(1)
	case opNewFalse:
		m.pushInt(0)
	case opBinInt1:
		m.pushInt(int64(m.Uint(1)))
	case opBinInt2:
		m.pushInt(int64(m.Uint(2)))
	case opBinInt:
		m.pushLong(4)
	case opLong1:
		m.pushLong(m.Uint(1))
	case opLong4:
		m.pushLong(m.Uint(4))
	case opShortBinUnicode:
		m.pushString(Text, 1)
	case opBinUnicode:
		m.pushString(Text, 4)
	case opBinUnicode8:
		m.pushString(Text, 8)
	case opShortBinBytes, opShortBinString:
		m.pushString(Bytes, 1)
	case opBinBytes, opBinString:
		m.pushString(Bytes, 4)
	case opBinBytes8, opByteArray8:
		m.pushString(Bytes, 8)
	default:
		return false
	}
	return true
}

func (m *machine) container(opcode byte) bool {
	switch opcode {
	case opEmptyTuple, opEmptyList, opEmptySet:
		m.push(&Value{Kind: List})
	case opEmptyDict:
		m.push(&Value{Kind: Dict})
	case opTuple, opList, opFrozenSet:
		m.push(&Value{Kind: List, Items: m.popToMark()})
	case opDict:
		m.push(&Value{Kind: Dict, Items: m.popToMark()})
	case opTuple1, opTuple2, opTuple3:
		m.push(&Value{Kind: List, Items: m.popFrom(len(m.stack) - 1 - int(opcode-opTuple1))})
	case opAppend:
		m.extend(m.popFrom(len(m.stack) - 1))
	case opSetItem:
		m.extend(m.popFrom(len(m.stack) - 2))
	case opAppends, opSetItems, opAddItems:
		m.extend(m.popToMark())
	default:
		return false
	}
	return true
}

func (m *machine) object(opcode byte) bool {
	switch {
	case opcode == opGlobal:
		m.pushGlobal(m.line(), m.line())
	case opcode == opStackGlobal:
		name := m.pop()
		module := m.pop()
		m.pushGlobal(module.Text, name.Text)
	case opcode == opReduce, opcode == opNewObj:
		arguments := m.arguments()
		callee := m.pop()
		if callee.Kind != Global {
			m.Fail(&ForbiddenError{Name: "a call of a computed object"})
		}
		m.push(&Value{Kind: Call, Text: callee.Text, Args: arguments})
	case opcode == opBuild:
		state := m.pop()
		m.top().State = state
	case opcode == opBinPersID:
		m.push(&Value{Kind: PersistentID, Args: m.arguments()})
	case opcode == opInst, opcode == opObj, opcode == opNewObjEx, opcode >= opExt1 && opcode <= opExtEnd:
		m.Fail(&ForbiddenError{Name: "an instance of a class"})
	default:
		return false
	}
	return true
}

func (m *machine) bookkeeping(opcode byte) bool {
	switch opcode {
	case opProto:
		m.Skip(1)
	case opFrame:
		m.Skip(8)
	case opReadOnlyBuffer:
	case opMark:
		m.marks = append(m.marks, len(m.stack))
	case opPop:
		m.pop()
	case opPopMark:
		m.popToMark()
	case opDup:
		m.share(m.top())
	case opBinPut:
		m.memo[m.Uint(1)] = m.top()
	case opLongBinPut:
		m.memo[m.Uint(4)] = m.top()
	case opMemoize:
		m.memo[uint64(len(m.memo))] = m.top()
	case opBinGet:
		m.recall(m.Uint(1))
	case opLongBinGet:
		m.recall(m.Uint(4))
	default:
		return false
	}
	return true
}
