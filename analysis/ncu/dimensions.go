package ncu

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
	MissingSection string `json:"missing_section,omitempty" jsonschema_description:"The ncu section that collects the missing metrics."`
}

func (p *launchProfile) dimensions() Dimensions {
	return Dimensions{
		Occupancy:    p.occupancyDimension(),
		BlockBalance: p.balanceDimension(),
		Stalls:       p.stallDimension(),
		TensorCores:  p.tensorDimension(),
		Timeline:     p.timelineDimension(),
		Memory:       p.memoryDimension(),
		Roofline:     p.rooflineDimension(),
	}
}

// missingReading is the reading of a dimension without its numbers.
func (d diagnosis) missingReading() string {
	switch {
	case d.failedToMeasure():
		return "No values: the measurement failed."
	case d.report.FromText:
		return "Not in this export."
	}
	return "Not collected."
}

// missing is a dimension that lacks all the numbers of that section.
func (d diagnosis) missing(section string) Dimension {
	return Dimension{Reading: d.missingReading(), MissingSection: section}
}
