package ncudata

import "gpudiag/internal/loader"

// ListBytes is the memory of the lists of launches and kernels. Launches share their names, which the readers count.
func (r *Report) ListBytes() int64 {
	bytes := loader.SliceBytes(r.Launches) + loader.SliceBytes(r.kernels)
	for _, kernel := range r.kernels {
		bytes += loader.SliceBytes(kernel.Positions)
	}
	return bytes
}
