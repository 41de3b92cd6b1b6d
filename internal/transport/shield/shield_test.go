package shield

import (
	"net"
	"os"
	"os/exec"
	"testing"

	"golang.org/x/sys/unix"
)

// newSocket returns a socket that listens on loopback, and its port.
func newSocket(t *testing.T) (*os.File, int) {
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	file, err := listener.File()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = file.Close() })
	return file, listener.Addr().(*net.TCPAddr).Port
}

func deviceOf(t *testing.T, socket *os.File) string {
	device, err := unix.GetsockoptString(int(socket.Fd()), unix.SOL_SOCKET, unix.SO_BINDTODEVICE)
	if err != nil {
		t.Fatal(err)
	}
	return device
}

func TestOnlyTheNamedPortsAreTiedToLoopback(t *testing.T) {
	named, port := newSocket(t)
	other, _ := newSocket(t)
	if err := Ports(port); err != nil || deviceOf(t, named) != "lo" || deviceOf(t, other) != "" {
		t.Errorf("got %v, and the devices %q and %q", err, deviceOf(t, named), deviceOf(t, other))
	}
}

func TestASocketIsFoundInAChildForAsLongAsThatLives(t *testing.T) {
	socket, port := newSocket(t)
	child := exec.Command("sleep", "600")
	child.ExtraFiles = []*os.File{socket}
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	_ = socket.Close()
	if err := Ports(port); err != nil {
		t.Error(err)
	}
	_ = child.Process.Kill()
	_ = child.Wait()
	if Ports(port) == nil {
		t.Error("a port that nobody has was shielded")
	}
}
