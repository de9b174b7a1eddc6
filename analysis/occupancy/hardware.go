package occupancy

const kib = 1024

// The limits that every capability in the table shares.
const (
	warpSize              = 32
	maxThreadsPerBlock    = 1024
	maxWarpsPerBlock      = maxThreadsPerBlock / warpSize
	maxRegistersPerThread = 255
	maxBarriersPerBlock   = 16
	registersPerSM        = 65536
	partitionsPerSM       = 4        // each has its own quarter of the registers, and a warp lives in one
	registerUnit          = 256      // a warp's registers come in multiples of this
	maxSharedWithoutOptIn = 48 * kib // a block gets more only if its kernel asks
)

// multiprocessor holds the limits of one SM that differ between capabilities.
type multiprocessor struct {
	capability string
	warps      int
	blocks     int
	barriers   int // 0 before 9.0, where barriers never limit the blocks
	shared     sharedMemory
}

// sharedMemory says how an SM allocates shared memory.
type sharedMemory struct {
	unit         int   // a block's bytes come in multiples of this
	reserved     int   // bytes that the driver adds to every block
	carveOutsKiB []int // the sizes that shared memory can take from L1, ascending
}

var (
	voltaShared  = sharedMemory{unit: 256, carveOutsKiB: []int{0, 8, 16, 32, 64, 96}}
	turingShared = sharedMemory{unit: 256, carveOutsKiB: []int{32, 64}}
	shared100KiB = sharedMemory{unit: 128, reserved: kib, carveOutsKiB: []int{0, 8, 16, 32, 64, 100}}
	shared164KiB = sharedMemory{unit: 128, reserved: kib, carveOutsKiB: []int{0, 8, 16, 32, 64, 100, 132, 164}}
	shared228KiB = sharedMemory{
		unit:         128,
		reserved:     kib,
		carveOutsKiB: []int{0, 8, 16, 32, 64, 100, 132, 164, 196, 228},
	}
)

var multiprocessors = []multiprocessor{
	{capability: "7.0", warps: 64, blocks: 32, shared: voltaShared},
	{capability: "7.2", warps: 64, blocks: 32, shared: voltaShared},
	{capability: "7.5", warps: 32, blocks: 16, shared: turingShared},
	{capability: "8.0", warps: 64, blocks: 32, shared: shared164KiB},
	{capability: "8.6", warps: 48, blocks: 16, shared: shared100KiB},
	{capability: "8.7", warps: 48, blocks: 16, shared: shared164KiB},
	{capability: "8.8", warps: 48, blocks: 16, shared: shared100KiB},
	{capability: "8.9", warps: 48, blocks: 24, shared: shared100KiB},
	{capability: "9.0", warps: 64, blocks: 32, barriers: 64, shared: shared228KiB},
	{capability: "10.0", warps: 64, blocks: 32, barriers: 64, shared: shared228KiB},
	{capability: "10.1", warps: 48, blocks: 24, barriers: 24, shared: shared228KiB}, // the earlier name of 11.0
	{capability: "10.3", warps: 64, blocks: 32, barriers: 64, shared: shared228KiB},
	{capability: "11.0", warps: 48, blocks: 24, barriers: 24, shared: shared228KiB},
	{capability: "12.0", warps: 48, blocks: 24, barriers: 24, shared: shared100KiB},
	{capability: "12.1", warps: 48, blocks: 24, barriers: 24, shared: shared100KiB},
}

func (s sharedMemory) maxPerSM() int { return s.carveOutsKiB[len(s.carveOutsKiB)-1] * kib }

func (s sharedMemory) maxPerBlock() int { return s.maxPerSM() - s.reserved }

// carveOutFor returns the smallest carve-out that holds the bytes, or the largest if none does.
func (s sharedMemory) carveOutFor(bytes int) int {
	for _, size := range s.carveOutsKiB {
		if size*kib >= bytes {
			return size * kib
		}
	}
	return s.maxPerSM()
}
