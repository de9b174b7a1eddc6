package kineto

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func kernelAt(microseconds int64) string {
	return fmt.Sprintf(`{"ph":"X","cat":"kernel","name":"k","ts":%d,"dur":1}`, microseconds)
}

func TestThresholdsOfAFilteredTrace(t *testing.T) {
	for _, test := range []struct {
		name              string
		present, numbered int
		want              bool
	}{
		{"10.5% of the events are there", 210, 2000, false},
		{"9.5% of the events are there", 190, 2000, true},
		{"too few were numbered to tell", 2, 950, false},
		{"enough were numbered", 2, 1050, true},
	} {
		const operator = `{"ph":"X","cat":"cpu_op","ts":1,"dur":1,"args":{"Ev Idx":%d}}`
		events := []string{fmt.Sprintf(operator, test.numbered-1)}
		for index := range test.present - 1 {
			events = append(events, fmt.Sprintf(operator, index))
		}
		assert.Equal(t, test.want, traceOf(t, events...).Thinned, test.name)
	}
}

func TestThresholdOfAMissingTimestamp(t *testing.T) {
	for minutes, wantKernels := range map[int64]int{57: 2, 63: 1} {
		trace := traceOf(t, kernelAt(0), kernelAt(minutes*60e6))
		assert.Len(t, trace.Devices[0].Work, wantKernels, "the other kernel starts after %d minutes", minutes)
	}
}

func TestThresholdOfEventsAtTimeZero(t *testing.T) {
	trace := traceOf(t, append(slices.Repeat([]string{kernelAt(0)}, 100_001), kernelAt(5))...)
	assert.Equal(t, 100_001, len(trace.Devices[0].Work), "one is left out")
}

func TestThresholdOfNesting(t *testing.T) {
	for depth, wantError := range map[int]bool{950: false, 1050: true} {
		_, err := readText(t, "["+kernelAt(1)+","+strings.Repeat("[", depth)+strings.Repeat("]", depth)+"]")
		assert.Equal(t, wantError, err != nil, depth)
	}
}

func TestThresholdOfATime(t *testing.T) {
	for text, want := range map[string]bool{"3900000000000000": true, "4100000000000000": false} {
		_, ok := parseTime([]byte(text))
		assert.Equal(t, want, ok, text)
	}
}
