package pickle

import (
	"errors"
	"fmt"

	"gpudiag/analysis/internal/input"
)

const (
	// MaxOperations allows some 100,000 tensors, at about 30 operations each.
	MaxOperations = 4 << 20
	// MaxBytes bounds the objects' memory, at under 2 KB for each tensor.
	MaxBytes = 160 << 20
	// valueBytes is the size of a Value, and referenceBytes about that of a place on the stack, in a list or in the memo.
	valueBytes, referenceBytes = 112, 16
	// maxArguments is more than any call that rebuilds a tensor has. Many calls could share one endless list.
	maxArguments = 16
	// maxTextBytes is longer than any name. Longer strings are data.
	maxTextBytes = 4 << 10
)

var errStack = errors.New("the pickle's operations do not fit together")

type machine struct {
	*input.Cursor
	allowed func(global string) bool
	stack   []*Value
	marks   []int
	memo    map[uint64]*Value
	// bytes estimates the memory in use. Numbers are shared, since shapes repeat a few.
	bytes   int
	numbers map[int64]*Value
}

// Load reads one pickle of protocol 2 to 5 at the cursor. It refuses every global that allowed does not accept.
func Load(cursor *input.Cursor, allowed func(global string) bool) (*Value, error) {
	m := &machine{Cursor: cursor, allowed: allowed, memo: map[uint64]*Value{}, numbers: map[int64]*Value{}}
	for range MaxOperations {
		opcode := m.Byte()
		if opcode == opStop {
			return m.pop(), m.Err
		}
		if !m.scalar(opcode) && !m.container(opcode) && !m.object(opcode) && !m.bookkeeping(opcode) {
			m.Fail(fmt.Errorf("byte %d is not a pickle operation that tensors need", m.Offset()-1))
		}
		m.bytes += referenceBytes
		if m.bytes > MaxBytes {
			m.Fail(ErrTooLarge)
		}
		if m.Err != nil {
			return nil, m.Err
		}
	}
	return nil, ErrTooLarge
}

// push adds a new object, and share one that exists.
func (m *machine) push(value *Value) {
	m.bytes += valueBytes + len(value.Text)
	m.share(value)
}

func (m *machine) share(value *Value) { m.stack = append(m.stack, value) }

func (m *machine) pushInt(number int64) {
	const mostShared = 4096
	if known := m.numbers[number]; known != nil {
		m.share(known)
	} else if m.push(&Value{Kind: Int, Int: number}); len(m.numbers) < mostShared {
		m.numbers[number] = m.top()
	}
}

// arguments takes a call's, or an id's, off the stack.
func (m *machine) arguments() []*Value {
	items := m.pop().Items
	return items[:min(len(items), maxArguments)]
}

func (m *machine) top() *Value {
	if len(m.stack) == 0 {
		m.Fail(errStack)
		return &Value{}
	}
	return m.stack[len(m.stack)-1]
}

func (m *machine) pop() *Value { return at(m.popFrom(len(m.stack)-1), 0) }

func (m *machine) popFrom(depth int) []*Value {
	if depth < 0 || depth > len(m.stack) {
		m.Fail(errStack)
		return nil
	}
	values := append([]*Value(nil), m.stack[depth:]...)
	m.stack = m.stack[:depth]
	return values
}

func (m *machine) popToMark() []*Value {
	depth := -1
	if last := len(m.marks) - 1; last >= 0 {
		depth = m.marks[last]
		m.marks = m.marks[:last]
	}
	return m.popFrom(depth)
}

func (m *machine) pushString(kind Kind, lengthBytes int) {
	size := int64(m.Uint(lengthBytes))
	value := &Value{Kind: kind, Offset: m.Offset(), Size: size}
	if size > maxTextBytes {
		m.Skip(size)
	} else {
		value.Text = m.Text(size)
	}
	m.push(value)
}

func (m *machine) pushLong(size uint64) {
	if size > 8 {
		m.Skip(int64(size))
		m.push(&Value{})
		return
	}
	unused := 64 - 8*size
	m.pushInt(int64(m.Uint(int(size))<<unused) >> unused)
}

func (m *machine) line() string {
	var line []byte
	for b := m.Byte(); b != '\n' && m.Err == nil && len(line) < maxTextBytes; b = m.Byte() {
		line = append(line, b)
	}
	return string(line)
}

func (m *machine) pushGlobal(module, name string) {
	global := module + "." + name
	if !m.allowed(global) {
		m.Fail(&ForbiddenError{Name: global})
	}
	m.push(&Value{Kind: Global, Text: global})
}

func (m *machine) extend(items []*Value) {
	target := m.top()
	target.Items = append(target.Items, items...)
}

func (m *machine) recall(key uint64) {
	value, known := m.memo[key]
	if !known {
		m.Fail(errStack)
		return
	}
	m.share(value)
}
