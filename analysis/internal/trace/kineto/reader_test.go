package kineto

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/trace/tracedata"
)

func quirks(t testing.TB) []byte {
	text, err := os.ReadFile("../../../../testdata/timeline/synthetic_2021_quirks.pt.trace.json")
	require.NoError(t, err)
	return text
}

func TestATraceOf2021WithItsFaults(t *testing.T) {
	trace, err := read(bytes.NewReader(quirks(t)), "file")
	require.NoError(t, err)
	assert.Equal(t, new(3), trace.Rank)
	require.Len(t, trace.Devices, 1)
	device := trace.Devices[0]
	assert.Equal(t, []any{1, "Synthetic GPU"}, []any{device.ID, device.Name})
	require.Len(t, device.Work, 3, "the kernel at time 0 has no timestamp")
	assert.Contains(t, trace.Warnings[0], "1 event")

	upload := &device.Work[0]
	kernel := &device.Work[1]
	assert.Equal(t, []any{tracedata.HostToDevice, tracedata.Pageable, int64(1 << 20)}, []any{upload.Direction, upload.Memory, upload.Bytes})
	assert.Equal(t, tracedata.BlockingCopy, trace.CallOf(upload).Role)
	assert.Equal(t, tracedata.Span{Start: 130_250, End: 130_875}, kernel.Span, "the fraction of a calendar time survives")
	assert.Equal(t, "scale(float*)", trace.Names[kernel.Name])
	assert.Equal(t, "cudaLaunchKernel", trace.Names[trace.CallOf(kernel).Name])

	kinds := map[string]tracedata.RangeKind{}
	for _, r := range trace.Threads[0].Ranges {
		kinds[trace.Names[r.Name]] = r.Kind
	}
	assert.Equal(t, map[string]tracedata.RangeKind{"ProfilerStep#5": tracedata.Annotation, `say "µ"`: tracedata.Operator, "train.py(7): main": tracedata.Function}, kinds)
}

func TestTheSizeOfReadsDoesNotMatter(t *testing.T) {
	want, err := read(bytes.NewReader(quirks(t)), "file")
	require.NoError(t, err)
	got, err := read(iotest.OneByteReader(bytes.NewReader(quirks(t))), "file")
	require.NoError(t, err)
	assert.Equal(t, want, got)
}

func TestEveryCutIsMalformed(t *testing.T) {
	whole := bytes.TrimSpace(quirks(t))
	for length := 1; length < len(whole); length++ {
		_, err := read(bytes.NewReader(whole[:length]), "file")
		require.ErrorContains(t, err, "malformed: the trace file is cut off", "at %d", length)
	}
}

func TestWhatIsRefused(t *testing.T) {
	const event = `{"ph":"X","cat":"kernel","name":"k","ts":1,"dur":1}`
	for text, want := range map[string]string{
		`{"schemaVersion": 2}`: "unsupported_format: file is JSON with no traceEvents",
		`{"traceEvents": [{"ph":"X","cat":"v8","ts":1,"dur":1}]}`:       "unsupported_format: file is a Chrome trace with none",
		`{"traceEvents": [` + event + `]}{"traceEvents": []}`:           "malformed: the trace file stops being JSON at byte 70",
		`{"traceEvents": [{"name": "a "b" c"}]}`:                        "malformed: the trace file stops being JSON",
		`{"traceEvents": [` + event + "\x00\x00]}":                      "malformed: the trace file stops being JSON",
		`{"traceEvents": [` + strings.Repeat("[", 2*maxNesting):         "too_large: in file, values are nested",
		`[` + event + `,{"ph":"X","cat":"kernel","ts":1.7e15,"dur":1}]`: "malformed: the events in file lie more than a year apart",
	} {
		_, err := read(strings.NewReader(text), "file")
		require.ErrorContains(t, err, want)
	}
}

type endless byte

func (e endless) Read(buffer []byte) (int, error) {
	return copy(buffer, bytes.Repeat([]byte{byte(e)}, len(buffer))), nil
}

func TestAnEndlessValueIsTooLarge(t *testing.T) {
	_, err := read(io.MultiReader(strings.NewReader(`{"traceEvents": [{"name": "`), endless('x')), "file")
	require.ErrorContains(t, err, "too_large: in file, one value is longer")
	_, err = read(io.MultiReader(strings.NewReader(`{"traceEvents": [`), endless(' ')), "file")
	require.ErrorContains(t, err, "too_large: in file, more than 64 MiB in a row are white space")
}

func TestWhatROCmFilesAsKernels(t *testing.T) {
	var events []string
	for i, name := range []string{`"CopyHostToDevice"`, `"MEMORY_COPY_DEVICE_TO_HOST"`, `"FillBuffer"`, `"Marker"`, `"Marker", "args": {"registers per thread": 8}`} {
		events = append(events, fmt.Sprintf(`{"ph": "X", "cat": "kernel", "pid": 2, "ts": %d, "dur": 1, "name": %s}`, i+1, name))
	}
	trace, err := read(strings.NewReader("["+strings.Join(events, ",")+"]"), "file")
	require.NoError(t, err)
	var got []any
	for _, work := range trace.Devices[0].Work {
		got = append(got, work.Kind, work.Direction)
	}
	assert.Equal(t, []any{
		tracedata.Copy, tracedata.HostToDevice, tracedata.Copy, tracedata.DeviceToHost, tracedata.Memset, tracedata.OtherDirection, tracedata.Kernel, tracedata.OtherDirection,
	}, got)
}

func TestTheLegacyProfilerHasNoKernels(t *testing.T) {
	trace, err := read(strings.NewReader(`[{"name": "mm", "ph": "X", "ts": 0, "dur": 9, "tid": 1, "pid": "CPU functions", "args": {}},
		{"name": "mm", "ph": "X", "ts": 2, "dur": 9, "tid": 0, "pid": "CUDA functions", "args": {}}]`), "file")
	require.NoError(t, err)
	assert.Empty(t, trace.Devices)
	assert.Len(t, trace.Threads[0].Ranges, 1)
	assert.Contains(t, trace.Warnings[0], "legacy")
}

func TestAThinnedTraceIsKnownByItsNumbering(t *testing.T) {
	for last, want := range map[string]bool{"900": false, "90000": true} {
		trace, err := read(strings.NewReader(`[{"ph":"X","cat":"cpu_op","ts":1,"dur":1,"args":{"Ev Idx":0}}, {"ph":"X","cat":"cpu_op","ts":2,"dur":1,"args":{"Ev Idx":`+last+`}}]`), "file")
		require.NoError(t, err)
		assert.Equal(t, want, trace.Thinned)
	}
}

func TestTimes(t *testing.T) {
	for text, want := range map[string]int64{"0.0004": 0, "0.2879999": 288, "12": 12_000, "1e3": 1_000_000, "1.5E-1": 150, "-2.5": -2500, "1712867402348628.123": 1712867402348628123, "1.712867402348628123e15": 1712867402348628123} {
		got, ok := nanoseconds([]byte(text))
		assert.True(t, ok, text)
		assert.Equal(t, want, got, text)
	}
	for _, text := range []string{"", "inf", "NaN", "null", "1,5", "18446744073709551615"} {
		_, ok := nanoseconds([]byte(text))
		assert.False(t, ok, text)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(quirks(f))
	f.Fuzz(func(t *testing.T, text []byte) {
		_, err := read(bytes.NewReader(text), "file")
		_, slowly := read(iotest.HalfReader(iotest.OneByteReader(bytes.NewReader(text))), "file")
		require.Equal(t, err == nil, slowly == nil)
		if err != nil {
			require.NotEqual(t, analysis.Internal, analysis.Coded(err).Code, err)
		}
	})
}
