package mismatch

import (
	"fmt"
	"slices"
	"unsafe"

	"gpudiag/analysis/internal/answer/page"
)

// numberBytes is the heap behind a pointer to a number.
const numberBytes = 8

// A cachedDiagnosis is what a server keeps between calls. The tensors stay in their files, so the costly part is the
// comparison and not a parsed model.
type cachedDiagnosis struct{ whole Diagnosis }

// cacheKey spells out every argument but the paging.
func cacheKey(request Request) string {
	key := ""
	for _, limit := range []*float64{request.Atol, request.Rtol, request.Cosine} {
		if limit != nil {
			key += fmt.Sprint(*limit)
		}
		key += ","
	}
	// What is left has no pointers, and fmt sorts a map's keys.
	request.Atol = nil
	request.Rtol = nil
	request.Cosine = nil
	request.Offset = nil
	request.Limit = 0
	return key + fmt.Sprintf("%#v", request)
}

// MemoryBytes implements loader.Model.
func (c *cachedDiagnosis) MemoryBytes() int64 {
	rest := c.whole
	rest.Boundaries = nil
	bytes := page.Size(rest)
	for _, row := range c.whole.Boundaries {
		bytes += int(unsafe.Sizeof(row)) + len(row.Name) + len(row.CandidateName) + len(row.Failure)
		bytes += heapBytesOf(row.MaxAbsError, row.RelativeL2, row.Cosine, row.GateRatio) + heapBytesOf(row.Step)
	}
	return int64(bytes)
}

func heapBytesOf[Number int | float64](numbers ...*Number) int {
	bytes := 0
	for _, number := range numbers {
		if number != nil {
			bytes += numberBytes
		}
	}
	return bytes
}

// clone is a copy whose fields and lists the caller may change. It shares only what its pointers point to.
func (c *cachedDiagnosis) clone() Diagnosis {
	diagnosis := c.whole
	diagnosis.RuledOut = slices.Clone(diagnosis.RuledOut)
	diagnosis.NotChecked = slices.Clone(diagnosis.NotChecked)
	diagnosis.Renamed = slices.Clone(diagnosis.Renamed)
	diagnosis.Boundaries = slices.Clone(diagnosis.Boundaries)
	diagnosis.Warnings = slices.Clone(diagnosis.Warnings)
	diagnosis.NextSteps = slices.Clone(diagnosis.NextSteps)
	return diagnosis
}
