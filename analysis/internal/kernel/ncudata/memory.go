package ncudata

import "reflect"

// SliceBytes is the memory of a slice's array, without what its elements point to.
func SliceBytes[Element any](slice []Element) int64 {
	return int64(cap(slice)) * int64(reflect.TypeFor[Element]().Size())
}

// ListBytes is the memory of the lists of launches and kernels. Launches share their names, which the readers count.
func (r *Report) ListBytes() int64 {
	bytes := SliceBytes(r.Launches) + SliceBytes(r.kernels)
	for _, kernel := range r.kernels {
		bytes += SliceBytes(kernel.Positions)
	}
	return bytes
}
