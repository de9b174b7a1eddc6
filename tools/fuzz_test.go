package tools

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"gpudiag/analysis"
	"gpudiag/tools/internal/arguments"
)

// FuzzArguments runs no tool, since arguments name programs and paths.
func FuzzArguments(f *testing.F) {
	f.Add(`{"report":"a","id":"3","limit":2.0,"kernel":null}`)
	f.Add(`{"command":"[\"a\", 1]","env":["A=b"],"timeout_s":"1e3"}`)
	f.Add(`{"source":"a","kernel":"k","grid":[1],"block":"2","arguments":[{"name":"x","shape":"[2]"}]}`)
	f.Add(`{"out_dir":"a","ncu":"{\"report\":\"a\"}","mismatch":{"reference":"a","candidate":"b","name_map":{"a":1}}}`)
	tools := catalog(false)
	f.Fuzz(func(t *testing.T, sent string) {
		if !json.Valid([]byte(sent)) {
			return
		}
		for _, declared := range tools {
			normalized, err := arguments.Normalize(declared.inputSchema(), json.RawMessage(sent))
			if err != nil {
				require.Equal(t, analysis.InvalidArgument, analysis.Coded(err).Code, err)
				continue
			}
			again, err := arguments.Normalize(declared.inputSchema(), normalized)
			require.NoError(t, err)
			require.JSONEq(t, string(normalized), string(again))
		}
	})
}
