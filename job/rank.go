package job

// Rank is one process's place in a group that a scheduler starts. All run the same job, and may start in any order.
// The first leads the job and writes the outputs; the others wait for it. Only the scheduler restarts them.
type Rank struct {
	// Index is at least 0 and less than WorldSize. It becomes the worker's rank, provided that the processes on each
	// node have adjacent indexes.
	Index     int `json:"index"`
	WorldSize int `json:"world_size"`
	// Tracker is the "host:port" at which the process with Index 0 listens.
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
	// Scheduler names where these values come from. It is used only in messages.
	Scheduler string `json:"scheduler,omitempty"`
}
