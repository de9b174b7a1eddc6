//go:build linux

package main

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	fixture "gpudiag/internal/ncufixture"
	"gpudiag/internal/tensorfixture"
)

const (
	memoryCapKiB = 1 << 20
	bombBytes    = 64 << 30
)

// bomb is a few megabytes of zstd frames that unpack to head, and then to 64 GiB of unit.
func bomb(t *testing.T, head, unit string) []byte {
	packer, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest))
	require.NoError(t, err)
	chunk := strings.Repeat(unit, 16<<20/len(unit))
	return append(
		packer.EncodeAll([]byte(head), nil),
		bytes.Repeat(packer.EncodeAll([]byte(chunk), nil), bombBytes/len(chunk))...)
}

func TestBombsAndLyingLengthsAreRefusedUnderAMemoryCap(t *testing.T) {
	if build, _ := debug.ReadBuildInfo(); slices.Contains(build.Settings, debug.BuildSetting{
		Key:   "-race",
		Value: "true",
	}) {
		t.Skip("the race detector's own mappings are past any cap")
	}
	self, err := os.Executable()
	require.NoError(t, err)
	const rawHeader = `"ID","Kernel Name","gpu__time_duration.sum"` + "\n" + `"","","ns"` + "\n"
	manyColumns := []byte("ID,Kernel Name" + strings.Repeat(",a__b", 1e6) + "\n")
	endlessLayer := bomb(t, `{"Layers":[{"X":[`, "[1,1,1,1,1,1,1,1],")
	hugeHeader := append(binary.LittleEndian.AppendUint64(nil, 1<<39), `{"a":1}`...)
	hugeString := append(binary.LittleEndian.AppendUint64([]byte("\x80\x04\x8e"), 1<<40), "abc"...)
	endlessName := bomb(t, `{"traceEvents":[{"ph":"X","name":"`, "a")
	for name, c := range map[string]struct {
		command string
		content []byte
		want    string
	}{
		"a report's record":   {"analyze_ncu", []byte("NVR\x00\xff\xff\xff\x1fabc"), "malformed: .* cut off"},
		"one endless line":    {"analyze_ncu", bomb(t, "", "a"), "too_large: line 1 "},
		"endless blank lines": {"analyze_ncu", bomb(t, "x", "\n"), "too_large: .* lines"},
		"endless launches":    {"analyze_ncu", bomb(t, rawHeader, `"0","k","1"`+"\n"), "too_large: .* launches"},
		"too many columns":    {"analyze_ncu", manyColumns, "too_large: .* columns"},
		"endless nesting":     {"analyze_trt --layers", bomb(t, `{"Layers":`, "["), "too_large: .* levels"},
		"an endless name":     {"analyze_trt --layers", bomb(t, `{"Layers":["`, "a"), "too_large: .* string"},
		"endless white space": {"analyze_trt --layers", bomb(t, `{"Layers":[`, " "), "too_large: .* gap"},
		"an endless layer":    {"analyze_trt --layers", endlessLayer, "too_large: .* values"},
		"an array's shape": {"inspect_tensors", tensorfixture.NpyWith("{'descr': '<f4', 'fortran_order': "+
			"False, 'shape': (1000000, 1000000), }", make([]byte, 8)), "malformed: "},
		"a safetensors header":   {"inspect_tensors", hugeHeader, "(malformed|too_large): "},
		"a pickle's byte string": {"inspect_tensors", hugeString, "(malformed|too_large): "},
		"a trace's name":         {"analyze_timeline", endlessName, "too_large: "},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			script := fmt.Sprintf(`ulimit -d %d && exec "$0" %s %s "$1"`, memoryCapKiB, asServer, c.command)
			path := fixture.Save(t, "input", c.content)
			output, _ := exec.CommandContext(t.Context(), "sh", "-c", script, self, path).CombinedOutput()
			assert.Regexp(t, "^"+c.want, string(output[:min(len(output), 500)]))
		})
	}
}
