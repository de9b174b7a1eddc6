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
	volta, turing, ampere, hopper = 70, 75, 80, 90
	// Blackwell has tcgen05 in data centres and on Jetson Thor, and not on the desktop.
	blackwell, desktopBlackwell = 100, 120
)

// slowFP64Ratio parts the GPUs with a few FP64 units (1:32, 1:64) from those built for it (1:2).
const slowFP64Ratio = 16

// A gpu is what advice needs to know about the device.
type gpu struct {
	name       string
	capability int // 86 for 8.6; 0 if the file does not say
	// fp32PerFP64 is how many times as fast single precision is.
	fp32PerFP64 ncudata.Number
}

func gpuOf(metrics ncudata.Metrics) gpu {
	// The driver's own ratio says 32 where it is 64.
	ratio := metrics.Number(ncudata.Operations("ffma", peakPerCycle)).Over(metrics.Number(ncudata.Operations("dfma", peakPerCycle)))
	g := gpu{name: metrics.Text(ncudata.DeviceName), fp32PerFP64: ratio.Or(metrics.Number(ncudata.FP32PerFP64))}
	if capability := metrics.Number(ncudata.CapabilityMajor).Scaled(10).Plus(metrics.Number(ncudata.CapabilityMinor)); capability.Below(1000) {
		g.capability = int(capability.Value)
	}
	return g
}

func (k *inspection) device() Device {
	return Device{Name: phrase.Shorten(k.gpu.name, maxShortText), ComputeCapability: k.gpu.capabilityText(), SMCount: int(k.sms.Value)}
}

// isBefore is false for a GPU of unknown generation.
func (g gpu) isBefore(capability int) bool { return g.capability > 0 && g.capability < capability }

func (g gpu) capabilityText() string {
	if g.capability == 0 {
		return ""
	}
	return fmt.Sprintf("%d.%d", g.capability/10, g.capability%10)
}

// lacksTensorCores knows the small Turing chips by name, since they share their compute capability with those that have them.
func (g gpu) lacksTensorCores() bool {
	words := strings.Fields(g.name)
	isSmallTuring := g.capability == turing && slices.ContainsFunc(words, func(word string) bool {
		return strings.HasPrefix(word, "MX") || slices.Contains([]string{"GTX", "T400", "T500", "T550", "T600", "T1000", "T1200", "T2000"}, word)
	})
	return isSmallTuring || g.isBefore(volta)
}

// earlyLoads says how this GPU can fetch data before it is needed.
func (g gpu) earlyLoads() string {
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
