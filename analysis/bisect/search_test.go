package bisect

import (
	"errors"
	"fmt"
	"hash/fnv"
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// trials is how many seeded cases each property sees.
const trials = 400

var errStopped = errors.New("stopped")

func eachTrial(t *testing.T, try func(t *testing.T, random *rand.Rand, count int)) {
	for seed := range uint64(trials) {
		random := rand.New(rand.NewPCG(seed, 1))
		try(t, random, 1+random.IntN(1<<random.IntN(9)))
	}
}

// A recorder remembers the distinct lists that a search asks about, and stops it after budget of them.
type recorder struct {
	verdict func(chosen []int) outcome
	budget  int
	asked   map[string]outcome
}

func record(verdict func([]int) outcome) *recorder {
	return &recorder{verdict: verdict, budget: -1, asked: map[string]outcome{}}
}

func (r *recorder) run(chosen []int) (outcome, error) {
	key := fmt.Sprint(chosen)
	if _, ok := r.asked[key]; !ok && len(r.asked) == r.budget {
		return "", errStopped
	}
	if !slices.IsSorted(chosen) {
		return "", errors.New("the list is out of order")
	}
	r.asked[key] = r.verdict(chosen)
	return r.asked[key], nil
}

// arbitrary is a repeatable check with no structure but its two ends.
func arbitrary(random *rand.Rand, count int, none, all outcome) func([]int) outcome {
	salt := random.Int()
	return func(chosen []int) outcome {
		switch len(chosen) {
		case 0:
			return none
		case count:
			return all
		}
		hash := fnv.New32a()
		_, _ = fmt.Fprint(hash, salt, chosen)
		return []outcome{good, bad, bad, cannotTell, bad}[hash.Sum32()%5]
	}
}

func badFrom(culprit int, undecided func(length int) bool) func([]int) outcome {
	return func(chosen []int) outcome {
		switch {
		case undecided(len(chosen)):
			return cannotTell
		case slices.Contains(chosen, culprit):
			return bad
		}
		return good
	}
}

func goodWith(needed []int) func([]int) outcome {
	return func(chosen []int) outcome {
		if slices.ContainsFunc(needed, func(item int) bool { return !slices.Contains(chosen, item) }) {
			return bad
		}
		return good
	}
}

func someOf(random *rand.Rand, count int) []int {
	return slices.Sorted(slices.Values(random.Perm(count)[:1+random.IntN(min(count, 6))]))
}

func TestPrefixFindsTheCulpritInLogarithmicRuns(t *testing.T) {
	eachTrial(t, func(t *testing.T, random *rand.Rand, count int) {
		culprit := random.IntN(count)
		s := &prefixSearch{badLength: count}
		check := record(badFrom(culprit, func(int) bool { return false }))
		require.NoError(t, s.narrow(check.run))
		require.True(t, s.finished())
		require.Equal(t, []int{culprit}, s.candidates())
		require.LessOrEqual(t, len(check.asked), bits.Len(uint(count-1)))
	})
}

func TestPrefixNarrowsAsFarAsTheCheckCanTell(t *testing.T) {
	eachTrial(t, func(t *testing.T, random *rand.Rand, count int) {
		culprit := random.IntN(count)
		share := random.Float64()
		undecided := make([]bool, count+1)
		for length := 1; length < count; length++ {
			undecided[length] = random.Float64() < share
		}
		s := &prefixSearch{badLength: count}
		check := record(badFrom(culprit, func(length int) bool { return undecided[length] }))
		require.NoError(t, s.narrow(check.run))
		from := culprit
		to := culprit + 1
		for undecided[from] {
			from--
		}
		for undecided[to] {
			to++
		}
		require.Equal(t, positions(from, to), s.candidates())
		require.Equal(t, to-from == 1, s.finished())
	})
}

func TestPrefixStepsAroundALongUndecidedRange(t *testing.T) {
	check := record(badFrom(995, func(length int) bool { return length > 3 && length < 990 }))
	s := &prefixSearch{badLength: 1000}
	require.NoError(t, s.narrow(check.run))
	require.Equal(t, []int{995}, s.candidates())
	require.Less(t, len(check.asked), 25)
}

func TestSubsetFindsExactlyTheNeededItems(t *testing.T) {
	eachTrial(t, func(t *testing.T, random *rand.Rand, count int) {
		needed := someOf(random, count)
		s := &subsetSearch{goodSet: positions(0, count)}
		check := record(goodWith(needed))
		require.NoError(t, s.narrow(check.run))
		require.True(t, s.finished())
		require.Equal(t, needed, s.candidates())
		require.LessOrEqual(t, len(check.asked), len(needed)*(bits.Len(uint(count-1))+2)+1)
	})
}

func TestWhatASearchClaimsHoldsForAnyCheck(t *testing.T) {
	eachTrial(t, func(t *testing.T, random *rand.Rand, count int) {
		verdict := arbitrary(random, count, good, bad)
		prefix := &prefixSearch{badLength: count}
		require.NoError(t, prefix.narrow(record(verdict).run))
		require.Equal(t, good, verdict(positions(0, prefix.goodLength)))
		require.Equal(t, bad, verdict(positions(0, prefix.badLength)))

		verdict = arbitrary(random, count, bad, good)
		subset := &subsetSearch{goodSet: positions(0, count)}
		require.NoError(t, subset.narrow(record(verdict).run))
		found := subset.candidates()
		allBad := true
		require.Equal(t, good, verdict(found))
		for i := range found {
			without := verdict(slices.Delete(slices.Clone(found), i, i+1))
			require.NotEqual(t, good, without)
			allBad = allBad && without == bad
		}
		require.Equal(t, allBad, subset.finished())
	})
}

func TestAStoppedSearchStillHoldsTheCulprits(t *testing.T) {
	eachTrial(t, func(t *testing.T, random *rand.Rand, count int) {
		needed := someOf(random, count)
		for _, tried := range []struct {
			search
			check    *recorder
			culprits []int
		}{
			{&prefixSearch{badLength: count}, record(badFrom(needed[0], func(int) bool { return false })), needed[:1]},
			{&subsetSearch{goodSet: positions(0, count)}, record(goodWith(needed)), needed},
		} {
			tried.check.budget = random.IntN(12)
			err := tried.narrow(tried.check.run)
			require.Equal(t, err == nil, tried.finished())
			require.Subset(t, tried.candidates(), tried.culprits)
		}
	})
}
