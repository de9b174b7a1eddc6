//go:build !amd64

package tensordiff

// measureVectors leaves every element to measureFinite.
func measureVectors(_, _ []float32, _ Tolerance) Stats { return Stats{} }
