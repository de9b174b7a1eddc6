package cubin

import (
	"bytes"
	"compress/zlib"
	"debug/elf"
	"encoding/binary"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The sections of the synthetic cubin.
const (
	sectionNamesIndex = 1
	symbolNamesIndex  = 2
	symbolsIndex      = 3
	codeIndex         = 4
	linesIndex        = 5
)

// An editableCubin is the synthetic cubin with its headers decoded.
type editableCubin struct {
	header   elf.Header64
	sections []elf.Section64
	data     []byte
}

func edited(t *testing.T, edit func(*editableCubin)) []byte {
	t.Helper()
	c := editableCubin{data: synthetic().Bytes()}
	_, err := binary.Decode(c.data, order, &c.header)
	require.NoError(t, err)
	c.sections = make([]elf.Section64, c.header.Shnum)
	_, err = binary.Decode(c.data[c.header.Shoff:], order, c.sections)
	require.NoError(t, err)

	edit(&c)
	c.header.Shoff = uint64(len(c.data))
	_, err = binary.Encode(c.data, order, c.header)
	require.NoError(t, err)
	data, err := binary.Append(c.data, order, c.sections)
	require.NoError(t, err)
	return data
}

func (c *editableCubin) replace(index int, content []byte) {
	c.sections[index].Off = uint64(len(c.data))
	c.sections[index].Size = uint64(len(content))
	c.data = append(c.data, content...)
}

// compress replaces a section with one that says it is compressed.
func (c *editableCubin) compress(index int, content []byte) {
	c.replace(index, content)
	c.sections[index].Flags = uint64(elf.SHF_COMPRESSED)
}

// allocatedBy counts all the memory that a function asks for.
func allocatedBy(run func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	run()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestDamageIsRefusedInLittleMemory(t *testing.T) {
	const unpackedSize = elf.Sym64Size << 20
	var zeros bytes.Buffer
	writer := zlib.NewWriter(&zeros)
	_, err := writer.Write(make([]byte, unpackedSize))
	require.NoError(t, err)
	require.NoError(t, writer.Close())
	compressed, err := binary.Append(nil, order, elf.Chdr64{Type: uint32(elf.COMPRESS_ZLIB), Size: unpackedSize})
	require.NoError(t, err)
	compressed = append(compressed, zeros.Bytes()...)
	longName := []byte(strings.Repeat("a", 100_000) + "\x00")

	for name, edit := range map[string]func(*editableCubin){
		"32 bits":                   func(c *editableCubin) { c.header.Ident[elf.EI_CLASS] = byte(elf.ELFCLASS32) },
		"no magic number":           func(c *editableCubin) { c.header.Ident[0] = 0 },
		"more sections than stored": func(c *editableCubin) { c.header.Shnum = 60_000 },
		"names in no section":       func(c *editableCubin) { c.header.Shstrndx = 99 },
		"no symbols":                func(c *editableCubin) { c.sections[symbolsIndex].Type = 0 },
		"symbols without names":     func(c *editableCubin) { c.sections[symbolsIndex].Link = 99 },
		"symbols past the end":      func(c *editableCubin) { c.sections[symbolsIndex].Size = elf.Sym64Size << 40 },
		"names past the end":        func(c *editableCubin) { c.sections[sectionNamesIndex].Size = 1 << 40 },
		"compressed section names":  func(c *editableCubin) { c.compress(sectionNamesIndex, compressed) },
		"compressed symbol names":   func(c *editableCubin) { c.compress(symbolNamesIndex, compressed) },
		"compressed symbols":        func(c *editableCubin) { c.compress(symbolsIndex, compressed) },
		"symbol names compressed in the old way": func(c *editableCubin) {
			c.replace(sectionNamesIndex, []byte(strings.Repeat(".zdebug", 30)+"\x00"))
			c.sections[symbolNamesIndex].Name = 0
			header := binary.BigEndian.AppendUint64([]byte("ZLIB"), unpackedSize)
			c.replace(symbolNamesIndex, append(header, zeros.Bytes()...))
		},
		"a huge count in the first section": func(c *editableCubin) {
			c.header.Shnum = 0
			c.sections[0].Size = 1 << 40
		},
		"one long name for many symbols": func(c *editableCubin) {
			c.replace(symbolNamesIndex, longName)
			c.replace(symbolsIndex, make([]byte, 1000*elf.Sym64Size))
		},
		"one long name for many sections": func(c *editableCubin) {
			c.replace(sectionNamesIndex, longName)
			c.sections = append(c.sections, make([]elf.Section64, 1000)...)
			c.header.Shnum += 1000
		},
	} {
		data := edited(t, edit)
		allocated := allocatedBy(func() { _, err = Parse(data) })
		assert.ErrorIs(t, err, errDamaged, name)
		assert.Less(t, allocated, uint64(1<<20), name)
	}
}

func TestDamageInUnusedFieldsIsIgnored(t *testing.T) {
	for name, edit := range map[string]func(*editableCubin){
		"another version": func(c *editableCubin) { c.header.Ident[elf.EI_VERSION] = 9 },
		"program headers cut off": func(c *editableCubin) {
			c.header.Phoff = 1 << 20
			c.header.Phnum = 3
			c.header.Phentsize = 56
		},
		"program headers at no offset": func(c *editableCubin) { c.header.Phoff = 1 << 63 },
	} {
		file, err := Parse(edited(t, edit))
		require.NoError(t, err, name)
		assert.Equal(t, Barrier, file.OperationAt(Place{Section: codeIndex}), name)
	}
}

func TestACutCubinIsRefused(t *testing.T) {
	whole := synthetic().Bytes()
	for size := range whole {
		_, err := Parse(whole[:size])
		require.ErrorIs(t, err, errDamaged, size)
	}
}

func TestADamagedLineTableLeavesTheCode(t *testing.T) {
	// A unit of version 2 whose thousand files all lie in one very long folder.
	header := slices.Concat(
		[]byte{1, 1, 0xfb, 14, 1},
		[]byte(strings.Repeat("a", 100_000)+"\x00\x00"),
		bytes.Repeat([]byte("f\x00\x01\x00\x00"), 1000),
		[]byte{0},
	)
	unit := append(order.AppendUint32([]byte{2, 0}, uint32(len(header))), header...)
	longFolder := append(order.AppendUint32(nil, uint32(len(unit))), unit...)

	for _, c := range []struct {
		edit func(*editableCubin)
		want error
	}{
		{func(c *editableCubin) { c.sections[linesIndex].Size-- }, errDamagedLines},
		{func(c *editableCubin) { c.replace(linesIndex, longFolder) }, errDamagedLines},
		{func(c *editableCubin) { c.compress(linesIndex, make([]byte, 100)) }, errCompressedLines},
	} {
		file, err := Parse(edited(t, c.edit))
		require.NoError(t, err)
		allocated := allocatedBy(func() { _, err = file.ReadLines(map[int]bool{codeIndex: true}) })
		assert.ErrorIs(t, err, c.want)
		assert.Less(t, allocated, uint64(16<<20))
		assert.Equal(t, Barrier, file.OperationAt(Place{Section: codeIndex}))
	}
}

func TestThresholdsOfKnownArchitectures(t *testing.T) {
	for _, c := range []struct {
		abi   byte
		flags uint32
		want  Operation
	}{
		{7, 62, Other},
		{7, 70, Barrier},
		{8, 121 << 8, Barrier},
		{8, 130 << 8, Other},
	} {
		file, err := Parse(edited(t, func(cubin *editableCubin) {
			cubin.header.Ident[elf.EI_ABIVERSION] = c.abi
			cubin.header.Flags = c.flags
		}))
		require.NoError(t, err)
		assert.Equal(t, c.want, file.OperationAt(Place{Section: codeIndex}), file.Architecture)
	}
}

func TestThresholdOfSharedNames(t *testing.T) {
	name := []byte(strings.Repeat("a", 1000) + "\x00")
	assert.True(t, namesFit(make([]byte, 4*elf.Sym64Size), elf.Sym64Size, name), "four symbols with one name")
	assert.False(t, namesFit(make([]byte, 5*elf.Sym64Size), elf.Sym64Size, name), "five symbols with one name")
}
