package tracker

import (
	"cmp"
	"crypto/subtle"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/xgbrun/xgbrun/internal/sorting"
	"github.com/xgbrun/xgbrun/internal/transport/rabit"
	"github.com/xgbrun/xgbrun/job"
)

// rendezvous decides who is in the group. It knows no sockets, clocks or locks.
type rendezvous struct {
	size     int
	secret   string
	expected map[string]Member // nil if any ID will do

	waiting map[*arrival]bool // those that have joined
	ids     map[string]bool   // their IDs
	ranks   []*arrival        // set once all have arrived
	left    map[int]bool      // the ranks that have finished
}

// arrival is a worker that has asked for a rank.
type arrival struct {
	Member
	port int
	// from is the worker's end of its connection, and to is the tracker's.
	from, to netip.Addr

	placement job.Placement
	next      rabit.Neighbour
}

func newRendezvous(config Config) (*rendezvous, error) {
	r := &rendezvous{
		size: config.Workers, secret: config.Secret,
		waiting: map[*arrival]bool{}, ids: map[string]bool{}, left: map[int]bool{},
	}
	if len(config.Members) > 0 {
		r.size = len(config.Members)
		r.expected = map[string]Member{}
		for _, member := range config.Members {
			if len(member.Address) > maxHostLength {
				return nil, fmt.Errorf("the address %q is longer than libxgboost's limit of %d bytes", member.Address, maxHostLength)
			}
			r.expected[member.ID] = member
		}
		if len(r.expected) != r.size || (config.Workers != 0 && config.Workers != r.size) {
			return nil, errors.New("a tracker's members must have distinct IDs, and match its number of workers")
		}
	}
	if r.size < 1 {
		return nil, errors.New("a tracker needs at least one worker")
	}
	return r, nil
}

// identify reads a task id of the form [SECRET:]ID[@NODE].
func (r *rendezvous) identify(taskID string) (Member, error) {
	if r.secret != "" {
		prefix := r.secret + ":"
		if len(taskID) < len(prefix) || subtle.ConstantTimeCompare([]byte(taskID[:len(prefix)]), []byte(prefix)) != 1 {
			return Member{}, errors.New("its task id does not start with the secret and a colon")
		}
		taskID = taskID[len(prefix):]
	}
	if r.expected != nil {
		member, ok := r.expected[taskID]
		if !ok {
			return Member{}, fmt.Errorf("task %q is not in this group", taskID)
		}
		return member, nil
	}
	id, node, _ := strings.Cut(taskID, "@")
	return Member{ID: id, Node: node}, nil
}

// join adds a worker to the group. When the last one joins, all get their ranks.
func (r *rendezvous) join(a *arrival) error {
	switch {
	case r.complete():
		return fmt.Errorf("all %d ranks are taken", r.size)
	case a.port < 1 || a.port > 65535:
		return fmt.Errorf("%d is not a port", a.port)
	case a.ID != "" && r.ids[a.ID]:
		return fmt.Errorf("task %q has arrived already", a.ID)
	}
	r.waiting[a] = true
	r.ids[a.ID] = true
	if len(r.waiting) == r.size {
		r.assign()
	}
	return nil
}

// withdraw removes a worker that went away before the group was complete, so that another can take its place.
func (r *rendezvous) withdraw(a *arrival) {
	if !r.complete() {
		delete(r.waiting, a)
		delete(r.ids, a.ID)
	}
}

func (r *rendezvous) complete() bool { return r.ranks != nil }

// assign gives each worker its rank and its neighbour in the ring.
func (r *rendezvous) assign() {
	// Workers without an ID are told apart by where they listen.
	arrivals := slices.SortedFunc(maps.Keys(r.waiting), func(a, b *arrival) int {
		return cmp.Or(a.from.Compare(b.from), cmp.Compare(a.port, b.port))
	})
	members := make([]Member, len(arrivals))
	var outside netip.Addr // where workers on other machines reach this one
	for i, a := range arrivals {
		members[i] = a.Member
		if !a.to.IsLoopback() {
			outside = a.to
		}
	}
	r.ranks = make([]*arrival, r.size)
	for i, placement := range Place(members) {
		a := arrivals[i]
		a.placement = placement
		r.ranks[placement.Rank] = a
		if a.from.IsLoopback() && outside.IsValid() { // Peers on other machines cannot reach it over loopback.
			a.from = outside
		}
	}
	for rank, a := range r.ranks {
		next := r.ranks[(rank+1)%r.size]
		a.next = rabit.Neighbour{Rank: next.placement.Rank, Host: cmp.Or(next.Address, next.from.String()), Port: next.port}
	}
}

// holds reports whether member was given rank.
func (r *rendezvous) holds(member Member, rank int) bool {
	return rank >= 0 && rank < len(r.ranks) && r.ranks[rank].Member == member
}

// leave notes that a rank has finished, and reports whether all have.
func (r *rendezvous) leave(rank int) bool {
	r.left[rank] = true
	return len(r.left) == r.size
}

// absentees names the workers that have not arrived, as far as that can be known.
func (r *rendezvous) absentees() string {
	expected := r.expected
	if expected == nil {
		expected = map[string]Member{}
		for i := range r.size {
			expected[strconv.Itoa(i)] = Member{}
		}
	}
	var missing []string
	for id, member := range expected {
		switch {
		case r.ids[id]:
		case member.Node == "":
			missing = append(missing, id)
		default:
			missing = append(missing, id+" on "+member.Node)
		}
	}
	if len(missing) == r.size-len(r.waiting) {
		return "missing: task " + list(missing)
	}
	// The IDs are not 0, 1, 2 and so on, so only those present are known.
	var present []string
	for a := range r.waiting {
		present = append(present, fmt.Sprintf("%q from %s", a.ID, a.from))
	}
	return "present: task " + list(present)
}

// list sorts names and joins the first few, for a message.
func list(names []string) string {
	const most = 32
	slices.SortFunc(names, sorting.CompareNatural)
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
