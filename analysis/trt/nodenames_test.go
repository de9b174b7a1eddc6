package trt

import (
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// eachName joins up to five pieces in every way.
func eachName(pieces []string, visit func(name string)) {
	var extend func(name string, left int)
	extend = func(name string, left int) {
		visit(name)
		if left == 0 {
			return
		}
		for _, piece := range pieces {
			extend(name+piece, left-1)
		}
	}
	extend("", 5)
}

func TestBlockNumbersAreThoseOfTheirPattern(t *testing.T) {
	pattern := regexp.MustCompile(`(?:^|[/.])(?:layers?|blocks?|h)[._](\d{1,4})[/.]`)
	eachName([]string{"layer", "s", "blocks.7/", "h", "/", ".", "_", "3", "0012", "+"}, func(name string) {
		got := ""
		if number, found := blockNumberIn(name); found {
			got = strconv.Itoa(number)
		}
		want := ""
		if parts := pattern.FindStringSubmatch(name); parts != nil {
			want = strings.TrimLeft(parts[1], "0")
		}
		if got != want {
			require.Equal(t, want, got, name)
		}
	})
}

func TestProjectionsAreThoseOfTheirPattern(t *testing.T) {
	pattern := regexp.MustCompile(`(?i)^(.*[/._])(?:to_|w_?|linear_)?(q|k|v|query|key|value)(?:_proj|_lin|_linear)?/`)
	eachName([]string{"/", ".", "_", "to_", "W", "q", "Key", "/value/", "_Proj", "_linear"}, func(name string) {
		parent, role := projectionIn(name)
		want := " "
		if parts := pattern.FindStringSubmatch(name); parts != nil {
			want = parts[1] + " " + strings.ToLower(parts[2][:1])
		}
		if got := parent + " " + role; got != want {
			require.Equal(t, want, got, name)
		}
	})
}
