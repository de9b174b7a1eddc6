package nsysdb

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/trace/tracedata"
)

const (
	warningSeverity, errorSeverity = 2, 3
	// maxDiagnostics is above the number of different messages that a capture has, however many processes repeat them.
	maxDiagnostics      = 100
	maxDiagnosticLength = 220
)

// rankVariables are what launchers tell a process its rank by. The most specific comes first: mpirun may run inside a Slurm job.
var rankVariables = []string{"RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID"}

// rankCountVariables give the job's size, each beside the same entry of rankVariables.
var rankCountVariables = []string{"WORLD_SIZE", "OMPI_COMM_WORLD_SIZE", "PMIX_SIZE", "PMI_SIZE", "SLURM_NTASKS"}

func (r *reader) readDiagnostics() error {
	return r.scan("DIAGNOSTIC_EVENT", []string{"severity", "text"}, func(values row) {
		if severity := values[0].Int; (severity == warningSeverity || severity == errorSeverity) && len(r.Diagnostics) < maxDiagnostics {
			message := tracedata.Diagnostic{Text: withoutPaths(r.text(values[1])), IsError: severity == errorSeverity}
			if !slices.Contains(r.Diagnostics, message) {
				r.Diagnostics = append(r.Diagnostics, message)
			}
		}
	})
}

// withoutPaths keeps the folders of the profiled machine out of answers.
func withoutPaths(message string) string {
	words := strings.Fields(message)
	for i, word := range words {
		if path := strings.ReplaceAll(word, `\`, "/"); strings.Count(path, "/") > 1 && !strings.Contains(path, "://") {
			words[i] = phrase.PathEnd(path, 1)
		}
	}
	return phrase.Shorten(strings.Join(words, " "), maxDiagnosticLength)
}

// readRank takes two numbers from the stored environment, and nothing else.
func (r *reader) readRank() error {
	best := len(rankVariables)
	counts := map[int]int{}
	err := r.scan("META_DATA_CAPTURE", []string{"name", "value"}, func(values row) {
		if !bytes.HasSuffix(values[0].Text, []byte("ENVIRONMENT_VARIABLE")) {
			return
		}
		name, value, _ := strings.Cut(string(values[1].Text), "=")
		switch number, err := strconv.Atoi(strings.Trim(value, `"`)); {
		case err != nil || number < 0:
		case slices.Contains(rankVariables[:best], name):
			r.Rank, best = &number, slices.Index(rankVariables, name)
		case slices.Contains(rankCountVariables, name):
			counts[slices.Index(rankCountVariables, name)] = number
		}
	})
	if err != nil {
		return err
	}
	r.RankCount = counts[best]
	several := false
	var traced *int
	err = r.scan("MPI_RANKS", []string{"rank"}, func(values row) {
		several = several || (traced != nil && *traced != int(values[0].Int))
		traced = new(int(values[0].Int))
	})
	if several {
		r.Rank = nil
		r.RankCount = 0
	} else if traced != nil {
		r.Rank = traced
	}
	return err
}
