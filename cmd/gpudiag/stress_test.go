//go:build unix

package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	fixture "gpudiag/internal/ncufixture"
	"gpudiag/internal/timelinefixture"
)

const (
	stressCalls, stressWidth = 2000, 16
	// Every so many calls one starts a program or writes, and one is cancelled.
	programEvery, cancelEvery = 50, 7
)

// A question is a tool and its arguments, in which @ stands for the folder of inputs.
type question struct{ tool, arguments string }

var soundQuestions = []question{
	{"classify_bottleneck", `{"sm_pct":85,"memory_pct":20}`},
	{"classify_bottleneck", `{"path":"@/timeline/synthetic_training.pt.trace.json"}`},
	{"analyze_ncu", `{"report":"@/synthetic_full.ncu-rep"}`},
	{"analyze_ncu", `{"report":"@/synthetic_raw_de_DE.csv"}`},
	{"query_ncu_metrics", `{"report":"@/synthetic.ncu-rep","pattern":"dram"}`},
	{"find_stall_hotspots", `{"report":"@/synthetic_full.ncu-rep"}`},
	{"plot_ncu_timeline", `{"report":"@/synthetic_full.ncu-rep"}`},
	{
		"compare_ncu",
		`{"baseline":"@/synthetic_full.ncu-rep","candidate":"@/synthetic_full.ncu-rep",` +
			`"baseline_id":0,"candidate_id":1}`,
	},
	{
		"calc_occupancy",
		`{"compute_capability":"9.0","threads_per_block":256,"registers_per_thread":168,"shared_bytes_per_block":0}`,
	},
	{"validate_trt_pair", `{"folder":"@/trt"}`},
	{"analyze_trt", `{"layers":"@/trt/layers_int8.json","profile":"@/trt/profile_int8.json"}`},
	{"inspect_trt_layers", `{"layers":"@/trt/layers_int8.json","type":"Reformat"}`},
	{"compare_trt", `{"baseline_profile":"@/trt/profile_fp16.json","candidate_profile":"@/trt/profile_int8.json"}`},
	{"analyze_timeline", `{"path":"@/timeline/synthetic_training.pt.trace.json"}`},
	{"analyze_timeline", `{"path":"@/export.sqlite.gz"}`},
	{
		"bisect_mismatch",
		`{"reference":"@/mismatch/layernorm_overflow/reference.npz","candidate":"@/candidate.gz",` +
			`"gate":"@/mismatch/layernorm_overflow/gate.json"}`,
	},
	{"inspect_tensors", `{"path":"@/tensors/nested.pt"}`},
	{"inspect_tensors", `{"path":"@/tensors/polygraphy_outputs.json"}`},
	{"list_workloads", `{"dataset":"@/workloads"}`},
}

var badQuestions = []question{
	{"analyze_ncu", `{"report":"@/cut.ncu-rep"}`},
	{"analyze_ncu", `{"report":"@/fifo"}`},
	{"analyze_ncu", `{"report":"@/synthetic.ncu-rep","kernel":"("}`},
	{"analyze_trt", `{"layers":"@/trt/layers_int8.json","profile":"@/trt/profile_fp16.json"}`},
	{"analyze_trt", `{"log":"@/loop"}`},
	{"analyze_timeline", `{"path":"@/cut.sqlite.gz"}`},
	{"analyze_timeline", `{"path":"@/tensors/dict.pt"}`},
	{"inspect_tensors", `{"path":"@/cut.gz"}`},
	{"inspect_tensors", `{"path":"@/tensors/object.npy"}`},
	{"bisect_mismatch", `{"reference":"@/tensors/i64.npy","candidate":"@/missing"}`},
	{"read_testcase", `{"manifest":"@/trt/layers_int8.json"}`},
	{"calc_occupancy", `{"compute_capability":"9.0"}`},
}

// stressInputs is a copy of testdata with packed, cut and unreadable files beside it.
func stressInputs(t *testing.T) string {
	folder := t.TempDir()
	require.NoError(t, os.CopyFS(folder, os.DirFS("../../testdata")))
	read := func(path string) []byte {
		content, err := os.ReadFile(path)
		require.NoError(t, err)
		return content
	}
	packed := func(content []byte) []byte {
		var out bytes.Buffer
		packer := gzip.NewWriter(&out)
		_, _ = packer.Write(content)
		require.NoError(t, packer.Close())
		return out.Bytes()
	}
	report := read(sample)
	tensors := read(folder + "/mismatch/layernorm_overflow/candidate.safetensors")
	export := read(timelinefixture.Training().Export(t))
	for name, content := range map[string][]byte{
		"cut.ncu-rep":      report[:len(report)/2],
		"candidate.gz":     packed(tensors),
		"cut.gz":           packed(tensors[:len(tensors)/2]),
		"export.sqlite.gz": packed(export),
		"cut.sqlite.gz":    packed(export[:len(export)/2]),
	} {
		require.NoError(t, os.WriteFile(filepath.Join(folder, name), content, 0o600))
	}
	require.NoError(t, syscall.Mkfifo(filepath.Join(folder, "fifo"), 0o600))
	require.NoError(t, os.Symlink("loop", filepath.Join(folder, "loop")))
	return folder
}

// aloneAnswer is what the subcommand prints, with no server and no cache.
func aloneAnswer(t *testing.T, tool, arguments string) (text string, isError bool) {
	var given map[string]any
	require.NoError(t, json.Unmarshal([]byte(arguments), &given))
	args := []string{tool, "--json"}
	for name, value := range given {
		args = append(args, fmt.Sprintf("--%s=%v", name, value))
	}
	var out strings.Builder
	status := run(t.Context(), args, nil, &out, &out)
	return strings.TrimSpace(out.String()), status == exitError
}

// A stressCall says what its answer has to be, or to hold.
type stressCall struct {
	question
	equals, holds string
}

func programCall(t *testing.T, n int, pids string) stressCall {
	switch cwd := t.TempDir(); n % 4 {
	case 0:
		return stressCall{
			question: question{"profile_ncu", fmt.Sprintf(`{"command":["true"],"kernel":".","cwd":%q}`, cwd)},
			holds:    `"name":"fill_random`,
		}
	case 1:
		return stressCall{
			question: question{
				"bisect_command",
				fmt.Sprintf(
					`{"command":["sh","-c","! grep -q c $0","{items}"],`+
						`"items":["a","b","c","d"],"mode":"prefix","cwd":%q}`,
					cwd,
				),
			},
			holds: `"culprits":["c"]`,
		}
	case 2:
		return stressCall{
			question: question{"write_report", fmt.Sprintf(`{"ncu":{"report":%q},"out_dir":%q}`, sample, cwd)},
			holds:    "report.html",
		}
	default:
		return stressCall{
			question: question{
				"profile_ncu",
				fmt.Sprintf(
					`{"command":["sh","-c","sleep 60 & echo $! >> %s; wait"],"cwd":%q,"timeout_s":0.3}`,
					pids,
					cwd,
				),
			},
			holds: "timeout: ",
		}
	}
}

func TestMixedCallsLeaveNoWrongAnswerAndNothingBehind(t *testing.T) {
	fixture.UseStandIn(t, fixture.Scenario{Results: fixture.Sample().Results})
	inputs := stressInputs(t)
	temporary := t.TempDir()
	pids := filepath.Join(t.TempDir(), "pids")
	t.Setenv("TMPDIR", temporary)
	t.Setenv("GPUDIAG_NVDISASM", "/bin/false") // half a second a run, where it is installed
	var reading []stressCall
	for i, q := range append(soundQuestions, badQuestions...) {
		q.arguments = strings.ReplaceAll(q.arguments, "@", inputs)
		answer, isError := aloneAnswer(t, q.tool, q.arguments)
		require.Equal(t, i >= len(soundQuestions), isError, "%v: %s", q, answer)
		reading = append(reading, stressCall{question: q, equals: answer})
	}
	goroutines := runtime.NumGoroutine()
	descriptors := openDescriptors(t)

	c, ended := serveHere(t)
	random := rand.New(rand.NewPCG(8, 16))
	waiting := map[int]stressCall{}
	// A cancelled call gets no reply, unless it had finished: then the reply must be the right one.
	cancelled := map[int]stressCall{}
	settle := func() {
		m := c.next()
		if m.Method != "" {
			return
		}
		call, known := waiting[m.ID]
		if !known {
			call, known = cancelled[m.ID]
		}
		require.True(t, known, "an answer to no call: %v", m)
		delete(waiting, m.ID)
		delete(cancelled, m.ID)
		text := m.Result.Content[0].Text
		if call.equals != "" {
			require.Equal(t, call.equals, text, call.question)
		} else {
			require.Contains(t, text, call.holds, call.question)
		}
	}
	for id := 2; id < 2+stressCalls; id++ {
		for len(waiting) == stressWidth {
			settle()
		}
		call := reading[random.IntN(len(reading))]
		if id%programEvery == 0 {
			call = programCall(t, id/programEvery, pids)
		}
		// In the first half the files keep changing under the readers.
		if id < stressCalls/2 && id%stressWidth == 0 {
			touchAll(t, inputs)
		}
		c.call(id, call.tool, call.arguments)
		if id%cancelEvery != 0 {
			waiting[id] = call
		} else {
			cancelled[id] = call
			c.send(fmt.Sprintf(`"method":"notifications/cancelled","params":{"requestId":%d}`, id))
		}
	}
	for len(waiting) > 0 {
		settle()
	}
	require.NoError(t, c.stdin.Close())
	for _, err := c.lines.Peek(1); err == nil; _, err = c.lines.Peek(1) {
		settle()
	}
	assert.NotEmpty(t, cancelled, "no cancellation came in time")
	require.Equal(t, exitAnswer, <-ended)

	started, _ := os.ReadFile(pids) // absent if each such call timed out while it waited its turn
	for pid := range strings.FieldsSeq(string(started)) {
		fixture.RequireGone(t, pid)
	}
	_, err := syscall.Wait4(-1, nil, syscall.WNOHANG, nil)
	assert.ErrorIs(t, err, syscall.ECHILD, "a child process is left")
	left, err := os.ReadDir(temporary)
	require.NoError(t, err)
	assert.Empty(t, left)
	assert.LessOrEqual(t, openDescriptors(t), descriptors+2, "beyond the client's ends of the two pipes")
	for deadline := time.Now().Add(time.Minute); runtime.NumGoroutine() > goroutines && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
	}
	assert.LessOrEqual(t, runtime.NumGoroutine(), goroutines)
}

// serveHere runs the server in this process, where its goroutines can be counted and the race detector sees it.
func serveHere(t *testing.T) (*client, <-chan int) {
	serverIn, stdin, err := os.Pipe()
	require.NoError(t, err)
	stdout, serverOut, err := os.Pipe()
	require.NoError(t, err)
	t.Cleanup(func() { _ = errors.Join(stdin.Close(), stdout.Close()) })
	ended := make(chan int, 1)
	go func() {
		status := run(t.Context(), nil, serverIn, serverOut, io.Discard)
		_ = errors.Join(serverIn.Close(), serverOut.Close())
		ended <- status
	}()
	c := &client{t: t, stdin: stdin, stdout: stdout, lines: bufio.NewReader(stdout)}
	c.initialize()
	return c, ended
}

func touchAll(t *testing.T, folder string) {
	require.NoError(t, filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		return os.Chtimes(path, time.Time{}, time.Now())
	}))
}

func openDescriptors(t *testing.T) int {
	open, err := os.ReadDir("/dev/fd")
	require.NoError(t, err)
	return len(open)
}
