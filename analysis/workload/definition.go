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
		next := member[Value]{name: fmt.Sprint(name)}
		if err := errors.Join(err, decoder.Decode(&next.value)); err != nil {
			return err
		}
		*m = append(*m, next)
		if len(*m) > maxMembers {
			return errTooManyMembers
		}
	}
	return nil
}

// A length is an axis's size. The dataset's own reader also takes 8.0 and "8".
type length int64

func (l *length) UnmarshalJSON(text []byte) error {
	const largestExact = 1 << 53
	number, err := strconv.ParseFloat(string(bytes.Trim(text, `"`)), 64)
	if err != nil || number != math.Trunc(number) || number < 0 || number > largestExact {
		return fmt.Errorf("an axis has the size %s, and not a whole number from 0", text)
	}
	*l = length(number)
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
	Type  string  `json:"type"`
	Value *length `json:"value"`
}

func (a axisSpec) isConstant() bool { return a.Type == "const" }

type tensorSpec struct {
	// Shape names axes. It is nil for a plain number, and empty for a tensor of one element.
	Shape []string `json:"shape"`
	Dtype string   `json:"dtype"`
}

// A trace is a line of a file under workloads/.
type trace struct {
	Definition string    `json:"definition"`
	Workload   *workload `json:"workload"`
}

type workload struct {
	UUID   string               `json:"uuid"`
	Axes   map[string]*length   `json:"axes"`
	Inputs map[string]inputSpec `json:"inputs"`
}

type inputSpec struct {
	Type      string          `json:"type"`
	Value     json.RawMessage `json:"value"`
	Path      string          `json:"path"`
	TensorKey string          `json:"tensor_key"`
}

func (d *definition) tensors() members[tensorSpec] { return slices.Concat(d.Inputs, d.Outputs) }

func (d *definition) axis(name string) (axisSpec, bool) {
	if at := slices.IndexFunc(d.Axes, func(axis member[axisSpec]) bool { return axis.name == name }); at >= 0 {
		return d.Axes[at].value, true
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

func (d *definition) check() error {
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

// size is the length of an axis in a workload. It fails if neither gives one.
func (d *definition) size(w *workload, name string) (int64, bool) {
	axis, known := d.axis(name)
	size := w.Axes[name]
	if axis.isConstant() {
		size = axis.Value
	}
	if !known || size == nil {
		return 0, false
	}
	return int64(*size), true
}

// shape fails if the workload leaves out one of the tensor's axes.
func (d *definition) shape(w *workload, tensor tensorSpec) ([]int64, bool) {
	shape := make([]int64, len(tensor.Shape))
	for i, name := range tensor.Shape {
		var ok bool
		shape[i], ok = d.size(w, name)
		if !ok {
			return nil, false
		}
	}
	return shape, true
}

func (t trace) check() error {
	if t.Definition == "" || t.Workload == nil || t.Workload.UUID == "" {
		return errors.New("it has no definition, workload or uuid")
	}
	return nil
}
