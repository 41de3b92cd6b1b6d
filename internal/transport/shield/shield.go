// Package shield closes the ports that other code listens on to all other hosts.
package shield

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Ports makes the sockets that listen on some TCP ports accept connections only through loopback.
// The sockets must belong to this process, or to one that descends from it. That needs no
// privilege from Linux 5.7 on, but to reach another process's socket takes the right to trace it.
func Ports(ports ...int) error {
	s := search{open: slices.Clone(ports)}
	s.visit(os.Getpid())
	if len(s.open) > 0 {
		for _, pid := range descendants() {
			s.visit(pid)
		}
	}
	if len(s.open) > 0 {
		return cmp.Or(s.err, errors.New("no process of this worker has the socket"))
	}
	return nil
}

// search looks for sockets, one process after another.
type search struct {
	// open has the ports that are not shielded yet, and err the first thing that was refused.
	open []int
	err  error
}

func (s *search) visit(pid int) {
	folder := fmt.Sprintf("/proc/%d/fd/", pid)
	entries, err := os.ReadDir(folder)
	s.noteRefusal(err)
	for _, entry := range entries {
		target, err := os.Readlink(folder + entry.Name())
		s.noteRefusal(err)
		if len(s.open) == 0 || !strings.HasPrefix(target, "socket:") {
			continue
		}
		fd, _ := strconv.Atoi(entry.Name())
		if pid == os.Getpid() {
			s.shield(fd)
		} else {
			s.shieldOf(pid, fd)
		}
	}
}

// noteRefusal keeps an error, unless it means only that a process has ended or closed a file meanwhile.
func (s *search) noteRefusal(err error) {
	if !errors.Is(err, os.ErrNotExist) && !errors.Is(err, unix.ESRCH) && !errors.Is(err, unix.EBADF) {
		s.err = cmp.Or(s.err, err)
	}
}

// shieldOf is shield for a descriptor of another process.
func (s *search) shieldOf(pid, fd int) {
	process, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		s.noteRefusal(os.NewSyscallError("pidfd_open", err))
		return
	}
	defer func() { _ = unix.Close(process) }()
	copied, err := unix.PidfdGetfd(process, fd, 0)
	if err != nil {
		s.noteRefusal(os.NewSyscallError("pidfd_getfd", err))
		return
	}
	defer func() { _ = unix.Close(copied) }()
	s.shield(copied)
}

// shield ties a socket to the loopback device, if it is one of those that are looked for.
func (s *search) shield(fd int) {
	address := listeningAddress(fd)
	i := slices.Index(s.open, int(address.Port()))
	if i < 0 || !address.IsValid() {
		return
	}
	// A socket on a loopback address is closed already, unless the host has been told to route such addresses.
	if err := unix.BindToDevice(fd, "lo"); err != nil && !address.Addr().IsLoopback() {
		s.noteRefusal(os.NewSyscallError("SO_BINDTODEVICE", err))
		return
	}
	s.open = slices.Delete(s.open, i, i+1)
}

// listeningAddress returns the zero value for anything but a socket that listens on IPv4, as a tunnelled library does.
func listeningAddress(fd int) netip.AddrPort {
	listens, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_ACCEPTCONN)
	name, _ := unix.Getsockname(fd)
	address, ok := name.(*unix.SockaddrInet4)
	if !ok || listens == 0 {
		return netip.AddrPort{}
	}
	return netip.AddrPortFrom(netip.AddrFrom4(address.Addr), uint16(address.Port))
}

// descendants lists the children of this process, theirs, and so on.
func descendants() []int {
	children := map[int][]int{}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		// The state and the parent follow the name, which is in parentheses and may hold anything.
		stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat")
		var state string
		var parent int
		if _, err := fmt.Sscan(string(stat[bytes.LastIndexByte(stat, ')')+1:]), &state, &parent); err == nil {
			children[parent] = append(children[parent], pid)
		}
	}
	found := children[os.Getpid()]
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i]]...)
	}
	return found
}
