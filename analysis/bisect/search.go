package bisect

import "slices"

// An outcome is what the check said about one choice of items.
type outcome string

const (
	good       outcome = "good"
	bad        outcome = "bad"
	cannotTell outcome = "cannot_tell"
)

// A checkFunc gives the outcome for the items at these positions, which ascend. Its error ends the search.
type checkFunc func(chosen []int) (outcome, error)

// A search narrows down the items between two verified ends. Its state is valid wherever it stops.
type search interface {
	narrow(checkFunc) error
	// candidates always include the culprits, and are exactly those once the search is finished.
	candidates() []int
	finished() bool
}

func newSearch(mode Mode, itemCount int) search {
	if mode == Subset {
		return &subsetSearch{goodSet: positions(0, itemCount)}
	}
	return &prefixSearch{badLength: itemCount}
}

// positions lists the integers in [start, end).
func positions(start, end int) []int {
	list := make([]int, end-start)
	for i := range list {
		list[i] = start + i
	}
	return list
}

// A prefixSearch looks for a good prefix that one more item makes bad.
type prefixSearch struct {
	goodLength, badLength int
	// undecided has the lengths between those two at which the check could not tell, ascending.
	undecided []int
}

func (s *prefixSearch) candidates() []int { return positions(s.goodLength, s.badLength) }

func (s *prefixSearch) finished() bool { return s.badLength-s.goodLength == 1 }

func (s *prefixSearch) narrow(check checkFunc) error {
	for {
		length, ok := s.nextLength()
		if !ok {
			return nil
		}
		result, err := check(positions(0, length))
		if err != nil {
			return err
		}
		s.record(length, result)
	}
}

func (s *prefixSearch) record(length int, result outcome) {
	switch result {
	case good:
		s.goodLength = length
	case bad:
		s.badLength = length
	case cannotTell:
		s.undecided = append(s.undecided, length)
		slices.Sort(s.undecided)
	}
	s.undecided = slices.DeleteFunc(s.undecided, func(length int) bool {
		return length <= s.goodLength || length >= s.badLength
	})
}

// A gap lies between two lengths that were tried, with none tried inside it.
type gap struct{ low, high int }

func (g gap) width() int { return g.high - g.low }

// nextLength halves the widest gap. The two outer gaps go first, because undecided lengths tend to lie together.
func (s *prefixSearch) nextLength() (length int, ok bool) {
	var gaps []gap
	low := s.goodLength
	for _, high := range s.undecided {
		gaps = append(gaps, gap{low, high})
		low = high
	}
	gaps = append(gaps, gap{low, s.badLength})

	outer := []gap{gaps[0], gaps[len(gaps)-1]}
	if length, ok := middleOfWidest(outer); ok {
		return length, true
	}
	return middleOfWidest(gaps)
}

// middleOfWidest fails if no gap has a length inside it.
func middleOfWidest(gaps []gap) (length int, ok bool) {
	widest := slices.MaxFunc(gaps, func(a, b gap) int { return a.width() - b.width() })
	return widest.low + widest.width()/2, widest.width() > 1
}

// A subsetSearch looks for a good set from which no single item can be dropped.
type subsetSearch struct {
	goodSet []int // the smallest set that was seen to be good
	minimal bool
}

func (s *subsetSearch) candidates() []int { return s.goodSet }

func (s *subsetSearch) finished() bool { return s.minimal }

func (s *subsetSearch) narrow(check checkFunc) error {
	// Each round shrinks the set, and finds one more item to keep at its end.
	kept := 0
	for kept < len(s.goodSet) {
		if err := s.shrinkHead(kept, check); err != nil {
			return err
		}
		kept++
	}
	return s.dropSingles(check)
}

// shrinkHead keeps the set's last kept items, and bisects for the fewest leading items that they need.
func (s *subsetSearch) shrinkHead(kept int, check checkFunc) error {
	head := s.goodSet[:len(s.goodSet)-kept]
	tail := s.goodSet[len(s.goodSet)-kept:]
	tooFew := -1
	enough := len(head)
	count := 0 // the tail alone goes first, since most results are a few items
	for enough-tooFew > 1 {
		chosen := slices.Concat(head[:count], tail)
		result, err := check(chosen)
		if err != nil {
			return err
		}
		if result == good {
			enough = count
			s.goodSet = chosen
		} else {
			tooFew = count
		}
		count = (tooFew + enough) / 2
	}
	return nil
}

// dropSingles proves the set minimal by trial.
// Bisection alone assumes that adding an item never hurts, but rounding errors can cancel.
func (s *subsetSearch) dropSingles(check checkFunc) error {
	for {
		dropped, err := s.dropOne(check)
		if err != nil || !dropped {
			return err
		}
	}
}

// dropOne removes the first item that the set is good without.
// If there is none, the set is minimal, provided that the check gave a verdict on each trial.
func (s *subsetSearch) dropOne(check checkFunc) (dropped bool, err error) {
	allBad := true
	for i := range s.goodSet {
		chosen := slices.Concat(s.goodSet[:i], s.goodSet[i+1:])
		result, err := check(chosen)
		switch {
		case err != nil:
			return false, err
		case result == good:
			s.goodSet = chosen
			return true, nil
		case result == cannotTell:
			allBad = false
		}
	}
	s.minimal = allBad
	return false, nil
}
