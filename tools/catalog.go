package tools

import "slices"

// catalog lists every tool. With readOnly it leaves out those that run a program or write a file.
func catalog(readOnly bool) []tool {
	all := []tool{
		classifyBottleneck(readOnly), analyzeTimeline(readOnly),
		analyzeNcu, findStallHotspots(readOnly), plotNcuTimeline, compareNcu, queryNcuMetrics, calcOccupancy,
		validateTRTPair, analyzeTRT, inspectTRTLayers, compareTRT,
		bisectMismatch, inspectTensors, readTestcase, listWorkloads,
		profileNsys, profileNcu, checkEnvironment, createHarness, bisectCommand, writeReport,
	}
	return slices.DeleteFunc(all, func(t tool) bool { return readOnly && t.effects != readsFiles })
}
