//go:build unix

package main

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	fixture "gpudiag/internal/ncufixture"
)

// largeTrace is a synthetic trace with 40 MB of blank space in it, so that reading it outlasts the client's input.
func largeTrace(t *testing.T) string {
	trace, err := os.ReadFile("../../testdata/timeline/synthetic_training.pt.trace.json")
	require.NoError(t, err)
	end := bytes.LastIndexByte(trace, ']')
	padded := string(trace[:end]) + strings.Repeat(" ", 40<<20) + string(trace[end:])
	return fixture.Save(t, "trace.json", []byte(padded))
}

func requestLine(id int, tool, arguments string) string {
	const request = `{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":%q,"arguments":%s}}`
	return fmt.Sprintf(request, id, tool, arguments)
}

func TestCallsThatRunNoProgramOutlastTheInput(t *testing.T) {
	trace := largeTrace(t)
	var requests []string
	for id := range 5 { // more than may read at once
		requests = append(requests, requestLine(id, "analyze_timeline", fmt.Sprintf(`{"path":%q}`, trace)))
	}
	report := fmt.Sprintf(`{"timeline":{"path":%q},"out_dir":%q}`, trace, t.TempDir())
	requests = append(requests, requestLine(5, "write_report", report))

	for _, lineEnd := range []string{"\n", ""} {
		var stdout strings.Builder
		stdin := strings.NewReader(strings.Join(requests, "\n") + lineEnd)
		require.Equal(t, exitAnswer, run(t.Context(), nil, stdin, &stdout, io.Discard))
		assert.Equal(t, len(requests), strings.Count(stdout.String(), "\n"))
		assert.Equal(t, len(requests), strings.Count(stdout.String(), `"structuredContent"`))
	}
}

func TestAReadThatIsCancelledBeforeTheInputEndsGetsNoReply(t *testing.T) {
	arguments := fmt.Sprintf(`{"path":%q}`, largeTrace(t))
	stdin := strings.Join([]string{
		requestLine(1, "analyze_timeline", arguments),
		`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`,
		requestLine(2, "analyze_timeline", arguments),
	}, "\n")
	var stdout strings.Builder
	require.Equal(t, exitAnswer, run(t.Context(), nil, strings.NewReader(stdin), &stdout, io.Discard))
	assert.Equal(t, 1, strings.Count(stdout.String(), "\n"))
	assert.True(t, strings.HasPrefix(stdout.String(), `{"jsonrpc":"2.0","id":2,"result"`))
}

func TestAClientThatStopsReadingCannotKeepTheServerAlive(t *testing.T) {
	c := start(t)
	for id := 2; id < 10; id++ { // each reply is larger than a pipe holds
		c.send(fmt.Sprintf(`"id":%d,"method":"tools/list"`, id))
	}
	_, err := c.lines.Peek(1)
	require.NoError(t, err)
	require.NoError(t, c.process.Process.Signal(syscall.SIGTERM))
	assert.NoError(t, c.process.Wait(), "the server ends by itself, before the watchdog kills it")
}
