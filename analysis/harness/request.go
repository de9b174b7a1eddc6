package harness

import (
	"context"
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/input"
)

const (
	// maxSourceBytes holds an amalgamated library.
	maxSourceBytes = 16 << 20
	// The limits of a launch, which are the same on every GPU since compute capability 3.0.
	maxBlockThreads = 1024
	maxBlockDepth   = 64
	maxGridHeight   = 65535
	// maxSharedBytes is several times what any SM has.
	maxSharedBytes = 1 << 20
)

// Request describes one launch of one kernel.
type Request struct {
	// Source is the file that defines the kernel.
	Source string
	// Kernel is its name, with its namespaces and template arguments.
	Kernel      string
	Grid, Block []int64
	// SharedBytes is the dynamic shared memory.
	SharedBytes int
	Arguments   []Argument
	// Arch is such as "sm_90" or "9.0". Empty means this machine's GPU.
	Arch string
	Seed uint64
	// ExtraArgs go to nvcc.
	ExtraArgs []string
	RunDir    string
	// Timeout is for the build.
	Timeout time.Duration
}

// A plan is a request that has been checked, and is ready to be written.
type plan struct {
	Request
	sourceText []byte
	// function is the kernel's name without namespaces and template arguments.
	function string
	bindings []binding
	tensors  []*storedTensor
}

// kernelName allows a name, and in its brackets only types and integers: no statement, string, comment or directive.
var kernelName = regexp.MustCompile(`^(?:::)?(?:[A-Za-z_]\w*::)*([A-Za-z_]\w*) *(<[\w:<>, *+-]*>)?$`)

// ownOptions would change what is built, or for what, behind the answer's back.
var ownOptions = regexp.MustCompile(`^--?(o|output-file|arch|gpu-architecture|code|gpu-code|gencode|generate-code|c|compile|dc|device-c|ptx|cubin|fatbin|E|preprocess|lib|shared|run)(=|$)`)

func (r Request) plan(ctx context.Context) (*plan, error) {
	p := &plan{Request: r}
	p.Kernel = strings.TrimSpace(r.Kernel)
	name := kernelName.FindStringSubmatch(p.Kernel)
	if name == nil || strings.Count(p.Kernel, "<") != strings.Count(p.Kernel, ">") {
		return nil, analysis.Errorf(analysis.InvalidArgument, "kernel %q is not a C++ name. Pass it with its namespaces and template arguments and without parameters or casts, as in ops::rmsnorm<__half, 128>.",
			phrase.Shorten(r.Kernel, maxEchoed))
	}
	p.function = name[1]
	if at := slices.IndexFunc(r.ExtraArgs, func(word string) bool { return ownOptions.MatchString(word) || strings.Contains(word, "\x00") }); at >= 0 {
		return nil, analysis.Errorf(analysis.InvalidArgument, "extra_args cannot hold %q: the harness is one program, for the GPU in arch. Remove it.", phrase.Shorten(r.ExtraArgs[at], maxEchoed))
	}
	if err := r.checkLaunch(); err != nil {
		return nil, err
	}
	if err := p.readSource(ctx); err != nil {
		return nil, err
	}
	if err := p.bindArguments(ctx); err != nil {
		return nil, err
	}
	var err error
	p.Arch, err = chooseArch(ctx, r.Arch)
	return p, err
}

func (r Request) checkLaunch() error {
	switch {
	case !within(r.Grid, math.MaxInt32, maxGridHeight, maxGridHeight):
		return analysis.Errorf(analysis.InvalidArgument, "grid is [%s]. Pass one to three counts of blocks, each at least 1, with y and z at most %d.", dimensions(r.Grid), maxGridHeight)
	case !within(r.Block, maxBlockThreads, maxBlockThreads, maxBlockDepth) || product(r.Block) > maxBlockThreads:
		return analysis.Errorf(analysis.InvalidArgument, "block is [%s]. Pass one to three counts of threads, each at least 1, with z at most %d and at most %d in all.", dimensions(r.Block), maxBlockDepth, maxBlockThreads)
	case r.SharedBytes < 0 || r.SharedBytes > maxSharedBytes:
		return analysis.Errorf(analysis.InvalidArgument, "shared_bytes is %d, which no GPU has. Pass the dynamic shared memory of one block.", r.SharedBytes)
	}
	return nil
}

func within(sizes []int64, limits ...int64) bool {
	for i, size := range sizes {
		if i == len(limits) || size < 1 || size > limits[i] {
			return false
		}
	}
	return len(sizes) > 0
}

func product(sizes []int64) int64 {
	all := int64(1)
	for _, size := range sizes {
		all *= size
	}
	return all
}

func (p *plan) readSource(ctx context.Context) error {
	file, err := input.Open(ctx, p.Source)
	if err != nil {
		return err
	}
	defer file.Close()
	if file.Kind() != input.Text {
		return file.WrongKind("CUDA source")
	}
	p.sourceText, err = file.ReadText(ctx, maxSourceBytes)
	if err != nil {
		return err
	} else if len(p.sourceText) > maxSourceBytes {
		return analysis.Errorf(analysis.TooLarge, "%s is over %d MiB. Pass a small file that includes it.", p.Source, maxSourceBytes>>20)
	}
	p.Source, err = filepath.Abs(input.ExpandHome(p.Source))
	if err != nil {
		return input.PathError(p.Source, err)
	}
	return checkForNvcc(filepath.Dir(p.Source), ",", "Move the source")
}

// checkForNvcc refuses a folder whose name nvcc would not keep as text: it passes paths through a shell, and splits -I at commas.
func checkForNvcc(folder, alsoRefused, remedy string) error {
	if path := filepath.ToSlash(folder); strings.ContainsAny(path, "$`\"\\\r\n"+alsoRefused) {
		return analysis.Errorf(analysis.InvalidArgument, "nvcc would misread the path %q, for one of the characters $`\"\\%s or a line end. %s to a folder without them.", folder, alsoRefused, remedy)
	}
	return nil
}

func (p *plan) bindArguments(ctx context.Context) error {
	for i, argument := range p.Arguments {
		if !argumentName.MatchString(argument.Name) || slices.ContainsFunc(p.Arguments[:i], func(earlier Argument) bool { return earlier.Name == argument.Name }) {
			return argument.invalid("needs another name. Give each argument its own, of up to 64 letters, digits, underscores and dots.")
		}
		var bound binding
		var stored *storedTensor
		var err error
		if argument.Value != "" {
			bound, err = argument.bindScalar()
		} else {
			bound, stored, err = argument.bindBuffer(ctx)
		}
		if err != nil {
			return err
		}
		p.bindings = append(p.bindings, bound)
		if stored != nil {
			p.tensors = append(p.tensors, stored)
		}
	}
	return nil
}
