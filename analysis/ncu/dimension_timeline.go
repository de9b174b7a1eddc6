package ncu

import (
	"cmp"

	"gpudiag/analysis/internal/kernel/ncuseries"
)

const dimensionSparklineWidth = 24

// TimelineDimension says how activity changes over the launch.
type TimelineDimension struct {
	Dimension
	Shape     string `json:"shape,omitempty"`
	Samples   int    `json:"samples,omitempty"`
	Sparkline string `json:"sparkline,omitempty" jsonschema_description:"The series that shows the shape. plot_ncu_timeline draws the others."`
}

func (p *launchProfile) timelineDimension() TimelineDimension {
	if p.timeline.Shape == ncuseries.Unknown {
		reading := cmp.Or(p.whyNoSampling(), p.missingReading())
		return TimelineDimension{Dimension: Dimension{Reading: reading, MissingSection: "PmSampling"}}
	}
	series := p.timeline.Series
	dimension := TimelineDimension{
		Dimension: Dimension{Reading: describeShape(p.timeline)},
		Shape:     string(p.timeline.Shape),
		Samples:   len(series.Values),
	}
	if p.timeline.Shape != ncuseries.TooFewSamples {
		dimension.Sparkline = sparkline(series, dimensionSparklineWidth)
	}
	return dimension
}
