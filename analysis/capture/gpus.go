package capture

import (
	"context"
	"strconv"
	"strings"

	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/run/process"
	"gpudiag/analysis/internal/run/programs"
)

// GPU is one of this machine's NVIDIA GPUs. What the driver does not say is left empty.
type GPU struct {
	Index             int    `json:"index"`
	Name              string `json:"name"`
	ComputeCapability string `json:"compute_capability,omitempty"`
	DriverVersion     string `json:"driver_version,omitempty"`
	MemoryBytes       int64  `json:"memory_bytes,omitempty"`
	MIG               bool   `json:"mig,omitempty" jsonschema_description:"MIG is enabled, so ncu cannot lock the clocks."`
}

// How much of the system's own text an answer repeats.
const (
	maxSmiMessage = 200
	maxBoardName  = 80
)

// The columns of nvidia-smi's output, in the order of smiQueries.
const (
	smiIndex = iota
	smiName
	smiDriverVersion
	smiMemoryMiB
	smiMIGMode
	smiComputeCapability
)

// smiQueries are tried in turn: an old nvidia-smi rejects a whole query for one field that it does not know.
var smiQueries = []string{
	"index,name,driver_version,memory.total,mig.mode.current,compute_cap",
	"index,name,driver_version,memory.total",
}

// listGPUs returns the GPUs, or else a sentence that says why there are none. root is "/" outside tests.
func listGPUs(ctx context.Context, root string) (gpus []GPU, whyNone string) {
	gpus, whyNone = querySmi(ctx)
	if len(gpus) > 0 {
		return gpus, ""
	}
	// Jetson had no nvidia-smi before JetPack 6.
	board := phrase.Shorten(readSystemFile(root, "proc/device-tree/model"), maxBoardName)
	if strings.Contains(board, "Jetson") || strings.Contains(board, "Orin") {
		return []GPU{{Name: board}}, ""
	}
	return nil, whyNone
}

func querySmi(ctx context.Context) (gpus []GPU, whyNone string) {
	smi, ok := programs.Locate("nvidia-smi")
	if !ok {
		return nil, "nvidia-smi is not installed, so there is probably no NVIDIA driver."
	}
	for _, query := range smiQueries {
		output, status, err := process.Query(ctx, smi, "--query-gpu="+query, "--format=csv,noheader,nounits")
		if err != nil {
			return nil, "nvidia-smi did not respond. The GPU may be hung."
		}
		gpus = parseGPUs(output)
		if status == 0 && len(gpus) > 0 {
			return gpus, ""
		}
		whyNone = "nvidia-smi listed no GPU: " + phrase.Shorten(output, maxSmiMessage)
	}
	return nil, whyNone
}

func parseGPUs(output string) (gpus []GPU) {
	for line := range strings.Lines(output) {
		row := smiRow(strings.Split(line, ","))
		index, err := strconv.Atoi(row.field(smiIndex))
		if err != nil || row.field(smiName) == "" {
			continue
		}
		mebibytes, _ := strconv.ParseInt(row.field(smiMemoryMiB), 10, 64) // 0 leaves the field out
		gpus = append(gpus, GPU{
			Index:             index,
			Name:              row.field(smiName),
			ComputeCapability: row.field(smiComputeCapability),
			DriverVersion:     row.field(smiDriverVersion),
			MemoryBytes:       mebibytes << 20,
			MIG:               row.field(smiMIGMode) == "Enabled",
		})
	}
	return gpus
}

// An smiRow is one line of nvidia-smi's output.
type smiRow []string

// field returns "" for a column that is absent, or that holds a placeholder such as "[N/A]".
func (r smiRow) field(column int) string {
	if column >= len(r) {
		return ""
	}
	text := strings.TrimSpace(r[column])
	if strings.Contains(text, "N/A") || strings.Contains(text, "[") {
		return ""
	}
	return text
}
