package job

// Rank is one seat in a group whose processes a scheduler starts. Each runs the
// same job. The first leads it and writes the outputs; the others wait for it, in
// any order. Nothing restarts them but the scheduler.
type Rank struct {
	// Index counts from 0 up to WorldSize. It is the worker's rank, if the
	// scheduler gives adjacent ones to each node.
	Index     int `json:"index"`
	WorldSize int `json:"world_size"`
	// Tracker is the "host:port" at which the first one listens.
	Tracker string `json:"tracker"`
	// Secret must be the same for all, and keeps other processes out of the group.
	Secret string `json:"secret,omitempty"`

	// Node names the machine; the default is its host name.
	Node string `json:"node,omitempty"`
	// Advertise is the name or IP address at which the others reach this one.
	// The default is the address that its connection to the tracker comes from.
	Advertise string `json:"advertise,omitempty"`
	// Cores is an allotment for this rank alone. Without one, ranks divide the CPUs that they share.
	Cores int `json:"cores,omitempty"`
	// Scheduler tells people where these values come from.
	Scheduler string `json:"scheduler,omitempty"`
}
