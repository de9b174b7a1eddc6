package timeline

// Kernel sums up one kernel's launches in the window.
type Kernel struct {
	Name        string  `json:"name"`
	LaunchCount int     `json:"launch_count"`
	TotalMS     float64 `json:"total_ms"`
	MeanUS      float64 `json:"mean_us"`
	SharePct    float64 `json:"share_pct" jsonschema_description:"Of the sum over the window's traced kernels."`
	Collective  bool    `json:"collective,omitempty" jsonschema_description:"A communication kernel. Its time includes waiting for peers."`
}

// APICall sums up the calls of one function.
type APICall struct {
	Name    string  `json:"name"`
	Count   int     `json:"count"`
	TotalMS float64 `json:"total_ms"`
	MeanUS  float64 `json:"mean_us"`
}

// Copy sums up the copies of one kind.
type Copy struct {
	Kind       string   `json:"kind" jsonschema_description:"host_to_device, device_to_host, device_to_device, peer_to_peer, memset or other."`
	Memory     string   `json:"memory,omitempty" jsonschema_description:"pageable, pinned or unified."`
	Count      int      `json:"count"`
	TotalMS    float64  `json:"total_ms"`
	TotalBytes *int64   `json:"total_bytes,omitempty"`
	GBPerS     *float64 `json:"gb_per_s,omitempty" jsonschema_description:"Bytes over the sum of the durations. Small copies cannot reach a link's speed."`
}

// Range sums up the ranges of one name.
type Range struct {
	Name     string   `json:"name" jsonschema_description:"Can be passed as range."`
	Count    int      `json:"count"`
	HostMS   float64  `json:"host_ms" jsonschema_description:"The host time in which at least one is open."`
	KernelMS *float64 `json:"kernel_ms,omitempty" jsonschema_description:"The sum of the kernels and graphs that its process launched in that time."`
}

// Gap is one stretch in which the GPU did nothing.
type Gap struct {
	AtMS       float64 `json:"at_ms"`
	DurationMS float64 `json:"duration_ms"`
	Cause      string  `json:"cause" jsonschema_description:"The main cause: as in idle, or set_up or profiler."`
	Call       string  `json:"call,omitempty"`
	Range      string  `json:"range,omitempty"`
}
