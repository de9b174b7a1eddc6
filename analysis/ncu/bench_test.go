package ncu

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	fixture "gpudiag/internal/ncufixture"
)

const benchmarkMetrics = 1500

func benchmarkFile(b *testing.B, write func(*bufio.Writer)) {
	file, err := os.Create(filepath.Join(b.TempDir(), "large"))
	require.NoError(b, err)
	buffered := bufio.NewWriter(file)
	write(buffered)
	require.NoError(b, buffered.Flush())
	info, err := file.Stat()
	require.NoError(b, err)
	require.NoError(b, file.Close())
	b.SetBytes(info.Size())
	b.ReportAllocs()
	for b.Loop() {
		_, err := Analyze(b.Context(), Selection{Report: file.Name()}, Extent{Limit: 10})
		require.NoError(b, err)
	}
	b.ReportMetric(float64(info.Size())/1e6, "file-MB")
}

// BenchmarkReport reads synthetic reports with 1,500 metrics and a 64 KiB cubin for each launch.
func BenchmarkReport(b *testing.B) {
	const batch = 220
	launch := idle()
	report := fixture.Report{CubinBytes: 64 << 10}
	for i := range benchmarkMetrics {
		launch.Metrics = append(launch.Metrics, fixture.Metric{
			Name:  fmt.Sprintf("unit__counter_%d.sum", i),
			Value: fixture.Double(float64(i)),
		})
	}
	for i := range batch {
		launch.Demangled = fmt.Sprint("kernel", i%40)
		report.Results = append(report.Results, launch)
	}
	content := report.Bytes()
	headerSize := 8 + binary.LittleEndian.Uint32(content[4:]) // the magic number, a length, and the file header
	for _, batches := range []int{1, 10, 100} {
		b.Run(fmt.Sprint(batches*batch, " launches"), func(b *testing.B) {
			benchmarkFile(b, func(out *bufio.Writer) {
				_, _ = out.Write(content[:headerSize])
				for range batches {
					_, _ = out.Write(content[headerSize:])
				}
			})
		})
	}
}

// BenchmarkRawCSV reads synthetic exports with 1,500 metrics for each launch.
func BenchmarkRawCSV(b *testing.B) {
	titles := `"ID","Kernel Name","gpu__time_duration.sum"`
	units := `"","","ns"`
	values := ""
	for i := range benchmarkMetrics {
		titles += fmt.Sprintf(`,"unit__counter_%d.sum"`, i)
		units += `,"inst"`
		values += fmt.Sprintf(`,"%d.25"`, i*997)
	}
	for _, launches := range []int{1000, 10_000} {
		b.Run(fmt.Sprint(launches, " launches"), func(b *testing.B) {
			benchmarkFile(b, func(out *bufio.Writer) {
				_, _ = fmt.Fprintf(out, "%s\n%s\n", titles, units)
				for i := range launches {
					_, _ = fmt.Fprintf(out, `"%d","kernel%d","%d"%s`+"\n", i, i%40, 20_000+i, values)
				}
			})
		})
	}
}
