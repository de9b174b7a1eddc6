package ncurep

import (
	"cmp"

	"gpudiag/analysis/internal/encoding/wire"
	"gpudiag/analysis/internal/kernel/ncudata"
)

// wholeKernelSpeedup is the type of an estimate that ncu calls global.
const wholeKernelSpeedup = 2

// severities are by a message's type. Any other type is information.
var severities = map[uint64]ncudata.Severity{2: ncudata.Warning, 3: ncudata.RuleFailed, 4: ncudata.Optimization}

// decodeRule returns one entry for each message of a stored rule. A rule that found nothing has none.
func decodeRule(d *wire.Decoder, rule []byte) (messages []ncudata.Rule) {
	id := d.First(rule, ruleID).Text()
	for item := range d.Repeated(d.First(rule, ruleBody).Bytes, bodyItem) {
		if message := d.First(item, itemMessage).Bytes; len(message) > 0 {
			messages = append(messages, ncudata.Rule{
				ID:       id,
				Severity: cmp.Or(severities[d.First(message, messageType).Uint], ncudata.Info),
				Message:  d.First(message, messageText).Text(),
			})
		}
		speedup := d.First(item, itemSpeedup).Bytes
		if value := d.First(speedup, speedupValue); value.Number != 0 && len(messages) > 0 {
			last := &messages[len(messages)-1]
			last.SpeedupPct = ncudata.Measured(value.Float())
			last.WholeKernel = d.First(speedup, speedupType).Uint == wholeKernelSpeedup
		}
	}
	return messages
}
