package job

import "time"

// The defaults of a Cluster.
const (
	DefaultMaxRestarts      = 3
	DefaultHeartbeatTimeout = 10 * time.Second
	DefaultJoinTimeout      = 30 * time.Second
	DefaultReadTimeout      = 5 * time.Minute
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

	// MaxRestarts bounds the restarts after losses, over the whole job. If it is nil,
	// the job gives up only after DefaultMaxRestarts restarts in a row without progress.
	MaxRestarts *int `json:"max_restarts,omitempty"`
	// MinWorkers is the fewest workers to go on with when hosts stay gone; the default is 1.
	// If it is set, the job also starts without hosts that do not answer.
	MinWorkers int `json:"min_workers,omitempty"`
	// WaitForHosts is how long the job waits for hosts when it has too few to go on; by default it fails.
	WaitForHosts time.Duration `json:"wait_for_hosts,omitempty"`
	// HeartbeatTimeout is the silence after which a worker counts as lost.
	HeartbeatTimeout time.Duration `json:"heartbeat_timeout,omitempty"`
	// JoinTimeout is the time that hosts get to answer at the start, and workers to find each other.
	JoinTimeout time.Duration `json:"join_timeout,omitempty"`
	// ReadTimeout is the time after which a read of the data that makes no progress counts as a loss.
	ReadTimeout time.Duration `json:"read_timeout,omitempty"`

	// Ring says whether libxgboost's traffic between hosts is encrypted; the default is RingTLS.
	Ring Ring `json:"ring,omitempty"`
	// Interface names the network interface that workers on hosts use among themselves.
	Interface string `json:"interface,omitempty"`
	// Ports is the range that workers listen in; by default the system picks.
	Ports PortRange `json:"ports,omitzero"`

	// Memory is the bytes that each worker may use. By default, the workers on a machine divide its memory and their
	// cgroups' limits equally, and each may use nine tenths of its part.
	Memory int64 `json:"memory,omitempty"`
	// Storage overrides each worker's own choice, which is the fastest that fits its Memory.
	Storage Storage `json:"storage,omitempty"`
	// Scratch is the folder for workers' temporary files; the default is their system's.
	Scratch string `json:"scratch,omitempty"`
}

// Ring is a way to carry libxgboost's traffic between hosts. It does not change the model.
type Ring string

const (
	// RingTLS sends it through TLS, under a secret of the job's own.
	RingTLS Ring = "tls"
	// RingPlain leaves it to libxgboost, which neither encrypts nor authenticates.
	RingPlain Ring = "plain"
)

// Storage is where a worker keeps its rows. It does not change the model.
type Storage string

const (
	// StorageMemory keeps everything in memory.
	StorageMemory Storage = "memory"
	// StorageDisk keeps the decoded rows on disk until the matrices, which are in memory, have been built.
	StorageDisk Storage = "disk"
	// StorageExternal keeps the matrices on disk too, and reads them in every round.
	StorageExternal Storage = "external"
)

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
