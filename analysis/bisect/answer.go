package bisect

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/page"
	"gpudiag/analysis/internal/run/process"
)

const (
	// The characters of JSON for the names and for the runs. The rest of an answer is sentences and paths.
	namesBudget = 2800
	runsBudget  = 6400
	resultName  = "result.txt"
)

// Answer is what a search found, or how far it came.
type Answer struct {
	Summary    string   `json:"summary"`
	Status     string   `json:"status" jsonschema_description:"found, or partial if the culprits are not settled."`
	StoppedBy  string   `json:"stopped_by,omitempty" jsonschema_description:"Why it is partial: max_runs, timeout, cancelled or cannot_tell."`
	Culprits   []string `json:"culprits" jsonschema_description:"In the order of items. Empty unless the status is found."`
	Candidates []string `json:"candidates,omitempty" jsonschema_description:"If partial: the items among which the culprits lie. For subset, the smallest set that was good."`
	Total      int      `json:"total,omitempty" jsonschema_description:"How many culprits or candidates there are."`
	ResultFile string   `json:"result_file,omitempty" jsonschema_description:"All of them, one on each line."`
	RunCount   int      `json:"run_count" jsonschema_description:"The runs that finished, with those that were reused."`
	Runs       []Run    `json:"runs" jsonschema_description:"In order. Run 7 has its items in run_007.txt and its output in run_007.log."`
	RunDir     string   `json:"run_dir" jsonschema_description:"The folder that this search took. Pass it as resume to go on."`
	analysis.Notes
}

// Run is one finished run of the check.
type Run struct {
	Number     int    `json:"run"`
	ItemCount  int    `json:"item_count"`
	Outcome    string `json:"outcome" jsonschema_description:"good, bad or cannot_tell."`
	ExitStatus *int   `json:"exit_status,omitempty" jsonschema_description:"Absent if a signal killed the check."`
	Reused     bool   `json:"reused,omitempty" jsonschema_description:"Taken from the resumed search, and not run again."`
}

func (r Run) name() string { return fmt.Sprintf("run_%03d", r.Number) }

func (r Run) is(wanted outcome) bool { return outcome(r.Outcome) == wanted }

func (r Run) ending() string {
	if r.ExitStatus == nil {
		return "killed by a signal"
	}
	return fmt.Sprintf("exit status %d", *r.ExitStatus)
}

func (r Run) describe() string { return r.Outcome + " (" + r.ending() + ")" }

// conclude answers for a search that ended with err. s is nil if the ends were not verified.
func (c *checker) conclude(s search, err error) (Answer, error) {
	reason, ok := stopReason(err)
	if !ok {
		return Answer{}, err
	}
	answer := Answer{Status: "partial", StoppedBy: cmp.Or(reason, string(cannotTell)), RunCount: len(c.runs), RunDir: c.folder.Path}
	survived := ""
	if survivor, ok := errors.AsType[*process.StillRunningError](err); ok {
		survived = fmt.Sprintf("Process %[1]d is beyond this user's signals and STILL RUNS: stop it with `sudo kill %[1]d`. ", survivor.PID)
		answer.Warnings = []string{survived}
	}
	if len(c.runs) == 0 {
		return Answer{}, analysis.Errorf(analysis.Code(reason), "the search was stopped before its first run finished. %sCall again with a timeout_s that covers all the runs, not one. Log: %s",
			survived, c.path(Run{Number: 1}.name()+".log"))
	}
	if s != nil {
		if err := c.addSuspects(&answer, s); err != nil {
			return Answer{}, err
		}
	}
	answer.Runs = fitting(c.runs, runsBudget)
	if len(answer.Runs) < len(c.runs) {
		answer.Warnings = append(answer.Warnings, fmt.Sprintf("runs lists the first %d of %d. The folder has each run's list and log.", len(answer.Runs), len(c.runs)))
	}
	answer.Summary, answer.NextSteps = c.summary(s, answer.StoppedBy), c.nextSteps(s, answer.StoppedBy)
	answer.Warnings = slices.Concat(answer.Warnings, c.doubts(s))
	return answer, nil
}

func (c *checker) addSuspects(answer *Answer, s search) error {
	suspects := s.suspects()
	names := fitting(c.names(suspects), namesBudget)
	answer.Total, answer.ResultFile = len(suspects), c.path(resultName)
	if s.settled() {
		answer.Status = "found"
		answer.StoppedBy = ""
		answer.Culprits = names
	} else {
		answer.Candidates = names
	}
	if len(names) < len(suspects) {
		answer.Warnings = append(answer.Warnings, fmt.Sprintf("Only the first %d of the %d items are listed. result_file has all.", len(names), len(suspects)))
	}
	return c.write(resultName, c.list(suspects))
}

// fitting keeps the rows that the budget allows. A search cannot be asked for its next page, so the caller words the warning.
func fitting[Row any](rows []Row, budget int) []Row {
	rows, _ = page.Fit(page.Request{Budget: budget}, rows, len(rows))
	return rows
}

// runOn returns the run that was made on exactly those items.
func (c *checker) runOn(chosen []int) Run { return c.runs[c.byList[digest(c.list(chosen))]] }
