package workload

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
)

// maxMembers bounds a definition's axes, inputs and outputs, which are searched linearly.
const maxMembers = 256

var errTooManyMembers = errors.New("too many members")

// members is a JSON object in its written order, which for inputs is the order of a kernel's parameters.
type members[Value any] []member[Value]

type member[Value any] struct {
	name  string
	value Value
}

func (m *members[Value]) UnmarshalJSON(text []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	if start, err := decoder.Token(); err != nil || start != json.Delim('{') {
		return errors.New("axes, inputs and outputs have to be objects")
	}
	for decoder.More() {
		name, err := decoder.Token()
		if err != nil {
			return err
		}
		next := member[Value]{name: fmt.Sprint(name)}
		if err := decoder.Decode(&next.value); err != nil {
			return err
		}
		*m = append(*m, next)
		if len(*m) > maxMembers {
			return errTooManyMembers
		}
	}
	return nil
}

// An axisSize is a whole number. The dataset's own reader also takes 8.0 and "8".
type axisSize int64

func (s *axisSize) UnmarshalJSON(text []byte) error {
	const largestExact = 1 << 53
	number, err := strconv.ParseFloat(string(bytes.Trim(text, `"`)), 64)
	isWhole := err == nil && number == math.Trunc(number)
	if !isWhole || number < 0 || number > largestExact {
		return fmt.Errorf("an axis has the size %s, which is not a non-negative integer", text)
	}
	*s = axisSize(number)
	return nil
}

// A definition is a file under definitions/: an operation's axes and tensors.
type definition struct {
	Name        string              `json:"name"`
	OpType      string              `json:"op_type"`
	Description string              `json:"description"`
	Constraints []string            `json:"constraints"`
	Axes        members[axisSpec]   `json:"axes"`
	Inputs      members[tensorSpec] `json:"inputs"`
	Outputs     members[tensorSpec] `json:"outputs"`

	path string
}

type axisSpec struct {
	Type  string    `json:"type"`
	Value *axisSize `json:"value"`
}

func (a axisSpec) isConstant() bool { return a.Type == "const" }

type tensorSpec struct {
	// Shape names axes. It is nil for a scalar, and empty for a tensor of one element.
	Shape []string `json:"shape"`
	Dtype string   `json:"dtype"`
}

func (t tensorSpec) isScalar() bool { return t.Shape == nil }

// A workloadLine is a line of a file under workloads/.
type workloadLine struct {
	Definition string    `json:"definition"`
	Workload   *workload `json:"workload"`
}

type workload struct {
	UUID   string                 `json:"uuid"`
	Axes   map[string]*axisSize   `json:"axes"`
	Inputs map[string]inputSource `json:"inputs"`
}

// An inputSource says where the contents of one of a workload's inputs come from.
type inputSource struct {
	Type      string          `json:"type"`
	Value     json.RawMessage `json:"value"`
	Path      string          `json:"path"`
	TensorKey string          `json:"tensor_key"`
}

func (d *definition) tensors() members[tensorSpec] { return slices.Concat(d.Inputs, d.Outputs) }

func (d *definition) axis(name string) (axisSpec, bool) {
	for _, axis := range d.Axes {
		if axis.name == name {
			return axis.value, true
		}
	}
	return axisSpec{}, false
}

func (d *definition) variableAxes() (names []string) {
	for _, axis := range d.Axes {
		if !axis.value.isConstant() {
			names = append(names, axis.name)
		}
	}
	return names
}

func (d *definition) validate() error {
	if d.Name == "" || len(d.Inputs) == 0 {
		return errors.New("it has no name or no inputs")
	}
	for _, axis := range d.Axes {
		if axis.value.isConstant() && axis.value.Value == nil {
			return fmt.Errorf("the constant axis %q has no size", axis.name)
		}
	}
	for _, tensor := range d.tensors() {
		for _, name := range tensor.value.Shape {
			if _, ok := d.axis(name); !ok {
				return fmt.Errorf("%q has the axis %q, which is not among axes", tensor.name, name)
			}
		}
	}
	return nil
}

// size is the size of an axis in a workload. It fails if neither the definition nor the workload gives one.
func (d *definition) size(w *workload, name string) (int64, bool) {
	axis, known := d.axis(name)
	if !known {
		return 0, false
	}
	size := axis.Value
	if !axis.isConstant() {
		size = w.Axes[name]
	}
	if size == nil {
		return 0, false
	}
	return int64(*size), true
}

// appendShape appends the tensor's dimensions. It fails if the workload leaves out one of its axes.
func (d *definition) appendShape(shape []int64, w *workload, tensor tensorSpec) ([]int64, bool) {
	for _, name := range tensor.Shape {
		size, ok := d.size(w, name)
		if !ok {
			return nil, false
		}
		shape = append(shape, size)
	}
	return shape, true
}

func (l workloadLine) validate() error {
	if l.Definition == "" || l.Workload == nil || l.Workload.UUID == "" {
		return errors.New("it has no definition, workload or uuid")
	}
	return nil
}
