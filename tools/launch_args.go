package tools

import "gpudiag/analysis/ncu"

// launchArgs choose one launch of an Nsight Compute report.
type launchArgs struct {
	ID     *int   `json:"id,omitempty" jsonschema:"minimum=0" jsonschema_description:"The launch, as in ncu's ID column (from 0). Without id or kernel: the longest launch of the kernel with the most total time."`
	Kernel string `json:"kernel,omitempty" jsonschema_description:"A regular expression on the kernel's name. Takes the longest launch of the matching kernel with the most total time."`
}

func (a launchArgs) in(report string) ncu.Selection {
	return ncu.Selection{Report: report, ID: a.ID, Kernel: a.Kernel}
}

// reportArgs name a report and a launch in it.
type reportArgs struct {
	Report string `json:"report" jsonschema:"minLength=1" jsonschema_description:"Path of a .ncu-rep or .ncu-repz, or of ncu's CSV or text output."`
	launchArgs
}
