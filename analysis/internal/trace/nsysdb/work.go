package nsysdb

import (
	"strings"

	"gpudiag/analysis/internal/trace/tracedata"
)

// The values of the ENUM_ tables, which old exports do not have.
const (
	firstUnifiedCopy             = 11
	pageableMemory, pinnedMemory = 0, 1
	userPrefetch                 = 1
)

var directions = map[int64]tracedata.Direction{
	1: tracedata.HostToDevice, 3: tracedata.HostToDevice, 11: tracedata.HostToDevice,
	2: tracedata.DeviceToHost, 4: tracedata.DeviceToHost, 12: tracedata.DeviceToHost,
	5: tracedata.DeviceToDevice, 6: tracedata.DeviceToDevice, 7: tracedata.DeviceToDevice, 8: tracedata.DeviceToDevice,
	10: tracedata.PeerToPeer, 13: tracedata.PeerToPeer,
}

// scanWork reads a table of GPU work. describe completes each piece from the columns that it asked for.
func (r *reader) scanWork(table string, columns []string, describe func(tracedata.Work, row) tracedata.Work) error {
	if r.db.Lacks(table, "deviceId") {
		return r.lacks(table, "deviceId")
	}
	var device *tracedata.Device
	var last [2]int64
	return r.scanSpans(table, append([]string{"deviceId", "globalPid", "streamId", "correlationId"}, columns...), func(span tracedata.Span, values row) {
		process := values[1].Int >> threadBits
		if key := [2]int64{process, values[0].Int}; device == nil || key != last {
			device = r.deviceOf(process&pidMask, values[0].Int)
			last = key
		}
		r.AddWork(device, process, describe(tracedata.Work{Span: span, Stream: uint32(values[2].Int), Correlation: uint32(values[3].Int)}, values[4:]))
	})
}

func (r *reader) readKernels() error {
	name := r.namer(strings.TrimSpace)
	return r.scanWork(cupti+"KERNEL", []string{"demangledName", "shortName", "name"}, func(work tracedata.Work, values row) tracedata.Work {
		for i := 0; i < len(values) && work.Name == 0; i++ {
			work.Name = name(values[i])
		}
		return work
	})
}

func (r *reader) readCopies() error {
	return r.scanWork(cupti+"MEMCPY", []string{"bytes", "copyKind", "srcKind", "dstKind", "migrationCause"}, func(work tracedata.Work, values row) tracedata.Work {
		work.Kind = tracedata.Copy
		work.Bytes = max(values[0].Int, 0)
		work.Direction = directions[values[1].Int]
		hostSide := values[2]
		if work.Direction == tracedata.DeviceToHost {
			hostSide = values[3]
		}
		switch isUnified := values[1].Int >= firstUnifiedCopy && work.Direction != tracedata.OtherDirection; {
		case isUnified && values[4].Int == userPrefetch:
			work.Kind = tracedata.Prefetch
		case isUnified:
			work.Kind = tracedata.Migration
		case !work.CrossesBus() || !hostSide.IsNumber:
		case hostSide.Int == pageableMemory:
			work.Memory = tracedata.Pageable
		case hostSide.Int == pinnedMemory:
			work.Memory = tracedata.Pinned
		}
		return work
	})
}

func (r *reader) readOtherWork() error {
	read := func(table string, kind tracedata.WorkKind) error {
		return r.scanWork(cupti+table, []string{"bytes"}, func(work tracedata.Work, values row) tracedata.Work {
			work.Kind = kind
			work.Bytes = max(values[0].Int, 0)
			return work
		})
	}
	if err := read("MEMSET", tracedata.Memset); err != nil {
		return err
	}
	return read("GRAPH_TRACE", tracedata.Graph)
}
