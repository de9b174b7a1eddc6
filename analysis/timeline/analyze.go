// Package timeline says where a run's time goes, from an Nsight Systems report or export or a PyTorch profiler trace:
// into kernels, copies or communication, or into waiting for the host.
package timeline

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/input"
)

const (
	defaultLimit    = 8
	defaultFindings = 5
	// maxBuckets is more than a screen has pixels for.
	maxBuckets = 4096
	// uncancelledEvents take some tens of milliseconds. So few are answered even after the client's input has ended.
	uncancelledEvents = 100_000
)

// Request says what to judge. Only Path is needed.
type Request struct {
	// Path is a file, or a folder with one file for each rank.
	Path   string
	Device *int
	// Range, FromMS and ToMS replace the steady state as the window. Given together, they all have to hold.
	Range        string
	FromMS, ToMS *float64
	// List names the list that Offset and Limit apply to. By default it is ranks for a folder, and top_kernels for a file.
	List          string
	Offset, Limit int
	// Findings is how many to give; 5 by default.
	Findings int
	// Buckets is the length of each of the answer's Strips, at most 4096. With 0 there are none.
	Buckets int
	// InFull gives the lists that AnalyzeInFull gives.
	//
	// Deprecated: call AnalyzeInFull.
	InFull bool
	// ReadOnly rules out running nsys, which a .nsys-rep needs unless its export is in the cache.
	ReadOnly bool

	// isRank marks the request for one file of a folder.
	isRank bool
	// cancelled is the context's Err, for the passes over a long trace. It may be nil.
	cancelled func() error
}

// A result is an answer, with what a classification and a comparison of ranks need besides.
type result struct {
	Analysis
	// verdict is the summary's first two sentences, from the class's name on.
	verdict  string
	evidence []analysis.Evidence
	leads    []*lead
	// peer is nil if no GPU was active.
	peer        *peer
	kernelSumNS float64
	// rankCount is the size of the job, or 0 if the file does not say.
	rankCount int
}

// Analyze diagnoses a timeline.
func Analyze(ctx context.Context, request Request) (Analysis, error) {
	found, err := analyze(ctx, request)
	if err != nil {
		return Analysis{}, err
	}
	return found.Analysis, nil
}

// AnalyzeInFull is Analyze without paging: it gives every finding, and lists as long as a report can show.
// It ignores Offset, Limit and Findings.
func AnalyzeInFull(ctx context.Context, request Request) (Analysis, error) {
	request.InFull = true
	request.Findings = len(playbook)
	return Analyze(ctx, request)
}

// Classify gives the verdict alone.
func Classify(ctx context.Context, request Request) (analysis.Classification, error) {
	request.List = noList
	found, err := analyze(ctx, request)
	if err != nil {
		return analysis.Classification{}, err
	}
	if found.Window != nil {
		found.NextSteps = append(found.NextSteps, "analyze_timeline on the same path gives the findings with their evidence, the top kernels, and the gaps.")
	}
	return analysis.Classification{
		Summary: found.Summary, Class: found.Class, Limiter: found.Limiter, Confidence: found.Confidence, Evidence: found.evidence, Notes: found.Notes,
	}, nil
}

// Recognizes reports whether path is a timeline, or a folder that holds one. It reads only the start of each file.
func Recognizes(ctx context.Context, path string) bool {
	if !input.IsFolder(ctx, path) {
		return isTimeline(ctx, path)
	}
	paths, err := timelinesIn(ctx, path)
	return err == nil && slices.ContainsFunc(paths, func(path string) bool { return isTimeline(ctx, path) })
}

func analyze(ctx context.Context, request Request) (found *result, err error) {
	if err := request.check(ctx); err != nil {
		return nil, err
	}
	request.Limit = cmp.Or(request.Limit, defaultLimit)
	if input.IsFolder(ctx, request.Path) {
		request.List = cmp.Or(request.List, ranksList)
		found, err = analyzeFolder(ctx, request)
	} else {
		request.List = cmp.Or(request.List, kernelsList)
		found, err = analyzeFile(ctx, request)
	}
	if err != nil {
		return nil, err
	}
	found.finish(request)
	return found, nil
}

func (request Request) check(ctx context.Context) error {
	switch {
	case request.FromMS != nil && request.ToMS != nil && *request.ToMS <= *request.FromMS:
		return analysis.Errorf(analysis.InvalidArgument, "to_ms (%v) is not after from_ms (%v). Both count from the start of the capture.", *request.ToMS, *request.FromMS)
	case request.List != "" && request.List != noList && !slices.Contains(listNames, request.List):
		return analysis.Errorf(analysis.InvalidArgument, "list is %q. Pass one of: %s.", request.List, strings.Join(listNames, ", "))
	case request.List == ranksList && !input.IsFolder(ctx, request.Path):
		return analysis.Errorf(analysis.InvalidArgument, "list is ranks, and %s is not a folder. Pass the folder that holds one file for each rank.", request.Path)
	}
	return nil
}

func analyzeFile(ctx context.Context, request Request) (*result, error) {
	trace, err := load(ctx, request.Path, !request.ReadOnly)
	if err != nil {
		return nil, err
	}
	if trace.Events > uncancelledEvents {
		request.cancelled = ctx.Err
	}
	return diagnose(trace, request)
}

func (request Request) interruption() error {
	if request.cancelled == nil {
		return nil
	}
	return request.cancelled()
}
