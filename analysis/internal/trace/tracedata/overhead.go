package tracedata

import "strings"

// AddOverhead adds what CUPTI or the profiler calls overhead. thread is nil if the file does not name one.
// Not all of it is the profiler's: the driver loads code in any run, and a full queue means that the GPU is behind.
func (b *Builder) AddOverhead(thread *Thread, span Span, name string) {
	if strings.Contains(name, "Command Buffer Full") || !b.Admit(span) {
		return
	}
	switch {
	case thread == nil && isLoading(name):
		b.Loading = append(b.Loading, span)
	case thread == nil:
		b.Overhead = append(b.Overhead, span)
	case isLoading(name):
		thread.Loading = append(thread.Loading, span)
	default:
		thread.Overhead = append(thread.Overhead, span)
	}
}

func isLoading(name string) bool {
	return strings.Contains(name, "Loading") || strings.Contains(name, "Compiler") || strings.Contains(name, "JIT")
}
