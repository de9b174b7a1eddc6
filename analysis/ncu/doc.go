// Package ncu diagnoses kernels from Nsight Compute reports and exports.
//
// A launch is analysed in three steps. Its speed-of-light figures give a class and a limiter (verdict.go, limiter.go).
// Its counters, samples and code make a launchProfile (profile.go), which the rule_*.go and dimension_*.go files read.
// The rules' results are then ranked by the time that each fix can save (findings.go, gain.go).
package ncu
