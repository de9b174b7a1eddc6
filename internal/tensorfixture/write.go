// Package tensorfixture writes synthetic tensor dumps and ONNX graphs. Only tests import it.
// It shares no code with the readers, so that a mistake has to be made twice to go unseen.
package tensorfixture

import (
	"archive/zip"
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Array is a named tensor.
type Array struct {
	Name   string
	Shape  []int
	Values []float64
	// Descr is NumPy's f4 (the default), f8, i4 or i8.
	Descr string
}

// Vector is a float32 array of one axis.
func Vector(name string, values ...float64) Array {
	return Array{Name: name, Shape: []int{len(values)}, Values: values}
}

// As is the array with another type.
func (a Array) As(descr string) Array {
	a.Descr = descr
	return a
}

// Raw is the values in C order, little-endian.
func (a Array) Raw() (raw []byte) {
	for _, value := range a.Values {
		switch a.Descr {
		case "f8":
			raw = binary.LittleEndian.AppendUint64(raw, math.Float64bits(value))
		case "i8":
			raw = binary.LittleEndian.AppendUint64(raw, uint64(int64(value)))
		case "i4":
			raw = binary.LittleEndian.AppendUint32(raw, uint32(int32(value)))
		default:
			raw = binary.LittleEndian.AppendUint32(raw, math.Float32bits(float32(value)))
		}
	}
	return raw
}

// Npy is the array as a .npy file, with the shape spelled as trtexec does.
func (a Array) Npy() []byte {
	if a.Descr == "" {
		a.Descr = "f4"
	}
	var sizes strings.Builder
	for _, size := range a.Shape {
		fmt.Fprintf(&sizes, "%d, ", size)
	}
	return NpyWith(fmt.Sprintf("{'descr': '<%s', 'fortran_order': False, 'shape': (%s), }", a.Descr, &sizes), a.Raw())
}

// NpyWith is a .npy file with any header.
func NpyWith(header string, data []byte) []byte {
	header += strings.Repeat(" ", 15-(10+len(header))%16) + "\n"
	start := binary.LittleEndian.AppendUint16([]byte("\x93NUMPY\x01\x00"), uint16(len(header)))
	return slices.Concat(start, []byte(header), data)
}

// Member is one file of an archive or a folder.
type Member struct {
	Name    string
	Content []byte
}

// Zip packs the members with a method of archive/zip.
func Zip(t testing.TB, method uint16, members ...Member) []byte {
	t.Helper()
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for _, member := range members {
		writer, err := archive.CreateHeader(&zip.FileHeader{Name: member.Name, Method: method})
		require.NoError(t, err)
		_, err = writer.Write(member.Content)
		require.NoError(t, err)
	}
	require.NoError(t, archive.Close())
	return packed.Bytes()
}

// Members is a .npy file for each array.
func Members(arrays ...Array) (members []Member) {
	for _, a := range arrays {
		members = append(members, Member{a.Name + ".npy", a.Npy()})
	}
	return members
}

// Folder writes the members into a new folder.
func Folder(t testing.TB, members ...Member) string {
	t.Helper()
	folder := t.TempDir()
	for _, member := range members {
		path := filepath.Join(folder, member.Name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, member.Content, 0o600))
	}
	return folder
}

// Save writes a file into a new folder.
func Save(t testing.TB, name string, content []byte) string {
	t.Helper()
	return filepath.Join(Folder(t, Member{name, content}), name)
}

// SaveNpz writes the arrays in their order.
func SaveNpz(t testing.TB, arrays ...Array) string {
	t.Helper()
	return Save(t, "dump.npz", Zip(t, zip.Store, Members(arrays...)...))
}

// Runner is one runner of a Polygraphy file: its name, and the arrays of each iteration.
type Runner struct {
	Name       string
	Iterations [][]Array
}

// Polygraphy is a file of --save-outputs.
func Polygraphy(runners ...Runner) []byte {
	var results []string
	for _, runner := range runners {
		var iterations []string
		for _, arrays := range runner.Iterations {
			iterations = append(iterations, polygraphyIteration(arrays))
		}
		results = append(results, fmt.Sprintf("[%q, [%s]]", runner.Name, strings.Join(iterations, ",\n")))
	}
	return []byte(`{"lst": [` + strings.Join(results, ",\n") + `], "polygraphy_class": "RunResults"}`)
}

func polygraphyIteration(arrays []Array) string {
	const (
		output    = `%s: {"values": {"array": "%s", "polygraphy_class": "ndarray"}, "polygraphy_class": "LazyArray"}`
		iteration = `{"outputs": {%s}, "runtime": null, "polygraphy_class": "IterationResult"}`
	)
	var outputs []string
	for _, a := range arrays {
		name, _ := json.Marshal(a.Name) // a string always encodes
		outputs = append(outputs, fmt.Sprintf(output, name, base64.StdEncoding.EncodeToString(a.Npy())))
	}
	return fmt.Sprintf(iteration, strings.Join(outputs, ",\n"))
}
