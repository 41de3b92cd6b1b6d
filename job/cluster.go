package job

import "time"

// The defaults of a Cluster.
const (
	DefaultMaxRestarts      = 3
	DefaultHeartbeatTimeout = 10 * time.Second
	DefaultJoinTimeout      = 30 * time.Second
	DefaultSpoolMemory      = 4 << 30
	// DefaultRankJoinTimeout replaces DefaultJoinTimeout for a Rank, since schedulers may start ranks far apart.
	DefaultRankJoinTimeout = 5 * time.Minute
)

// Cluster says where a job runs and how it deals with losses. The zero value is
// one local worker with every allotted core.
type Cluster struct {
	// Workers is the number of local processes. It cannot be combined with Hosts.
	Workers int `json:"workers,omitempty"`
	// Hosts is a worker list.
	Hosts []Host `json:"hosts,omitempty"`
	// Threads overrides each worker's core allotment.
	Threads int `json:"threads,omitempty"`
	// LocalData says that each host has its own files under the job's paths.
	// Otherwise all hosts must see the same files.
	LocalData bool `json:"local_data,omitempty"`

	// MaxRestarts bounds the restarts after losses; nil means DefaultMaxRestarts.
	MaxRestarts *int `json:"max_restarts,omitempty"`
	// MinWorkers is the fewest workers to go on with when hosts stay gone; the default is 1.
	MinWorkers int `json:"min_workers,omitempty"`
	// HeartbeatTimeout is the silence after which a worker counts as lost.
	HeartbeatTimeout time.Duration `json:"heartbeat_timeout,omitempty"`
	// JoinTimeout is the time that hosts get to answer at the start, and workers to find each other.
	JoinTimeout time.Duration `json:"join_timeout,omitempty"`

	// Interface names the network interface that workers on hosts use among themselves.
	Interface string `json:"interface,omitempty"`
	// Ports is the range that workers listen in; by default the system picks.
	Ports PortRange `json:"ports,omitzero"`

	// SpoolMemory is the bytes of decoded rows that a worker holds in memory
	// while it builds its matrix. The rest goes to Scratch.
	SpoolMemory int64 `json:"spool_memory,omitempty"`
	// Scratch is the folder for workers' temporary files; the default is their system's.
	Scratch string `json:"scratch,omitempty"`
}

// Host is one entry of a worker list.
type Host struct {
	// Address is "host:port" for an agent, "localhost" for processes on the
	// driver's machine, and otherwise a destination for ssh.
	Address string `json:"address"`
	// Slots is the number of workers on the host; the default is 1.
	Slots int `json:"slots,omitempty"`
	// Cores is the number of cores that those workers share; the default is all that they may use.
	Cores int `json:"cores,omitempty"`
	// Node overrides the name by which ranks are grouped into nodes.
	Node string `json:"node,omitempty"`
	// Bind is the IP address that the tracker listens on if it runs here.
	Bind string `json:"bind,omitempty"`
	// Advertise is the name or IP address at which other workers reach this host.
	Advertise string `json:"advertise,omitempty"`
}

// PortRange is a range of TCP ports, both ends included.
type PortRange struct {
	First int `json:"first"`
	Last  int `json:"last"`
}
