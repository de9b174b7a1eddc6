package ncu

import "strings"

// A unit is a piece of hardware that can limit a kernel.
type unit struct {
	limiter string // its public name
	title   string // its name in a sentence
	advice  string // the first thing to try when it is the limit
}

// The units of the memory system.
var (
	dram = &unit{
		limiter: "dram",
		title:   "DRAM",
		advice: "Move fewer bytes: coalesce accesses so that no fetched sector is wasted, use narrower types, " +
			"reuse data on chip, or fuse with an adjacent kernel.",
	}
	l2 = &unit{
		limiter: "l2",
		title:   "L2 cache",
		advice: "Send fewer requests to L2: coalesce accesses so that whole 32-byte sectors are used, " +
			"and reuse data in registers or shared memory.",
	}
	l2Atomics = &unit{
		limiter: "l2",
		title:   "L2 atomic units",
		advice: "Reduce within the warp and the block first, so that each block issues one atomic, " +
			"or spread the atomics over more addresses.",
	}
	l2FromSystem = &unit{
		limiter: "l2",
		title:   "system memory via L2",
		advice: "On a discrete GPU, keep the data in device memory, not in pinned or managed host memory. " +
			"On Jetson this is the DRAM: move fewer bytes.",
	}
	// l2OrBeyond is all that L2's total shows on Jetson, which has no DRAM figure.
	l2OrBeyond = &unit{
		limiter: "l2",
		title:   "L2 cache or DRAM",
		advice: "Move fewer bytes: coalesce accesses, use narrower types, reuse data on chip, " +
			"or fuse with an adjacent kernel.",
	}
	l1 = &unit{
		limiter: "l1",
		title:   "L1 cache",
		advice:  "Coalesce accesses (adjacent threads, adjacent addresses), and keep reused values in registers.",
	}
	l1OrShared = &unit{
		limiter: "l1",
		title:   "L1 or shared memory",
		advice: "Look for uncoalesced global accesses and shared-memory bank conflicts, " +
			"and keep reused values in registers.",
	}
	l1Texture = &unit{
		limiter: "l1",
		title:   "L1 texture path",
		advice:  "Fetch fewer, wider texels, or use plain loads where no filtering is needed.",
	}
	shared = &unit{
		limiter: "shared",
		title:   "shared memory",
		advice:  "Remove any bank conflicts, and keep reused values in registers to cut shared-memory accesses.",
	}
	lsu = &unit{
		limiter: "lsu",
		title:   "load/store pipe",
		advice: "Issue fewer memory instructions: load 8 or 16 bytes at a time, " +
			"and compute several outputs per thread from values held in registers.",
	}
)

// The units of the SM.
var (
	fp64 = &unit{
		limiter: "fp64",
		title:   "FP64 pipe",
		advice: "Use float where double is not needed: look for literals without f, and for pow, " +
			"exp or sqrt on doubles. Elsewhere, replace divisions with multiplications.",
	}
	fp32 = &unit{
		limiter: "fp32",
		title:   "FMA pipe",
		advice:  "Do less FP32 math and fewer integer multiplies, or move matrix work to tensor cores.",
	}
	fp16 = &unit{
		limiter: "fp16",
		title:   "FP16 pipe",
		advice:  "Work on half2 pairs, or move matrix work to tensor cores.",
	}
	tensor = &unit{
		limiter: "tensor",
		title:   "tensor cores",
		advice: "Try larger tiles or a deeper load pipeline. " +
			"Near peak, only a narrower type or less matrix work helps.",
	}
	alu = &unit{
		limiter: "alu",
		title:   "integer and logic ALU",
		advice: "Hoist index arithmetic out of loops, prefer 32-bit indices, " +
			"and avoid integer division and modulo by variables.",
	}
	xu = &unit{
		limiter: "xu",
		title:   "special-function pipe",
		advice:  "Do fewer exp, log, sin, sqrt, divisions and type conversions, or hoist them out of loops.",
	}
	issue = &unit{
		limiter: "issue",
		title:   "instruction issue",
		advice: "Execute fewer instructions: use wider loads, unroll, " +
			"and hoist index arithmetic and bounds checks out of loops.",
	}
	mio = &unit{
		limiter: "mio",
		title:   "MIO instruction queue",
		advice:  "Issue fewer shared-memory, shuffle and special-function instructions; wider accesses help.",
	}
	texture = &unit{
		limiter: "texture",
		title:   "texture pipe",
		advice:  "Issue fewer texture and surface instructions.",
	}
	constant = &unit{
		limiter: "constant",
		title:   "indexed constant loads",
		advice:  "Have a warp read one constant address at a time, or move the table to shared memory.",
	}
	adu = &unit{
		limiter: "adu",
		title:   "address-divergence unit",
		advice:  "Use fewer barriers, indirect branches and constant loads with differing addresses.",
	}
	branch = &unit{
		limiter: "branch",
		title:   "branch unit",
		advice:  "Unroll short loops, and replace small branches by selects.",
	}
	uniform = &unit{
		limiter: "uniform",
		title:   "uniform data path",
		advice:  "Hoist warp-uniform arithmetic out of loops.",
	}
	tma = &unit{
		limiter: "tma",
		title:   "TMA unit",
		advice:  "Copy fewer, larger tiles.",
	}
)

// movesData reports whether one of the SM's units only serves memory instructions.
func (u *unit) movesData() bool { return u == lsu || u == mio || u == texture || u == tma }

func (u *unit) inL1() bool { return u.limiter == l1.limiter || u == lsu || u == mio }

// isIndependentOf reports whether less work for this unit would leave the other as busy as before.
func (u *unit) isIndependentOf(other *unit) bool {
	switch {
	case other == nil, other.limiter == u.limiter:
		return false
	case u == issue, other == issue: // every pipe's instructions are issued
		return false
	case u.inL1() && other.inL1(): // the parts of L1 work on the same requests
		return false
	}
	return true
}

// A contributor is a family of counters that a speed-of-light figure is the maximum of.
type contributor struct {
	prefix string
	// unit is nil for counters that NVIDIA does not explain, and for the port that several units share.
	unit *unit
}

// sharedDispatchPort serves the FP64, FP16 and tensor pipes. It has nothing to do with shared memory.
const sharedDispatchPort = "sm__pipe_shared_cycles_active"

// In both lists the first prefix that fits wins.
var (
	memoryContributors = []contributor{
		{"dram__", dram},
		{"fbpa__", dram},
		{"lts__d_atomic", l2Atomics},
		{"syslts__d_atomic", l2Atomics},
		{"lts__d_sectors_fill_sysmem", l2FromSystem},
		{"syslts__d_sectors_fill_sysmem", l2FromSystem},
		{"lts__", l2},
		{"syslts__", l2},
		{"lrc__", l2},
		{"l1tex__lsuin_requests", lsu},
		{"l1tex__m_", l1}, // the path to L2
		{"l1tex__tex", l1Texture},
		{"l1tex__f_", l1Texture},
		{"l1tex__data_pipe_tex", l1Texture},
		{"l1tex__", l1OrShared},
		{"gpu__compute_memory_access_throughput_internal", nil},
		{"gpu__compute_memory_request_throughput_internal", nil},
	}
	smContributors = []contributor{
		{"sm__pipe_fp64", fp64},
		{"sm__inst_executed_pipe_fp64", fp64},
		{"sm__pipe_tensor", tensor},
		{"sm__pipe_tc_", tensor},
		{"sm__mem_tensor", tensor},
		{"sm__inst_executed_pipe_tensor", tensor},
		{"sm__pipe_fma", fp32},
		{"sm__inst_executed_pipe_fp16", fp16},
		{"sm__pipe_alu", alu},
		{"sm__inst_executed_pipe_xu", xu},
		{"sm__inst_executed_pipe_lsu", lsu},
		{"sm__inst_executed_pipe_tex", texture},
		{"sm__inst_executed_pipe_adu", adu},
		{"sm__inst_executed_pipe_cbu", branch},
		{"sm__inst_executed_pipe_uniform", uniform},
		{"sm__pipe_tma", tma},
		{"sm__mio", mio},
		{"idc__request", constant},
		{"sm__issue_active", issue},
		{"sm__inst_executed.", issue},
		{sharedDispatchPort, nil},
		{"sm__instruction_throughput_internal", nil},
		{"sm__memory_throughput_internal", nil},
	}
)

func contributorOf(metric string, known []contributor) (contributor, bool) {
	for _, c := range known {
		if strings.HasPrefix(metric, c.prefix) {
			return c, true
		}
	}
	return contributor{}, false
}
