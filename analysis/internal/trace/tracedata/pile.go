package tracedata

// chunkLength makes chunks of about a megabyte.
const chunkLength = 1 << 15

// A pile collects events in chunks. One slice that grew to millions would copy each of them five times.
type pile[Event any] struct {
	full [][]Event
	last []Event
}

func (p *pile[Event]) add(event Event) {
	if len(p.last) == cap(p.last) && len(p.last) >= chunkLength {
		p.full = append(p.full, p.last)
		p.last = make([]Event, 0, chunkLength)
	}
	p.last = append(p.last, event)
}

// take empties the pile into a slice with room for some more events.
func (p *pile[Event]) take(room int) []Event {
	length := len(p.last)
	for _, chunk := range p.full {
		length += len(chunk)
	}
	events := make([]Event, 0, length+room)
	for _, chunk := range append(p.full, p.last) {
		events = append(events, chunk...)
	}
	*p = pile[Event]{}
	return events
}
