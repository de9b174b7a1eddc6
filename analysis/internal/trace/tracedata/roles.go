package tracedata

import (
	"slices"
	"strings"
)

// Role says what a call does to the GPU's queue, or to the thread that makes it.
type Role uint8

// The roles.
const (
	OtherCall    Role = iota
	Launch            // of a kernel
	GraphLaunch       // of a whole graph
	Enqueue           // a copy or memset that returns at once
	BlockingCopy      // a copy that returns when it is done
	Wait              // for a stream, an event or the device
	Allocate
	Free // which also waits for the GPU
	SetUp
	BeginCapture
	EndCapture
	unknownRole
)

// Submits reports whether the call puts work into the queue.
func (r Role) Submits() bool { return r >= Launch && r <= BlockingCopy }

// roleKeywords gives a role to the calls whose names hold any of the keywords. The first row that fits wins.
var roleKeywords = []struct {
	role     Role
	keywords []string
}{
	{GraphLaunch, []string{"GraphLaunch"}},
	{SetUp, []string{
		"ModuleLoad", "LibraryLoad", "LinkCreate", "LinkAdd", "LinkComplete", "GraphInstantiate",
		"CtxCreate", "PrimaryCtxRetain", "cuInit", "InitDevice", "StreamCreate", "GetDeviceProperties",
		"EnablePeerAccess", "IpcOpen", "ProfilerStart", "ProfilerStop", "DeviceReset",
	}},
	{BeginCapture, []string{"BeginCapture"}},
	{EndCapture, []string{"EndCapture"}},
	// The names with these keywords would match a row below by accident.
	{OtherCall, []string{"Graph", "HostFunc", "Granularity", "Occupancy", "GetFlags", "Properties"}},
	{Launch, []string{"Launch"}},
	{Wait, []string{"Synchronize"}},
	{Enqueue, []string{"Memset", "MemPrefetch"}},
	{BlockingCopy, []string{"Memcpy"}},
	{Free, []string{"Free", "HostUnregister", "MemUnmap", "MemRelease"}},
	{Allocate, []string{"Malloc", "Alloc", "HostRegister", "MemCreate", "MemMap", "MemSetAccess", "AddressReserve"}},
}

// roleOf goes by the name alone. The runtime, the driver and HIP share these words.
func roleOf(name string) Role {
	isInName := func(keyword string) bool { return strings.Contains(name, keyword) }
	for _, row := range roleKeywords {
		if !slices.ContainsFunc(row.keywords, isInName) {
			continue
		}
		if row.role == BlockingCopy && isInName("Async") {
			return Enqueue
		}
		return row.role
	}
	return OtherCall
}

// CallName drops the suffixes that tell versions of one call apart, as in cudaMemcpy_ptds_v7000 and cuMemAlloc_v2.
func CallName(name string) string {
	for {
		cut := strings.LastIndexByte(name, '_')
		suffix := name[cut+1:]
		isVersion := len(suffix) > 1 && suffix[0] == 'v' && strings.Trim(suffix[1:], "0123456789") == ""
		if cut <= 0 || (!isVersion && suffix != "ptds" && suffix != "ptsz") {
			return name
		}
		name = name[:cut]
	}
}
