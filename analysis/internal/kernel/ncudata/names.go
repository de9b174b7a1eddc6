package ncudata

import (
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/cuda/kernelname"
)

// PlainName is the name without its return type and parameter list.
func (l *Launch) PlainName() string { return kernelname.Plain(l.Name) }

// ShownName is the name as answers give it.
func (l *Launch) ShownName() string { return kernelname.Shown(l.Name) }

// FunctionName is the bare function name, worked out from Name where the file does not store it.
func (l *Launch) FunctionName() string {
	if l.Function != "" {
		return l.Function
	}
	return kernelname.Function(l.Name)
}

// ListNames names the first few kernels, for an error message.
func (r *Report) ListNames(kernels []Kernel) string {
	const most = 12
	names := make([]string, len(kernels))
	for i, kernel := range kernels[:min(len(kernels), most)] {
		names[i] = r.Launches[kernel.Longest].ShownName()
	}
	return phrase.List(names, most)
}
