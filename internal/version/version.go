// Package version holds gpudiag's version.
package version

// Number is a variable so that a release build can set it with -ldflags -X.
var Number = "0.1.0"
