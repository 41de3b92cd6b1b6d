package driver

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/xgbrun/xgbrun/internal/cluster/launch"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/resources/footprint"
	"github.com/xgbrun/xgbrun/job"
)

const (
	maxSlots     = 1024
	maxThreads   = 4096
	minHeartbeat = 100 * time.Millisecond
)

// complete checks a cluster and fills in its defaults. Local workers become the host "localhost".
// MaxRestarts and MinWorkers stay unset if they are, since that has a meaning of its own.
func complete(c job.Cluster) (job.Cluster, error) {
	c.HeartbeatTimeout = cmp.Or(c.HeartbeatTimeout, job.DefaultHeartbeatTimeout)
	c.JoinTimeout = cmp.Or(c.JoinTimeout, job.DefaultJoinTimeout)
	c.ReadTimeout = cmp.Or(c.ReadTimeout, job.DefaultReadTimeout)
	c.Ring = cmp.Or(c.Ring, job.RingTLS)
	ports := c.Ports
	switch {
	case c.Workers != 0 && len(c.Hosts) > 0:
		return c, fault.Input("give --workers or --hosts, not both; slots=N in the worker list runs several workers on a host")
	case c.Workers < 0 || c.Workers > maxSlots:
		return c, fault.Input("--workers must be between 1 and %d", maxSlots)
	case c.Threads < 0 || c.Threads > maxThreads:
		return c, fault.Input("--threads must be between 1 and %d", maxThreads)
	case (c.MaxRestarts != nil && *c.MaxRestarts < 0) || c.MinWorkers < 0 || c.JoinTimeout < 0 || c.Memory < 0:
		return c, fault.Input("--max-restarts, --min-workers, --join-timeout and --memory must not be negative")
	case c.ReadTimeout < 0 || c.WaitForHosts < 0:
		return c, fault.Input("--read-timeout and --wait-for-hosts must not be negative")
	case c.Ring != job.RingTLS && c.Ring != job.RingPlain:
		return c, fault.Input("--ring must be tls or plain, not %q", c.Ring)
	case c.Storage != "" && !slices.Contains(footprint.Storages, c.Storage):
		return c, fault.Input("--storage must be memory, disk or external, not %q", c.Storage)
	case c.HeartbeatTimeout < minHeartbeat:
		return c, fault.Input("--heartbeat-timeout must be at least %v", minHeartbeat)
	case ports != job.PortRange{} && (ports.First < 1 || ports.Last < ports.First || ports.Last > 65535):
		return c, fault.Input("--ports must be a range within 1-65535")
	}

	c.Hosts = slices.Clone(c.Hosts)
	if len(c.Hosts) == 0 {
		c.Hosts = []job.Host{{Address: "localhost", Slots: c.Workers}}
	}
	c.Workers = 0
	for i := range c.Hosts {
		host := &c.Hosts[i]
		host.Slots = cmp.Or(host.Slots, 1)
		if err := checkHost(*host, c.Hosts[:i]); err != nil {
			return c, err
		}
		c.Workers += host.Slots
	}
	if c.MinWorkers > c.Workers {
		return c, fault.Input("--min-workers is %d, but there are only %d workers", c.MinWorkers, c.Workers)
	}
	if !Remote(c) && c.Hosts[0].Bind == "" && c.Interface == "" {
		c.Hosts[0].Bind = "127.0.0.1"
	}
	return c, nil
}

func checkHost(host job.Host, earlier []job.Host) error {
	_, err := netip.ParseAddr(host.Bind)
	switch {
	case host.Address == "" || host.Address[0] == '-' || strings.ContainsFunc(host.Address, isSpaceOrControl):
		return fault.Input("%q is not the name or address of a host", host.Address)
	case slices.ContainsFunc(earlier, func(other job.Host) bool { return other.Address == host.Address }):
		return fault.Input("host %s is listed twice; use slots", host.Address)
	case host.Slots < 0 || host.Slots > maxSlots || host.Cores < 0:
		return fault.Input("host %s: slots must be between 1 and %d, and cores at least 1", host.Address, maxSlots)
	case host.Bind != "" && err != nil:
		return fault.Input("host %s: bind=%s is not an IP address", host.Address, host.Bind)
	}
	return nil
}

func isSpaceOrControl(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }

// Remote reports whether any worker of a completed cluster is not a child of this process.
func Remote(c job.Cluster) bool {
	return slices.ContainsFunc(c.Hosts, func(host job.Host) bool {
		route, _ := launch.RouteTo(host.Address)
		return route != launch.Local
	})
}
