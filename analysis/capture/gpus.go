package capture

import (
	"context"
	"os"
	"path/filepath"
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
	MIG               bool   `json:"mig,omitempty" jsonschema_description:"Split into instances, on which ncu cannot lock the clocks."`
}

// smiQueries go from most to least: an old nvidia-smi refuses the whole query over one field that it does not know.
var smiQueries = []string{"name,driver_version,memory.total,mig.mode.current,compute_cap", "name,driver_version,memory.total"}

// listGPUs asks nvidia-smi. If that finds none, why says what happened.
func listGPUs(ctx context.Context, root string) (gpus []GPU, why string) {
	why = "nvidia-smi is not installed, so there is probably no NVIDIA driver."
	if smi, ok := programs.Locate("nvidia-smi"); ok {
		for _, query := range smiQueries {
			output, status, err := process.Query(ctx, smi, "--query-gpu=index,"+query, "--format=csv,noheader,nounits")
			if err != nil {
				why = "nvidia-smi did not answer, which can mean a hung GPU."
				break
			}
			gpus = parseGPUs(output)
			if status == 0 && len(gpus) > 0 {
				return gpus, ""
			}
			why = "nvidia-smi listed no GPU: " + phrase.Shorten(output, 200)
		}
	}
	// Jetson had no nvidia-smi before JetPack 6.
	model, _ := os.ReadFile(filepath.Join(root, "proc/device-tree/model"))
	if name := phrase.Shorten(string(model), 80); strings.Contains(name, "Jetson") || strings.Contains(name, "Orin") {
		return []GPU{{Name: name}}, ""
	}
	return nil, why
}

func parseGPUs(output string) (gpus []GPU) {
	for line := range strings.Lines(output) {
		fields := strings.Split(line, ",")
		field := func(i int) string {
			if i >= len(fields) || strings.Contains(fields[i], "N/A") || strings.Contains(fields[i], "[") {
				return ""
			}
			return strings.TrimSpace(fields[i])
		}
		index, err := strconv.Atoi(field(0))
		if err != nil || field(1) == "" {
			continue
		}
		mebibytes, _ := strconv.ParseInt(field(3), 10, 64) // 0 leaves the field out
		gpus = append(gpus, GPU{Index: index, Name: field(1), DriverVersion: field(2), MemoryBytes: mebibytes << 20, MIG: field(4) == "Enabled", ComputeCapability: field(5)})
	}
	return gpus
}
