package tools

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOnlyCallsOnLargeFilesWaitTheirTurn(t *testing.T) {
	folder := t.TempDir()
	large := filepath.Join(folder, "large")
	require.NoError(t, os.WriteFile(large, nil, 0o600))
	require.NoError(t, os.Truncate(large, largeInputBytes))
	naming := func(value any) json.RawMessage {
		sent, err := json.Marshal(map[string]any{"path": value})
		require.NoError(t, err)
		return sent
	}
	queue := make(turns, 1)
	end, err := queue.take(t.Context(), naming(large))
	require.NoError(t, err)

	impatient, cancel := context.WithCancel(t.Context())
	cancel()
	for _, value := range []any{large, folder, []string{large}, string(naming(large))} {
		_, err = queue.take(impatient, naming(value))
		require.ErrorContains(t, err, "cancelled: ", value)
	}
	_, err = queue.take(impatient, naming("../testdata/synthetic.ncu-rep"))
	require.NoError(t, err)

	end()
	_, err = queue.take(impatient, naming(large))
	require.NoError(t, err)
}

func TestNeitherAPatternNorAnArgumentsNameIsAPath(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("log", []byte("12345"), 0o600))
	require.Zero(t, bytesNamedIn(`{"log":"absent","pattern":".","ncu":{"kernel":"."}}`))
	require.EqualValues(t, 15, bytesNamedIn(`{"pattern":".","folder":".","more":["log"],"trt":{"log":"log"}}`))
}
