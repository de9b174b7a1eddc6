package ncurep

import (
	"google.golang.org/protobuf/encoding/protowire"

	"gpudiag/analysis/internal/kernel/ncudata"
)

// Field numbers, grouped by message. Those for host names, the program's path, command lines and
// the environment are left out on purpose: what is never decoded cannot be echoed.
const (
	fileVersion = 1

	blockSourceCount = 1
	blockSession     = 3
	blockStrings     = 4
	blockPayloadSize = 5
	blockProcess     = 6
	processID        = 1
	tableString      = 1

	sessionVersions = 8
	versionProvider = 1
	versionNumber   = 2

	kernelMangledName   = 5
	kernelFunctionName  = 6
	kernelDemangledName = 7
	kernelGrid          = 10
	kernelBlock         = 11
	commandListName     = 18

	sourceReference   = 1
	sourceCubin       = 4
	sourceFiles       = 8
	sourceRelocations = 9
	listEntry         = 1 // of the files, and of the relocated functions
	entryName         = 1
	entryValue        = 2 // a file's text, or a function's address

	metricNameID   = 1
	metricScalar   = 2
	metricInstance = 3
	instanceKey    = 1
	instanceValue  = 2

	valueString = 1
	valueFloat  = 2
	valueDouble = 3
	valueUint32 = 4
	valueUint64 = 5

	clocksRequested = 1
	clocksLocked    = 2

	ruleID       = 1
	ruleBody     = 3
	bodyItem     = 1
	itemMessage  = 1
	itemSpeedup  = 10
	messageText  = 1
	messageType  = 2
	speedupType  = 1
	speedupValue = 2

	nvtxThread         = 2
	nvtxStartEndDomain = 3
	threadDomain       = 2
	domainRange        = 3
	pushPopName        = 1
	startEndName       = 2
)

// A layout says where one kind of result keeps the fields that all kinds have.
type layout struct {
	kind                         ncudata.Kind
	countInBlock                 protowire.Number
	metrics, rules, nvtx, clocks protowire.Number
	// modules is a source record with only its reference in a kernel's result, and bare references in the others.
	modules protowire.Number
}

// layouts is in the order in which we expect a block's results, after its sources.
// No block of mixed kinds has been seen, and ncu itself reads only the first kind of one.
var layouts = [...]layout{
	{kind: ncudata.KernelLaunch, countInBlock: 2, metrics: 13, rules: 19, nvtx: 21, clocks: 25, modules: 15},
	{kind: ncudata.Range, countInBlock: 7, metrics: 4, rules: 20, nvtx: 10, clocks: 12, modules: 15},
	{kind: ncudata.CommandList, countInBlock: 8, metrics: 4, rules: 21, nvtx: 10, clocks: 13, modules: 17},
	{kind: ncudata.Graph, countInBlock: 9, metrics: 4, rules: 22, nvtx: 10, clocks: 13, modules: 17},
}
