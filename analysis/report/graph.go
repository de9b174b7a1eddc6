package report

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"gpudiag/analysis/internal/answer/page"
	"gpudiag/analysis/trt"
)

const (
	// maxLinkRows is the most rows that a drawn link spans, since nobody follows a longer line by eye.
	// It also bounds the number of lanes.
	maxLinkRows = 48
	// maxNeighbours is how many of a layer's links the page lists in each direction, and how many it draws into it.
	maxNeighbours = 16
	// nameTailLength still leaves a phone room for the start of a name.
	nameTailLength = 12
)

// A graph gives each layer a row, in execution order, and runs the links in lanes beside the rows, as git log does.
// Unlike boxes and arrows, this stays readable at a thousand layers, and no link passes under a layer.
type graph struct {
	Nodes []node
	Lanes int
	// Links is the data of an SVG path, in units of lanes and rows.
	Links   string
	rowOfID map[int]int
}

// A node is one layer's row.
type node struct {
	ID int
	// A narrow row cuts NameHead and keeps NameTail, since names differ most at their ends.
	NameHead, NameTail string

	Time      string
	ExactMS   string
	HeatClass string

	// Description has the type, the precision and the output's shape.
	Description string
	Tactic      string
	ONNXNodes   string

	// LanePct is the middle of its lane, in percent of all the lanes' width.
	LanePct              float64
	Producers, Consumers neighbours
	UndrawnLinks         int
}

// neighbours are the layers on one side of a node.
type neighbours struct {
	// FirstIDs is separated by spaces.
	FirstIDs string
	Count    int
}

// consumersByID lists the layers that read each layer's outputs.
func consumersByID(layers []trt.LinkedLayer) map[int][]int {
	consumers := map[int][]int{}
	for _, layer := range layers {
		for _, producer := range layer.Before {
			consumers[producer] = append(consumers[producer], layer.ID)
		}
	}
	return consumers
}

// newGraph takes consecutive layers, and the consumers in the whole engine.
func newGraph(layers []trt.LinkedLayer, consumers map[int][]int, heat heatScale) *graph {
	g := &graph{rowOfID: make(map[int]int, len(layers))}
	for row, layer := range layers {
		g.rowOfID[layer.ID] = row
		g.Nodes = append(g.Nodes, newNode(layer, consumers[layer.ID], heat))
	}
	producerRows := make([][]int, len(layers))
	for row, layer := range layers {
		producerRows[row] = g.drawableProducers(row, layer.Before)
		for _, producer := range producerRows[row] {
			g.Nodes[row].UndrawnLinks--
			g.Nodes[producer].UndrawnLinks--
		}
	}
	g.drawLinks(producerRows, assignLanes(producerRows))
	return g
}

func newNode(layer trt.LinkedLayer, consumers []int, heat heatScale) node {
	name := []rune(displayName(layer.Name))
	tailStart := max(len(name)-nameTailLength, 0)
	return node{
		ID:           layer.ID,
		NameHead:     string(name[:tailStart]),
		NameTail:     string(name[tailStart:]),
		Time:         optional(layer.AvgMs, milliseconds),
		ExactMS:      optional(layer.AvgMs, exact),
		HeatClass:    heat.classOf(layer.AvgMs),
		Description:  joinNonEmpty(" · ", layer.Type, layer.Precision, layer.Output),
		Tactic:       layer.Tactic,
		ONNXNodes:    displayName(strings.Join(layer.Nodes, ", ")),
		Producers:    newNeighbours(layer.Before),
		Consumers:    newNeighbours(consumers),
		UndrawnLinks: len(layer.Before) + len(consumers),
	}
}

func newNeighbours(ids []int) neighbours {
	var texts []string
	for _, id := range page.First(ids, maxNeighbours) {
		texts = append(texts, strconv.Itoa(id))
	}
	return neighbours{FirstIDs: strings.Join(texts, " "), Count: len(ids)}
}

// drawableProducers returns the rows of the producers that lie close enough above a row.
func (g *graph) drawableProducers(row int, producerIDs []int) []int {
	var rows []int
	for _, id := range producerIDs {
		producer, isInGraph := g.rowOfID[id]
		if isInGraph && producer < row && row-producer <= maxLinkRows {
			rows = append(rows, producer)
		}
	}
	return page.First(rows, maxNeighbours)
}

// assignLanes gives each row the leftmost free lane, which then stays taken until the row's last consumer.
func assignLanes(producerRows [][]int) (laneOfRow []int) {
	lastConsumer := make([]int, len(producerRows))
	for row, producers := range producerRows {
		for _, producer := range producers {
			lastConsumer[producer] = row
		}
	}
	var takenUntil []int
	for row := range producerRows {
		lane := slices.IndexFunc(takenUntil, func(until int) bool { return until <= row })
		if lane < 0 {
			lane = len(takenUntil)
			takenUntil = append(takenUntil, 0)
		}
		takenUntil[lane] = lastConsumer[row]
		laneOfRow = append(laneOfRow, lane)
	}
	return laneOfRow
}

// drawLinks runs each link down its producer's lane, and bends it into its consumer in the last row.
func (g *graph) drawLinks(producerRows [][]int, laneOfRow []int) {
	g.Lanes = slices.Max(laneOfRow) + 1
	var data strings.Builder
	for row, producers := range producerRows {
		g.Nodes[row].LanePct = clampPct(100 * (float64(laneOfRow[row]) + 0.5) / float64(g.Lanes))
		for _, producer := range producers {
			lane := laneOfRow[producer]
			if shift := laneOfRow[row] - lane; shift == 0 {
				fmt.Fprintf(&data, "M%d %dV%d", lane, producer, row)
			} else {
				fmt.Fprintf(&data, "M%d %dV%dc0 .6 %[4]d .3 %[4]d 1", lane, producer, row-1, shift)
			}
		}
	}
	g.Links = data.String()
}

// elementID is empty for a layer that is not in the graph.
func (g *graph) elementID(layerID int) string {
	if _, isInGraph := g.rowOfID[layerID]; !isInGraph {
		return ""
	}
	return fmt.Sprint("layer-", layerID)
}
