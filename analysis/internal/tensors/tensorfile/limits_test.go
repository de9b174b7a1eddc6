package tensorfile

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gpudiag/analysis"
	fixture "gpudiag/internal/tensorfixture"
)

// gzipped is head, and then a block many times over, as one gzip member each.
func gzipped(t *testing.T, head, block []byte, times int) []byte {
	pack := func(content []byte) []byte {
		var packed bytes.Buffer
		writer, err := gzip.NewWriterLevel(&packed, gzip.BestCompression)
		require.NoError(t, err)
		_, err = writer.Write(content)
		require.NoError(t, err)
		require.NoError(t, writer.Close())
		return packed.Bytes()
	}
	return append(pack(head), bytes.Repeat(pack(block), times)...)
}

func bytesHeader(count int) []byte {
	return fixture.NpyWith(fmt.Sprintf("{'descr': '|u1', 'fortran_order': False, 'shape': (%d,), }", count), nil)
}

func TestTheFilesOfAFolderShareOneAllowance(t *testing.T) {
	bomb := gzipped(t, bytesHeader(100<<20), make([]byte, 4<<20), 25)
	var members []fixture.Member
	for i := range 50 {
		members = append(members, fixture.Member{Name: fmt.Sprint(i, ".npy.gz"), Content: bomb})
	}
	assert.Less(t, allocatedBy(func() {
		assertRefused(t, fixture.Folder(t, members...), analysis.TooLarge, "3.npy.gz, the dump unpacks")
	}), uint64(96<<20))
}

func TestANpzBombIsRefusedByItsHeader(t *testing.T) {
	var content bytes.Buffer
	archive := zip.NewWriter(&content)
	header := bytesHeader(1 << 40)
	block := append([]byte{1, 0, 1, 0xff, 0xfe}, slices.Concat(header, make([]byte, 256-len(header)))...) // 256 bytes, stored
	member, err := archive.CreateRaw(&zip.FileHeader{Name: "x.npy", Method: zip.Deflate, CompressedSize64: uint64(len(block)), UncompressedSize64: uint64(len(header)) + 1<<40})
	require.NoError(t, err)
	_, err = member.Write(block)
	require.NoError(t, err)
	require.NoError(t, archive.Close())
	assertRefused(t, fixture.Save(t, "f", content.Bytes()), analysis.TooLarge, "uncompressed")
}

func TestAPickleCannotFillTheMemory(t *testing.T) {
	longText := "X\xa0\x0f\x00\x00" + strings.Repeat("a", 4000)
	view := "ctorch._utils\n_rebuild_tensor_v2\n((U\x07storagectorch\nFloatStorage\nU\x010U\x03cpuK\x01tQK\x00))\x89NtR"
	for says, pickled := range map[string]string{
		"MiB of objects":   strings.Repeat("]", 2<<20),
		"names and shapes": "}" + longText + view + strings.Repeat("2\x86", 18) + "s",
	} {
		content := fixture.Zip(t, zip.Deflate, fixture.Member{Name: "a/data.pkl", Content: []byte("\x80\x02" + pickled + ".")}, fixture.Member{Name: "a/data/0", Content: make([]byte, 4)})
		assert.Less(t, allocatedBy(func() { assertRefused(t, fixture.Save(t, "f", content), analysis.TooLarge, says) }), uint64(400<<20), says)
	}
}

func TestATorchFileThatWasZippedAgainReadsTheSame(t *testing.T) {
	original := sample(t, "views.pt")
	archive, err := zip.NewReader(bytes.NewReader(original), int64(len(original)))
	require.NoError(t, err)
	var members []fixture.Member
	for _, file := range archive.File {
		reader, err := file.Open()
		require.NoError(t, err)
		content, err := io.ReadAll(reader)
		require.NoError(t, err)
		members = append(members, fixture.Member{Name: file.Name, Content: content})
	}
	assert.Equal(t, mustRead(t, samples+"views.pt"), mustRead(t, fixture.Save(t, "views.pt", fixture.Zip(t, zip.Deflate, members...))))
}

func TestWhatWasNotReadIsNamed(t *testing.T) {
	x := fixture.Vector("x", 1, 2)
	arrays := sample(t, "arrays_protocol5.pkl")
	withTokens := "\x80\x02}(U\x06tokens](K\x01K\x02eU\x01xctorch._utils\n_rebuild_tensor_v2\n((U\x07storagectorch\nFloatStorage\nU\x010U\x03cpuK\x01tQK\x00))\x89NtRu."
	for path, want := range map[string][2]string{ // what prevents a match, and what is a warning
		fixture.Save(t, "x.npy", slices.Concat(x.Npy(), x.Npy())):                                        {"x is followed by", ""},
		fixture.Save(t, "x.pkl", slices.Concat(arrays, arrays)):                                          {"x is followed by", ""},
		fixture.Folder(t, fixture.Members(x)[0], fixture.Member{Name: "y.bin", Content: []byte("1234")}): {"", "not taken for tensors: y.bin"},
		fixture.Save(t, "x.pt", fixture.Zip(t, zip.Store, fixture.Member{Name: "a/data.pkl", Content: []byte(withTokens)}, fixture.Member{Name: "a/data/0", Content: make([]byte, 4)})): {"", "not taken for tensors: tokens."},
	} {
		dump, err := Open(t.Context(), path)
		require.NoError(t, err)
		assert.Contains(t, fmt.Sprint(dump.Unreadable), want[0])
		assert.Contains(t, fmt.Sprint(dump.Warnings), want[1])
		assert.Len(t, slices.Concat(dump.Unreadable, dump.Warnings), 1)
		dump.Close()
	}
}

func TestALargeBombEndsAsSoonAsASmallOne(t *testing.T) {
	_, err := contents(t, fixture.Save(t, "f", gzipped(t, bytesHeader(16<<30), make([]byte, 4<<20), 4096)))
	require.Error(t, err)
	assert.Regexp(t, `too_large: .* more than 3\d\d MiB`, err.Error())
}

func TestAZipDirectoryOfEndlessEntriesIsRefused(t *testing.T) {
	const entries = maxTensors + 50_000
	directory := strings.Repeat("PK\x01\x02"+strings.Repeat("\x00", 42), entries)
	end := binary.LittleEndian.AppendUint32([]byte("PK\x05\x06\x00\x00\x00\x00\x01\x00\x01\x00"), uint32(len(directory)))
	content := slices.Concat([]byte("PK\x03\x04"+directory), end, []byte{4, 0, 0, 0, 0, 0})
	assertRefused(t, fixture.Save(t, "f", content), analysis.TooLarge, "zip directory")
}
