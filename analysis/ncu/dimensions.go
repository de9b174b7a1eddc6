package ncu

import (
	"cmp"

	"gpudiag/analysis/internal/kernel/ncuseries"
)

// Dimensions looks at a launch from six sides, and places it under the roofline.
type Dimensions struct {
	Occupancy    OccupancyDimension `json:"occupancy"`
	BlockBalance BalanceDimension   `json:"block_balance"`
	Stalls       StallDimension     `json:"stalls"`
	TensorCores  TensorDimension    `json:"tensor_cores"`
	Timeline     TimelineDimension  `json:"timeline"`
	Memory       MemoryDimension    `json:"memory"`
	Roofline     RooflineDimension  `json:"roofline"`
}

// Dimension is what every dimension has.
type Dimension struct {
	Reading        string `json:"reading"`
	MissingSection string `json:"missing_section,omitempty" jsonschema_description:"The ncu section that has the numbers which are absent."`
}

func (k *inspection) dimensions() Dimensions {
	return Dimensions{
		Occupancy: k.occupancyDimension(), BlockBalance: k.balanceDimension(), Stalls: k.stallDimension(), TensorCores: k.tensorDimension(),
		Timeline: k.timelineDimension(), Memory: k.memoryDimension(), Roofline: k.rooflineDimension(),
	}
}

// missing is the reading of a dimension without its numbers.
func (k *inspection) missing(section string) Dimension {
	reading := "Not collected."
	switch {
	case k.failedToMeasure():
		reading = "No values: the measurement failed."
	case k.report.FromText:
		reading = "Not in this export."
	}
	return Dimension{Reading: reading, MissingSection: section}
}

// TimelineDimension says how activity goes over the launch.
type TimelineDimension struct {
	Dimension
	Shape     string `json:"shape,omitempty"`
	Samples   int    `json:"samples,omitempty"`
	Sparkline string `json:"sparkline,omitempty" jsonschema_description:"Of the series that shows the shape. plot_ncu_timeline draws the others."`
}

func (k *inspection) timelineDimension() TimelineDimension {
	const width = 24
	if k.timeline.Shape == ncuseries.Unknown {
		d := TimelineDimension{Dimension: k.missing("PmSampling")}
		d.Reading = cmp.Or(k.whyNoSampling(), d.Reading)
		return d
	}
	series := k.timeline.Series
	d := TimelineDimension{Dimension: Dimension{Reading: describeShape(k.timeline)}, Shape: string(k.timeline.Shape), Samples: len(series.Values)}
	if k.timeline.Shape != ncuseries.TooFewSamples {
		d.Sparkline = ncuseries.Sparkline(series.Values, width, scaleOf(series))
	}
	return d
}
