package ncu

import (
	"fmt"
	"slices"
	"strings"

	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/kernel/ncudata"
)

// The compute capabilities, times ten, at which advice changes.
const (
	volta  = 70
	turing = 75
	ampere = 80
	hopper = 90
	// Blackwell has tcgen05 in data centres and on Jetson Thor, and not on the desktop.
	blackwell        = 100
	desktopBlackwell = 120
	// implausibleCapability can only come from a damaged file.
	implausibleCapability = 1000
)

// smallTuringModels share their compute capability with the Turing GPUs that have tensor cores. So does the MX series.
var smallTuringModels = []string{"GTX", "T400", "T500", "T550", "T600", "T1000", "T1200", "T2000"}

// A gpu is what advice needs to know about the device.
type gpu struct {
	name       string
	capability int // 86 for 8.6; 0 if the file does not say
	// fp32PerFP64 is how many times as fast single precision is.
	fp32PerFP64 ncudata.Number
}

func gpuOf(metrics ncudata.Metrics) gpu {
	// The peaks come first, because the driver's own ratio says 32 where it is 64.
	fp32Peak := metrics.Number(ncudata.Operations("ffma", peakPerCycle))
	fp64Peak := metrics.Number(ncudata.Operations("dfma", peakPerCycle))
	g := gpu{
		name:        metrics.Text(ncudata.DeviceName),
		fp32PerFP64: fp32Peak.Over(fp64Peak).Or(metrics.Number(ncudata.FP32PerFP64)),
	}
	capability := metrics.Number(ncudata.CapabilityMajor).Scaled(10).Plus(metrics.Number(ncudata.CapabilityMinor))
	if capability.Below(implausibleCapability) {
		g.capability = int(capability.Value)
	}
	return g
}

func (p *launchProfile) device() Device {
	return Device{
		Name:              phrase.Shorten(p.gpu.name, maxShortText),
		ComputeCapability: p.gpu.capabilityText(),
		SMCount:           int(p.sms.Value),
	}
}

// isBefore is false for a GPU of unknown generation.
func (g gpu) isBefore(capability int) bool { return g.capability > 0 && g.capability < capability }

func (g gpu) capabilityText() string {
	if g.capability == 0 {
		return ""
	}
	return fmt.Sprintf("%d.%d", g.capability/10, g.capability%10)
}

func (g gpu) lacksTensorCores() bool {
	if g.capability != turing {
		return g.isBefore(volta)
	}
	return slices.ContainsFunc(strings.Fields(g.name), func(word string) bool {
		return strings.HasPrefix(word, "MX") || slices.Contains(smallTuringModels, word)
	})
}

// prefetchMethod says how this GPU can fetch data before it is needed.
func (g gpu) prefetchMethod() string {
	switch {
	case g.capability >= hopper:
		return "TMA (cp.async.bulk) or cp.async"
	case g.capability >= ampere:
		return "cp.async (cuda::pipeline)"
	}
	return "plain loads into spare registers"
}

// matrixInstructions says how this GPU's tensor cores are programmed, and with which types.
func (g gpu) matrixInstructions() string {
	switch {
	case g.capability >= desktopBlackwell:
		return "mma.sync (TF32, BF16, FP16, FP8 or FP4)"
	case g.capability >= blackwell:
		return "tcgen05.mma (TF32, BF16, FP16, FP8 or FP4)"
	case g.capability >= hopper:
		return "wgmma (TF32, BF16, FP16, FP8 or INT8)"
	case g.capability >= ampere:
		return "mma.sync or WMMA (TF32, BF16, FP16 or INT8)"
	case g.capability > volta:
		return "WMMA (FP16 or INT8 inputs)"
	}
	return "WMMA (FP16 inputs)"
}
