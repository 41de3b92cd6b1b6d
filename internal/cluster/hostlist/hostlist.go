// Package hostlist reads worker lists.
package hostlist

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/job"
)

var (
	spacedEquals = regexp.MustCompile(`\s*=\s*`)
	invisible    = regexp.MustCompile(`\p{Cf}`) // such as the byte order mark of a second file
	notText      = regexp.MustCompile(`[\p{Cc}\x{FFFD}]`)
	fileLike     = regexp.MustCompile(`/|\.(txt|cfg|conf|list)$|^(host|machine|node)s?(file|list)$|^hosts$`)
)

// Read takes the name of a file with one host on each line, or else a list with
// commas between hosts. A host is an address followed by KEY=VALUE options, and #
// starts a comment. As in Open MPI's hostfiles, each repeat of a host adds slots,
// and max_slots stands in for slots where that is not given.
func Read(argument string) ([]job.Host, error) {
	file := ""
	lines := strings.Split(argument, ",")
	if namesFile(argument) {
		text, err := readFile(argument)
		if err != nil {
			return nil, fault.File(argument, "", "cannot read the worker list: %v", err)
		}
		file = argument
		lines = strings.Split(text, "\n")
	}
	var hosts []job.Host
	for n, line := range lines {
		line, _, _ = strings.Cut(invisible.ReplaceAllString(line, ""), "#")
		for entry := range strings.SplitSeq(line, ",") {
			var err error
			hosts, err = add(hosts, strings.Fields(spacedEquals.ReplaceAllString(entry, "=")))
			if err != nil && file != "" {
				return nil, fault.File(file, "", "line %d: %v", n+1, err)
			}
			if err != nil {
				return nil, fault.Input("--hosts: %v", err)
			}
		}
	}
	if len(hosts) == 0 {
		return nil, fault.File(file, "", "the worker list names no host")
	}
	return hosts, nil
}

// namesFile reports whether there is such a file, or the argument looks like the name of one.
func namesFile(argument string) bool {
	info, err := os.Stat(argument)
	return (err == nil && !info.IsDir()) || fileLike.MatchString(argument)
}

// readFile returns a file as UTF-8 with Unix line ends. A byte order mark may announce UTF-16.
func readFile(path string) (string, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return "", errors.Unwrap(err)
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)), err
}

// add takes the words of one entry. It appends a host, or adds to the one with that address.
func add(hosts []job.Host, words []string) ([]job.Host, error) {
	if len(words) == 0 {
		return hosts, nil
	}
	if slices.ContainsFunc(words, notText.MatchString) {
		return nil, errors.New("it is not plain text; save the list as UTF-8")
	}
	address := words[0]
	if strings.Contains(address, "=") {
		return nil, fmt.Errorf("%s must follow a host, with a space and no comma", address)
	}
	if name, port, err := net.SplitHostPort(address); err == nil {
		// MPICH and mpirun -H write slots after a colon.
		if n, err := strconv.Atoi(port); err != nil || n <= 256 || n > 65535 {
			return nil, fmt.Errorf("%s is not an agent's port; for several workers on a host, write %s slots=N", port, name)
		}
	}
	at := slices.IndexFunc(hosts, func(h job.Host) bool { return h.Address == address })
	if at < 0 {
		at = len(hosts)
		hosts = append(hosts, job.Host{Address: address})
	}
	if err := applyOptions(&hosts[at], words[1:]); err != nil {
		return nil, err
	}
	return hosts, nil
}

func applyOptions(host *job.Host, options []string) error {
	var slots, maxSlots int
	counts := map[string]*int{
		"slots": &slots, "count": &slots, "cpu": &slots, "max_slots": &maxSlots, "max-slots": &maxSlots, "cores": &host.Cores,
	}
	texts := map[string]*string{"node": &host.Node, "bind": &host.Bind, "advertise": &host.Advertise}
	for _, option := range options {
		key, value, _ := strings.Cut(option, "=")
		switch {
		case texts[key] != nil && value != "":
			*texts[key] = value
		case counts[key] != nil:
			n, err := strconv.Atoi(value)
			if err != nil || n < 1 {
				return fmt.Errorf("%s must be a whole number of at least 1, not %q", key, value)
			}
			*counts[key] = n
		default:
			known := []string{"slots", "cores", "node", "bind", "advertise"}
			hint := cmp.Or(fault.DidYouMean(key, known), "; a host takes "+strings.Join(known, "=, ")+"=")
			return fmt.Errorf("unknown option %q%s", option, hint)
		}
	}
	host.Slots += cmp.Or(slots, maxSlots, 1)
	return nil
}
