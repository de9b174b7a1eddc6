package phrase

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestFigures(t *testing.T) {
	assert.Equal(
		t,
		[]float64{0.0001802, 64.83, 11554788},
		[]float64{Round(0.00018017), Round(64.8329), Round(11554787.6)},
	)
	assert.Equal(t, []string{"0.0%", "under 0.1%", "64.8%"}, []string{Percent(0), Percent(0.01), Percent(64.83)})
	assert.Equal(
		t,
		[]string{"0.5 us", "4.284 ms", "11.55 s"},
		[]string{Duration(500), Duration(4283936), Duration(11554787616)},
	)
}

func TestShortenCountsCharacters(t *testing.T) {
	assert.Equal(t, "ééé…", Shorten("éééééé", 4))
	assert.Equal(t, "a b", Shorten(" a\r\n\x00b ", 4))
}

func TestShellLineKeepsTextAsText(t *testing.T) {
	assert.Equal(
		t,
		`ncu --set=full '' 'a b' '$(x);*' 'it'\''s'`,
		ShellLine("ncu", "--set=full", "", "a b", "$(x);*", "it's"),
	)
}
