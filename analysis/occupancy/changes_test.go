package occupancy

import (
	"encoding/json"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestChanges(t *testing.T) {
	for name, test := range map[string]struct {
		launch  Launch
		actions []string
	}{
		"full":               {launchOf("9.0", 256, 32, 0), nil},
		"out of block slots": {launchOf("9.0", 32, 32, 0), nil},
		"shared memory": {launchOf("8.6", 256, 32, 50*kib), []string{
			"Cut shared memory from 51200 to 50176 bytes per block.",
		}},
		"warps": {launchOf("8.6", 1024, 32, 0), []string{
			"Cut the block from 1024 to 768 threads.",
		}},
		"halving gains no warps": {launchOf("9.0", 256, 128, 0), []string{
			"Cut registers from 128 to 80 per thread (__launch_bounds__(256, 3) or -maxrregcount=80).",
		}},
		"registers tie with shared memory": {launchOf("7.0", 256, 128, 48*kib), []string{
			"Cut registers from 128 to 80 per thread (__launch_bounds__(256, 3) or -maxrregcount=80) " +
				"and shared memory from 49152 to 32768 bytes per block.",
		}},
		"registers tie with warps": {launchOf("8.6", 1024, 64, 0), []string{
			"Cut the block from 1024 to 768 threads " +
				"and registers from 64 to 40 per thread (__launch_bounds__(768, 2) or -maxrregcount=40).",
		}},
	} {
		var actions []string
		for _, change := range calculate(t, test.launch).Changes {
			actions = append(actions, change.Action)
		}
		assert.Equal(t, test.actions, actions, name)
	}
}

func TestEveryChangeGainsAndIsTheNearest(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	checked := 0
	for range 5000 {
		launch := randomLaunch(random)
		shown, err := json.Marshal(launch)
		require.NoError(t, err)
		before := calculate(t, launch)
		gains := func(other Launch) bool {
			after := calculate(t, other)
			return after.BlocksPerSM > before.BlocksPerSM && after.WarpsPerSM > before.WarpsPerSM
		}
		if before.BlocksPerSM == 0 {
			require.NotEmpty(t, before.Changes, "%s", shown)
		}
		for _, change := range before.Changes {
			changed := applied(launch, change)
			after := calculate(t, changed)
			require.Equal(t, after.BlocksPerSM, change.BlocksPerSM, "%s", shown)
			require.Equal(t, after.OccupancyPct, change.OccupancyPct, "%s", shown)
			require.True(t, gains(changed), "%s: %s", shown, change.Action)
			if launch.RegistersPerThread > 0 {
				require.Positive(t, changed.RegistersPerThread, "%s: %s", shown, change.Action)
			} else {
				require.Nil(t, change.RegistersPerThread, "%s: %s", shown, change.Action)
			}
			for _, milder := range milderThan(change, launch) {
				require.False(t, gains(applied(changed, milder)), "%s: %s", shown, change.Action)
			}
			checked++
		}
	}
	assert.Greater(t, checked, 2500)
}

func randomLaunch(random *rand.Rand) Launch {
	sm := multiprocessors[random.IntN(len(multiprocessors))]
	// The shifts make small values, where most of the steps are, as likely as large ones.
	threads := 1 + random.IntN(1100)>>random.IntN(3)
	registers := random.IntN(270) >> random.IntN(3)
	shared := random.IntN(sm.shared.maxPerSM()+8*kib) >> random.IntN(10)
	launch := launchOf(sm.capability, threads, registers, shared)
	if random.IntN(4) == 0 {
		launch = launch.withCarveOut(random.IntN(sm.shared.maxPerSM()) >> random.IntN(6))
	}
	if random.IntN(4) == 0 {
		launch = launch.withBarriers(random.IntN(maxBarriersPerBlock + 1))
	}
	return launch
}

func applied(launch Launch, change Change) Launch {
	if change.RegistersPerThread != nil {
		launch.RegistersPerThread = *change.RegistersPerThread
	}
	if change.SharedBytesPerBlock != nil {
		launch.SharedBytesPerBlock = *change.SharedBytesPerBlock
	}
	if change.ThreadsPerBlock != nil {
		launch.ThreadsPerBlock = *change.ThreadsPerBlock
	}
	return launch
}

// milderThan takes each value of a change back towards the launch.
func milderThan(change Change, launch Launch) []Change {
	var milder []Change
	if change.RegistersPerThread != nil {
		milder = append(milder, Change{RegistersPerThread: new(*change.RegistersPerThread + 1)})
	}
	if change.SharedBytesPerBlock != nil {
		milder = append(milder, Change{SharedBytesPerBlock: new(*change.SharedBytesPerBlock + 1)})
	}
	if change.ThreadsPerBlock != nil {
		for threads := *change.ThreadsPerBlock + warpSize; threads <= launch.ThreadsPerBlock; threads += warpSize {
			milder = append(milder, Change{ThreadsPerBlock: new(threads)})
		}
	}
	return milder
}
