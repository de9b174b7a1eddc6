package ncutext

import (
	"regexp"
	"strings"

	"gpudiag/analysis/internal/input"
	"gpudiag/analysis/internal/kernel/ncudata"
)

// ruleIndent is the width of "OPT   ", under which a rule's message goes on.
const ruleIndent = 6

var (
	// launchLine matches "name (grid)x(block), Context 1, Stream 7, Device 0, CC 8.6", the older
	// "name, 2020-Jul-28 06:48:36, Context 1, Stream 7", and a summary's "name ..., Device 0, Invocations 3".
	launchLine      = regexp.MustCompile(`^(.+?)(?: (\([^()]+\))x(\([^()]+\)))?(?:, \d{4}-\S+-\d\d \d\d:\d\d:\d\d)?, ((?:Context |Device \d|Block Size \d).*)$`)
	capabilityNote  = regexp.MustCompile(`\bCC (\d+\.\d+)`)
	invocationsNote = regexp.MustCompile(`Invocations (\d.*)$|, (\d[^ ]*) invocations?$`)
)

// plainText reads what ncu prints without --csv.
type plainText struct {
	*reader
	launch *draft
	// sections holds the current launch's section names. One that repeats starts a launch whose heading was not pasted.
	sections map[string]bool
	grid     grid
	// message gathers the lines of the rule message that is being read, which begin at messageColumn.
	message       []string
	messageColumn int
	inNVTX        bool
}

func (p *plainText) take(line input.Line) error {
	text := strings.TrimSpace(line.Text)
	indent := len(line.Text) - len(strings.TrimLeft(line.Text, " \t"))
	if p.message != nil && text != "" && indent >= p.messageColumn {
		p.message = append(p.message, text)
		p.values = p.values + otherCost
		return nil
	}
	p.endMessage()
	tag, message, _ := strings.Cut(text, "   ")
	switch {
	case text == "" || strings.HasPrefix(text, "=="):
	case p.takeLaunchLine(text):
	case strings.HasPrefix(text, "Section: "):
		p.startSection(text)
	case severities[tag] != "" && p.launch != nil:
		p.grid = grid{}
		p.addRule(p.launch, ncudata.Rule{Severity: severities[tag]})
		p.message = []string{strings.TrimSpace(message)}
		p.messageColumn = indent + ruleIndent
	case strings.HasPrefix(text, "NVTX "):
		p.inNVTX = p.launch != nil
	case p.inNVTX && strings.HasPrefix(text, "<") && strings.HasSuffix(text, ">"):
		if _, name, ok := strings.Cut(text[1:len(text)-1], ","); ok {
			p.addRange(p.launch, name)
		}
	default:
		return p.takeTableLine(line)
	}
	return nil
}

func (p *plainText) takeLaunchLine(text string) bool {
	if !strings.Contains(text, ", Context ") && (!strings.Contains(text, ", Device ") || !strings.Contains(text, "nvocation")) {
		return false
	}
	match := launchLine.FindStringSubmatch(text)
	if match == nil {
		return false
	}
	p.startLaunch()
	p.launch.launch.Name = p.word(match[1])
	p.launch.launch.Grid, p.launch.launch.Block = parseShape(match[2]), parseShape(match[3])
	if note := capabilityNote.FindStringSubmatch(match[4]); note != nil {
		p.launch.capability = p.word(note[1])
	}
	if note := invocationsNote.FindStringSubmatch(match[4]); note != nil {
		p.launch.launch.Averaged, _ = parseCount(note[1] + note[2])
	}
	return true
}

func (p *plainText) startLaunch() {
	p.launch = p.newDraft(noID)
	p.sections = map[string]bool{}
	p.grid = grid{}
	p.inNVTX = false
}

func (p *plainText) startSection(heading string) {
	// Some versions give several roofline sections one name, so only the opening section can tell a new launch.
	opens := heading == "Section: GPU Speed Of Light Throughput" || heading == "Section: GPU Speed Of Light" || heading == "Section: Command line profiler metrics"
	if p.launch != nil && opens && p.sections[heading] {
		p.startLaunch()
	}
	if p.launch == nil {
		p.startLaunch()
	}
	p.sections[p.word(heading)] = true
	p.grid = grid{}
	p.inNVTX = false
}

func (p *plainText) takeTableLine(line input.Line) error {
	if rest, ok := p.grid.continuation(line.Text); ok && p.launch != nil && len(p.launch.cells) > 0 {
		p.launch.cells[len(p.launch.cells)-1].extend(rest)
		return nil
	}
	row, isRow := p.grid.take(line.Text)
	if line.Unended && p.launch != nil && p.grid.cuts(line.Text) {
		return p.malformed(line, "ends inside a table")
	}
	if !isRow {
		return nil
	}
	if p.launch == nil {
		if !p.grid.titled {
			return nil // some other program's table
		}
		table := p.grid
		p.startLaunch()
		p.grid = table
	}
	p.inNVTX = false
	p.addCell(p.launch, row.name, row.unit, row.value)
	return nil
}

// endMessage stores a finished rule message, whose first line may be its estimate.
func (p *plainText) endMessage() {
	if p.message == nil {
		return
	}
	rule := &p.launch.rules[len(p.launch.rules)-1]
	if kind, value, ok := strings.Cut(p.message[0], "Speedup: "); ok && strings.HasPrefix(kind, "Est") {
		if estimate, ok := parseDecimal(value); ok {
			rule.SpeedupPct = ncudata.Measured(estimate)
			rule.WholeKernel = !strings.Contains(kind, "Local")
			p.message = p.message[1:]
		}
	}
	rule.Message = p.word(strings.Join(p.message, " "))
	p.message = nil
}

func (p *plainText) end() {
	p.endMessage()
	if p.launch != nil && p.grid.unclosed() {
		p.warnings = append(p.warnings, "The text ends inside a table, so metrics and launches after that point are missing.")
	}
}
