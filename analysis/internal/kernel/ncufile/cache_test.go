package ncufile

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/kernel/ncudata"
	"gpudiag/internal/heapfixture"
	"gpudiag/internal/loader"
	fixture "gpudiag/internal/ncufixture"
	"gpudiag/internal/seen"
)

// Each synthetic file here is a little larger than the smallest that is cached.
// Its launches take turns among some kernels, and each lasts a nanosecond longer than the one before.
const (
	largeLaunches = 2000
	largeKernels  = 40
)

var largeFormats = map[string]func(t *testing.T, firstNS int) []byte{
	"binary report":     largeReport,
	"compressed report": largeCompressedReport,
	"raw CSV":           largeRawCSV,
	"details CSV":       largeDetailsCSV,
}

func largeResults(firstNS int) (launches []fixture.Result) {
	for i := range largeLaunches {
		launches = append(launches, fixture.Launch(fmt.Sprint("kernel", i%largeKernels), float64(firstNS+i)))
	}
	return launches
}

func largeReport(_ *testing.T, firstNS int) []byte {
	return fixture.Report{Results: largeResults(firstNS), CubinBytes: 2200}.Bytes()
}

// largeCompressedReport has a cubin that does not compress, since the size on disk decides what is cached.
func largeCompressedReport(t *testing.T, firstNS int) []byte {
	noise := &fixture.Module{Cubin: make([]byte, 1<<20)}
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise.Cubin) // it cannot fail
	launches := largeResults(firstNS)
	launches[0].Module = noise
	return fixture.Gzip(t, fixture.Report{Results: launches}.Bytes())
}

func largeRawCSV(_ *testing.T, firstNS int) []byte {
	const metrics = 200
	text := []byte(`"ID","Kernel Name","gpu__time_duration.sum"`)
	for i := range metrics {
		text = fmt.Appendf(text, `,"unit__counter_%d.sum"`, i)
	}
	text = fmt.Appendf(text, "\n"+`"","","ns"%s`+"\n", strings.Repeat(`,"inst"`, metrics))
	values := strings.Repeat(`,"123456.25"`, metrics)
	for i := range largeLaunches {
		text = fmt.Appendf(text, `"%d","kernel%d","%d"%s`+"\n", i, i%largeKernels, firstNS+i, values)
	}
	return text
}

func largeDetailsCSV(_ *testing.T, firstNS int) []byte {
	text := []byte("ID,Kernel Name,Metric Name,Metric Unit,Metric Value,Rule Description\n")
	message := strings.Repeat("Advice. ", 270)
	for i := range largeLaunches {
		text = fmt.Appendf(text, "%d,kernel%d,Duration,ns,%d,%s\n", i, i%largeKernels, firstNS+i, message)
	}
	return text
}

// awaitCacheable waits until a file is old enough for a further change to show in its times.
func awaitCacheable(t *testing.T, path string) {
	t.Helper()
	require.Eventually(t, func() bool {
		ctx, files := seen.Record(t.Context())
		_, err := seen.Stat(ctx, path)
		return err == nil && files.Unchanged()
	}, time.Minute, 10*time.Millisecond)
}

func saveLarge(t *testing.T, content []byte) string {
	t.Helper()
	path := fixture.Save(t, "large", content)
	awaitCacheable(t, path)
	return path
}

// An answer is what one call finds out about a launch.
type answer struct {
	launches   []ncudata.Launch
	topKernel  string
	durationNS float64
}

// ask is one call of a server.
func ask(ctx context.Context, server *loader.Loader, path string, position int) (answer, error) {
	ctx = server.Begin(ctx)
	defer loader.Release(ctx)
	file, err := Open(ctx, path)
	if err != nil {
		return answer{}, err
	}
	defer file.Close()
	results, err := file.Results(ctx, position, ncudata.WithInstances)
	if err != nil {
		return answer{}, err
	}
	kernels := file.Kernels()
	found := answer{
		launches:   file.Launches,
		topKernel:  file.Launches[kernels[0].Longest].FunctionName(),
		durationNS: results.Metrics.Number(ncudata.Duration).Value,
	}
	// These are the call's own, so no other call may notice.
	clear(kernels)
	clear(results.Metrics)
	clear(results.Rules)
	return found, nil
}

func TestALargeFileIsParsedOnceUntilItChanges(t *testing.T) {
	for name, content := range largeFormats {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := loader.New()
			path := saveLarge(t, content(t, 1000))
			first, err := ask(t.Context(), server, path, 0)
			require.NoError(t, err)
			second, err := ask(t.Context(), server, path, 7)
			require.NoError(t, err)
			assert.Same(t, &first.launches[0], &second.launches[0])
			assert.Equal(t, 1007.0, second.durationNS)

			require.NoError(t, os.WriteFile(path, content(t, 2000), 0o600))
			changed, err := ask(t.Context(), server, path, 7)
			require.NoError(t, err)
			assert.Equal(t, ncudata.Measured(2007), changed.launches[7].DurationNS)
			assert.Equal(t, 2007.0, changed.durationNS)
		})
	}
}

func TestConcurrentCallsShareOneModel(t *testing.T) {
	for name, content := range largeFormats {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := loader.New()
			path := saveLarge(t, content(t, 1000))
			first, err := ask(t.Context(), server, path, 0)
			require.NoError(t, err)

			var calls sync.WaitGroup
			for call := range 16 {
				calls.Go(func() {
					position := call / 2 * 100 // two calls ask about each
					got, err := ask(t.Context(), server, path, position)
					if assert.NoError(t, err) {
						assert.Same(t, &first.launches[0], &got.launches[0])
						assert.Equal(t, "kernel39", got.topKernel)
						assert.Equal(t, float64(1000+position), got.durationNS)
					}
				})
			}
			calls.Wait()
		})
	}
}

func TestAModelKnowsItsMemory(t *testing.T) {
	for name, content := range largeFormats {
		t.Run(name, func(t *testing.T) {
			path := fixture.Save(t, "large", content(t, 1000))
			before := heapfixture.LiveBytes()
			file := &File{}
			parsed, err := file.openAndParse(t.Context(), path)
			require.NoError(t, err)
			file.Close()
			held := heapfixture.LiveBytes() - before

			assert.InEpsilon(t, held, parsed.MemoryBytes(), 0.3)
			assert.Less(t, parsed.MemoryBytes(), int64(5<<20), "a model is about as large as its content at most")
		})
	}
}

func TestACancelledCallLoadsNothing(t *testing.T) {
	for _, path := range []string{samplePath, testdata + "synthetic_raw_de_DE.csv"} {
		ctx, cancel := context.WithCancel(t.Context())
		file, err := Open(ctx, path)
		require.NoError(t, err)
		cancel()
		_, err = file.Results(ctx, 0, ncudata.Totals)
		file.Close()
		assert.Equal(t, analysis.Coded(context.Canceled), err, path)
	}
}
