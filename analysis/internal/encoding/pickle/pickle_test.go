package pickle

import (
	"encoding/binary"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gpudiag/analysis/internal/input"
)

// load reads the operations as a pickle of protocol 2, in which only the global m.f is allowed.
func load(t *testing.T, operations string) (*Value, error) {
	pickled := strings.NewReader("\x80\x02" + operations + ".")
	cursor := input.NewCursor(t.Context(), io.NewSectionReader(pickled, 0, pickled.Size()))
	return Load(cursor, func(global string) bool { return global == "m.f" })
}

func TestACallIsOnlyRecorded(t *testing.T) {
	call, err := load(t, "cm\nf\nJ\xfe\xff\xff\xffU\x02ab\x86R")
	require.NoError(t, err)
	assert.Equal(t, Call, call.Kind)
	assert.Equal(t, "m.f", call.Text)
	assert.Equal(t, int64(-2), call.Arg(0).Int)
	assert.Equal(t, "ab", call.Arg(1).Text)
	assert.Equal(t, Other, call.Arg(2).Kind)
}

func TestWhatIsForbidden(t *testing.T) {
	for operations, want := range map[string]string{
		"cm\ng\n":          "m.g",
		"U\x01mU\x01g\x93": "m.g",
		"N)R":              "a call of a computed object",
		"\x83\x00\x00":     "an instance of a class",
	} {
		_, err := load(t, operations)
		assert.Equal(t, &ForbiddenError{Name: want}, err)
	}
}

func TestThresholdOfAStringThatStaysInTheFile(t *testing.T) {
	for size, wantLoaded := range map[int]int{4096: 4096, 4097: 0} {
		length := binary.LittleEndian.AppendUint32(nil, uint32(size))
		text, err := load(t, "X"+string(length)+strings.Repeat("a", size))
		require.NoError(t, err)
		assert.Len(t, text.Text, wantLoaded)
		assert.Equal(t, int64(size), text.Size)
	}
}

func TestThresholdOfArguments(t *testing.T) {
	call, err := load(t, "cm\nf\n("+strings.Repeat("N", 17)+"tR")
	require.NoError(t, err)
	assert.Len(t, call.Args, 16)
}

func TestThresholdsOfSize(t *testing.T) {
	const noOperation = "\x98"
	for _, test := range []struct {
		name, operations string
		want             error
	}{
		{"4.0 million operations", "N" + strings.Repeat(noOperation, 4_000_000), nil},
		{"4.4 million operations", "N" + strings.Repeat(noOperation, 4_400_000), ErrTooLarge},
		{"1.29 million objects", strings.Repeat("N", 1_290_000), nil},
		{"1.33 million objects", strings.Repeat("N", 1_330_000), ErrTooLarge},
	} {
		_, err := load(t, test.operations)
		assert.Equal(t, test.want, err, test.name)
	}
}
