package ncurep

import (
	"encoding/binary"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/input"
	"gpudiag/analysis/internal/kernel/ncudata"
	fixture "gpudiag/internal/ncufixture"
)

// indexerAt returns an indexer at the start of a file. Tests fill it in as if it had already read a large report.
func indexerAt(t *testing.T, path string) *indexer {
	t.Helper()
	file, err := input.Open(t.Context(), path)
	require.NoError(t, err)
	t.Cleanup(file.Close)
	stream, err := file.Stream(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() { stream.Close() })
	return &indexer{file: file, stream: stream, kernelNames: map[string]string{}}
}

func TestThresholdsOfAReportsSize(t *testing.T) {
	path := fixture.SaveResults(t, fixture.Launch("k", 1000))
	// The lists have room to grow, so that their memory is never touched.
	withLaunches := func(count int) func(*indexer) {
		return func(x *indexer) { x.launches = make([]ncudata.Launch, count, count+1) }
	}
	withNames := func(count int) func(*indexer) {
		return func(x *indexer) {
			x.index.names.text = make([]string, count, count+1000)
			x.index.names.isDuration = make([]bool, count, count+1000)
		}
	}
	withNameBytes := func(size int) func(*indexer) {
		return func(x *indexer) { x.index.names.textBytes = size }
	}
	for _, c := range []struct {
		what     string
		fits     func(*indexer)
		tooLarge func(*indexer)
	}{
		{"2000000 launches", withLaunches(1_999_999), withLaunches(2_000_000)},
		{"2000000 metric names", withNames(1_999_000), withNames(2_000_000)},
		{"256 MiB of them", withNameBytes(255 << 20), withNameBytes(256 << 20)},
	} {
		x := indexerAt(t, path)
		c.fits(x)
		require.NoError(t, x.readContainer(), c.what)

		x = indexerAt(t, path)
		c.tooLarge(x)
		err := x.readContainer()
		require.ErrorContains(t, err, c.what)
		assert.Equal(t, analysis.TooLarge, analysis.Coded(err).Code, c.what)
	}
}

func TestThresholdOfARecordsSize(t *testing.T) {
	index := Index{sources: []source{
		{record: record{size: 512 << 20}, reference: 1},
		{record: record{size: 513 << 20}, reference: 1},
	}}
	assert.Equal(t, index.sources[:1], index.sourcesOf(record{}, []uint64{1}), "a larger cubin is not loaded")

	start := slices.Clip(fixture.Sample().Bytes()[:magicSize])
	path := fixture.Save(t, "report", binary.LittleEndian.AppendUint32(start, 513<<20))
	require.NoError(t, os.Truncate(path, 514<<20)) // a sparse file
	err := indexerAt(t, path).readContainer()
	require.ErrorContains(t, err, "a record of more than 512 MiB")
	assert.Equal(t, analysis.TooLarge, analysis.Coded(err).Code)
}
