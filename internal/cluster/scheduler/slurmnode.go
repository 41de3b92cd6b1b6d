package scheduler

import (
	"context"
	"net"
	"os/exec"
	"regexp"
	"slices"
	"time"

	"github.com/xgbrun/xgbrun/internal/transport/network"
)

// lookupWait bounds each question to the resolver and to Slurm's controller.
const lookupWait = 30 * time.Second

var (
	firstEntry = regexp.MustCompile(`^(?:[^,\[]|\[[^\]]*\])*`)
	ranges     = regexp.MustCompile(`\[(\d+)[^\]]*\]`)
	nodeAddr   = regexp.MustCompile(`\bNodeAddr=(\S+)`)
)

// firstHost returns the first name in one of Slurm's lists, such as "rack[1-2]-node[07,09],gpu3".
func firstHost(list string) string {
	return ranges.ReplaceAllString(firstEntry.FindString(list), "$1")
}

// nodeAddress returns the host at which other nodes reach a Slurm node. Its NodeName is only a label, which need not
// resolve. Mostly it does, and then the ranks do not all have to ask the controller for its NodeAddr.
func (e *environment) nodeAddress(name string) string {
	// Many machines map their own name to loopback. A rank that joined there could not be reached from other nodes.
	if addresses := e.resolve(name); len(addresses) > 0 && !slices.ContainsFunc(addresses, network.IsLoopback) {
		return name
	}
	if match := nodeAddr.FindStringSubmatch(e.showNode(name)); match != nil {
		return match[1]
	}
	return name // It may resolve later. If not, the error names it.
}

// resolve returns the addresses of a name, or none.
func resolve(name string) []string {
	ctx, cancel := context.WithTimeout(context.Background(), lookupWait)
	defer cancel()
	addresses, _ := net.DefaultResolver.LookupHost(ctx, name)
	return addresses
}

// showNode returns what Slurm says about a node, or nothing.
func showNode(name string) string {
	ctx, cancel := context.WithTimeout(context.Background(), lookupWait)
	defer cancel()
	text, _ := exec.CommandContext(ctx, "scontrol", "show", "node", name).Output()
	return string(text)
}
