package bisect

import "slices"

// An outcome is what the check said about one choice of items.
type outcome string

const (
	good       outcome = "good"
	bad        outcome = "bad"
	cannotTell outcome = "cannot_tell"
)

// A judge gives the outcome for the items at these positions, which ascend. Its error ends the search.
type judge func(chosen []int) (outcome, error)

// A search narrows down suspects between two ends that have been verified. What it holds is true wherever it stops.
type search interface {
	narrow(judge) error
	// suspects are the culprits once the search is settled, and hold them until then.
	suspects() []int
	settled() bool
}

// span lists the positions from start up to, and without, end.
func span(start, end int) []int {
	positions := make([]int, end-start)
	for i := range positions {
		positions[i] = start + i
	}
	return positions
}

// prefixSearch looks for a good prefix that one more item makes bad.
type prefixSearch struct {
	goodLength, badLength int
	untold                []int // the lengths that the check could not judge, ascending
}

func (s *prefixSearch) suspects() []int { return span(s.goodLength, s.badLength) }

func (s *prefixSearch) settled() bool { return s.badLength-s.goodLength == 1 }

func (s *prefixSearch) narrow(ask judge) error {
	for length, ok := s.next(); ok; length, ok = s.next() {
		switch said, err := ask(span(0, length)); {
		case err != nil:
			return err
		case said == good:
			s.goodLength = length
		case said == bad:
			s.badLength = length
		default:
			s.untold = append(s.untold, length)
			slices.Sort(s.untold)
		}
		s.untold = slices.DeleteFunc(s.untold, func(length int) bool { return length <= s.goodLength || length >= s.badLength })
	}
	return nil
}

// next halves the widest stretch of untried lengths. The two outer stretches go first,
// because lengths that cannot be judged tend to lie together.
func (s *prefixSearch) next() (length int, ok bool) {
	tried := slices.Concat([]int{s.goodLength}, s.untold, []int{s.badLength})
	last := len(tried) - 2
	for _, stretches := range [][]int{{0, last}, span(0, last)} {
		widest := 1
		for _, i := range stretches {
			if width := tried[i+1] - tried[i]; width > widest {
				widest = width
				length = tried[i] + width/2
			}
		}
		if widest > 1 {
			return length, true
		}
	}
	return 0, false
}

// subsetSearch looks for a good set from which no single item can be dropped.
type subsetSearch struct {
	goodSet []int // the smallest set that was seen to be good
	minimal bool
}

func (s *subsetSearch) suspects() []int { return s.goodSet }

func (s *subsetSearch) settled() bool { return s.minimal }

func (s *subsetSearch) narrow(ask judge) error {
	kept := 0
	for kept < len(s.goodSet) { // the set shrinks on the way
		if err := s.dropBefore(kept, ask); err != nil {
			return err
		}
		kept++
	}
	return s.dropSingles(ask)
}

// dropBefore keeps the set's last kept items, and halves its way to the fewest leading items that they need.
// The last of those is then one more item to keep.
func (s *subsetSearch) dropBefore(kept int, ask judge) error {
	leading := s.goodSet[:len(s.goodSet)-kept]
	tail := s.goodSet[len(s.goodSet)-kept:]
	// The tail alone goes first, since most answers are a few items.
	for tooFew, enough, count := -1, len(leading), 0; enough-tooFew > 1; count = (tooFew + enough) / 2 {
		chosen := slices.Concat(leading[:count], tail)
		switch said, err := ask(chosen); {
		case err != nil:
			return err
		case said == good:
			enough = count
			s.goodSet = chosen
		default:
			tooFew = count
		}
	}
	return nil
}

// dropSingles proves the set minimal by trial. Halving alone assumes that adding an item never hurts, and rounding errors can cancel.
func (s *subsetSearch) dropSingles(ask judge) error {
	allBad := true
	for i := 0; i < len(s.goodSet); i++ {
		chosen := slices.Delete(slices.Clone(s.goodSet), i, i+1)
		switch said, err := ask(chosen); {
		case err != nil:
			return err
		case said == good:
			s.goodSet = chosen
			allBad = true
			i = -1 // the earlier trials were of another set
		case said == cannotTell:
			allBad = false
		}
	}
	s.minimal = allBad
	return nil
}
