package tools

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gpudiag/internal/tensorfixture"
)

func TestAMismatchIsPrintedAndSignalled(t *testing.T) {
	const folder = "../testdata/mismatch/layernorm_overflow/"
	output, err := runCLI(
		t,
		"bisect_mismatch",
		"--reference",
		folder+"reference.npz",
		"--candidate",
		folder+"candidate.safetensors",
		"--model",
		folder+"model.onnx",
		"--gate",
		folder+"gate.json",
	)
	require.ErrorIs(t, err, ErrNegativeVerdict)
	assertSnapshot(t, "testdata/bisect_mismatch.txt", output)
}

func TestTensorAnswersFitWithoutBeingCut(t *testing.T) {
	var reference, candidate []tensorfixture.Array
	for i := range 400 {
		name := fmt.Sprint(strings.Repeat("/block", 60), i, strings.Repeat("/x", 30))
		reference = append(reference, tensorfixture.Random(name, uint64(i), 8))
		candidate = append(candidate, tensorfixture.Random("trt"+name, uint64(i+i/200*1000), 8))
	}
	referencePath := tensorfixture.SaveNpz(t, reference...)
	for _, args := range [][]string{
		{"bisect_mismatch", "--reference", referencePath, "--candidate", tensorfixture.SaveNpz(t, candidate[10:]...),
			"--name-map", reference[10].Name + "=" + candidate[10].Name},
		{"inspect_tensors", referencePath},
	} {
		output, err := runCLI(t, append(args, "--limit", "1000", "--json")...)
		require.NoError(t, err)
		assert.True(t, json.Valid([]byte(output)))
		assert.Contains(t, output, "Pass offset")
		assert.NotContains(t, output, "was cut")
	}
}
