package tensorfixture

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
)

// The significant bits of the precisions that a Network can emulate.
const (
	FP32Bits = 24
	FP16Bits = 11
	BF16Bits = 8
)

// seedsPerNetwork keeps the weights of two networks apart.
const seedsPerNetwork = 1000

// A Fault changes one operation's result. inputs are that operation's.
type Fault func(result Array, inputs []Array) Array

// Network is a small residual network with random weights, over a tensor of shape [Batch, Tokens, Width].
// Each layer N makes N.norm, N.proj, N.rope, N.act and N.sum, and two heads end it.
type Network struct {
	Seed                         uint64
	Batch, Tokens, Width, Layers int
	// Bits is the precision of every result, and ProductBits that of a product's inputs, as in TF32.
	Bits, ProductBits int
	// Outlier is added to one channel of the input.
	Outlier float64
	// Faults are by the name of the result.
	Faults map[string]Fault
}

// Round keeps that many significant bits.
func Round(value float64, bits int) float64 {
	fraction, exponent := math.Frexp(value)
	return math.Ldexp(math.RoundToEven(math.Ldexp(fraction, bits)), exponent-bits)
}

// Map is the array with each value changed. change also gets its index.
func (a Array) Map(change func(i int, value float64) float64) Array {
	values := make([]float64, len(a.Values))
	for i, value := range a.Values {
		values[i] = change(i, value)
	}
	a.Values = values
	return a
}

// Random is an array of standard normal values.
func Random(name string, seed uint64, shape ...int) Array {
	count := 1
	random := rand.New(rand.NewPCG(seed, 1))
	for _, size := range shape {
		count *= size
	}
	zeros := Array{Name: name, Shape: shape, Values: make([]float64, count)}
	return zeros.Map(func(int, float64) float64 { return random.NormFloat64() })
}

// Run gives every tensor in execution order, and the graph.
func (n Network) Run() (arrays []Array, graph Graph) {
	seed := n.Seed * seedsPerNetwork
	weights := func(shape ...int) []float64 {
		seed++
		return Random("", seed, shape...).Values
	}
	emit := func(name, op string, result Array, inputs ...Array) Array {
		if fault := n.Faults[name]; fault != nil {
			result = fault(result, inputs)
		}
		result = result.Map(func(_ int, value float64) float64 { return Round(value, n.Bits) })
		result.Name = name
		node := Node{Op: op, Output: name}
		for _, input := range inputs {
			node.Inputs = append(node.Inputs, input.Name)
		}
		if op == "MatMul" || op == "LayerNormalization" {
			node.Inputs = append(node.Inputs, "weights")
		}
		arrays = append(arrays, result)
		if op != "" {
			graph.Nodes = append(graph.Nodes, node)
		}
		return result
	}
	x := emit("input", "", n.input())
	for layer := range n.Layers {
		name := func(part string) string { return fmt.Sprintf("/layer.%d/%s", layer, part) }
		y := emit(name("norm"), "LayerNormalization", n.normalise(x, weights(n.Width), weights(n.Width)), x)
		y = emit(name("proj"), "MatMul", n.multiply(y, weights(n.Width, n.Width)), y)
		y = emit(name("rope"), "RotaryEmbedding", Rotate(y, false), y)
		y = emit(name("act"), "Gelu", y.Map(gelu), y)
		x = emit(name("sum"), "Add", x.Map(func(i int, v float64) float64 { return v + y.Values[i] }), x, y)
	}
	emit("scores", "MatMul", n.multiply(x, weights(n.Width, n.Width)), x)
	emit("boxes", "MatMul", n.multiply(x, weights(n.Width, n.Width)), x)
	graph.Inputs = []string{"input"}
	graph.Outputs = []string{"scores", "boxes"}
	return arrays, graph
}

func (n Network) input() Array {
	return Random("", n.Seed*seedsPerNetwork, n.Batch, n.Tokens, n.Width).Map(func(i int, value float64) float64 {
		if i%n.Width == 1 {
			return value + n.Outlier
		}
		return value
	})
}

func gelu(_ int, v float64) float64 { return v * (1 + math.Erf(v/math.Sqrt2)) / 2 }

func (n Network) normalise(x Array, gain, bias []float64) Array {
	var normalised []float64
	for row := range slices.Chunk(x.Values, n.Width) {
		var mean, squares float64
		for _, value := range row {
			mean += value / float64(n.Width)
			squares += value * value / float64(n.Width)
		}
		for i, value := range row {
			standardised := (value - mean) / math.Sqrt(squares-mean*mean+1e-5)
			normalised = append(normalised, standardised*(1+gain[i]/10)+bias[i]/10)
		}
	}
	x.Values = normalised
	return x
}

func (n Network) multiply(x Array, matrix []float64) Array {
	bits := n.Bits
	if n.ProductBits > 0 {
		bits = n.ProductBits
	}
	round := func(_ int, value float64) float64 { return Round(value, bits) }
	rounded := x.Map(round).Values
	matrix = Vector("", matrix...).Map(round).Values
	return x.Map(func(i int, _ float64) (sum float64) {
		for k, value := range rounded[i/n.Width*n.Width:][:n.Width] {
			sum += value * matrix[k*n.Width+i%n.Width]
		}
		return sum / math.Sqrt(float64(n.Width))
	})
}

// Rotate applies a rotary embedding to the last axis, by the index of the one before it.
// It pairs the halves, or neighbours.
func Rotate(x Array, neighbours bool) Array {
	tokens := x.Shape[len(x.Shape)-2]
	width := x.Shape[len(x.Shape)-1]
	return x.Map(func(i int, value float64) float64 {
		at := i % width
		pair := at % (width / 2)
		isSecond := at >= width/2
		distance := width / 2
		if neighbours {
			pair = at / 2
			isSecond = at%2 == 1
			distance = 1
		}
		sin, cos := math.Sincos(float64(i/width%tokens) * math.Pow(10000, -2*float64(pair)/float64(width)))
		if isSecond {
			return value*cos + x.Values[i-distance]*sin
		}
		return value*cos - x.Values[i+distance]*sin
	})
}
