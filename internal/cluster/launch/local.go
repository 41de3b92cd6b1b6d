package launch

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"golang.org/x/sys/unix"
	"google.golang.org/grpc"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/resources/cores"
	"github.com/xgbrun/xgbrun/internal/transport/secure"
)

const (
	workerService  = "xgbrun.internal.Worker"
	parentVariable = "XGBRUN_PARENT"
	loaderVariable = "LD_LIBRARY_PATH"
	// hugePages makes glibc's malloc ask for transparent huge pages. In every round libxgboost copies the gradients
	// into a new buffer, and a single thread would wait for a page fault at every 4 KiB of that.
	tunablesVariable, hugePages = "GLIBC_TUNABLES", "glibc.malloc.hugetlb=1"
)

var handshake = plugin.HandshakeConfig{ProtocolVersion: 1, MagicCookieKey: roleVariable, MagicCookieValue: roleWorker}

// workerPlugin has one method, Attach: the stream between the driver and the worker.
type workerPlugin struct {
	plugin.NetRPCUnsupportedPlugin
	attach func(grpc.ServerStream) error
}

func (p *workerPlugin) GRPCServer(_ *plugin.GRPCBroker, server *grpc.Server) error {
	server.RegisterService(&grpc.ServiceDesc{ServiceName: workerService, Streams: []grpc.StreamDesc{duplex("Attach", p.attach)}}, nil)
	return nil
}

func (*workerPlugin) GRPCClient(_ context.Context, _ *plugin.GRPCBroker, conn *grpc.ClientConn) (any, error) {
	return conn, nil
}

// serveWorker runs work on the stream from the parent. It ends the process when that stream closes or the parent is gone.
func serveWorker(folder string, work func(io.ReadWriteCloser)) {
	die := func() {
		_ = os.RemoveAll(folder) // The parent does so too, unless it is gone.
		killGroup()
	}
	// go-plugin lets a child outlive its parent. A broken stream ends the worker, but the parent may die before there is one.
	parent, _ := strconv.Atoi(os.Getenv(parentVariable))
	sockets := os.Getenv(plugin.EnvUnixSocketDir)
	go func() {
		for os.Getppid() == parent {
			time.Sleep(250 * time.Millisecond)
		}
		removeSockets(sockets)
		die()
	}()
	plugin.Serve(&plugin.ServeConfig{
		HandshakeConfig: handshake, GRPCServer: plugin.DefaultGRPCServer, Logger: hclog.NewNullLogger(),
		Plugins: plugin.PluginSet{roleWorker: &workerPlugin{attach: func(call grpc.ServerStream) error {
			// Programs that this worker runs must not take themselves for workers.
			for _, name := range []string{
				roleVariable, slotVariable, parentVariable, plugin.EnvUnixSocketDir,
				"PLUGIN_MIN_PORT", "PLUGIN_MAX_PORT", "PLUGIN_PROTOCOL_VERSIONS",
			} {
				_ = os.Unsetenv(name)
			}
			if dir := os.Getenv(bundleVariable); dir != "" {
				dropFirst(loaderVariable, dir)
			}
			dropFirst(tunablesVariable, hugePages)
			stream, closed := accept(call)
			go work(stream)
			<-closed
			die()
			return nil
		}}},
	})
	die()
}

// killGroup ends the worker and all that it started. An orderly exit could hang in the library's destructors.
func killGroup() {
	if unix.Getpgrp() == os.Getpid() {
		_ = unix.Kill(0, unix.SIGKILL)
	}
	os.Exit(1)
}

// local starts workers as children of this process.
type local struct {
	binary   string
	slot     Slot
	listener net.Listener
}

func (local) Confirm()   {}
func (local) Err() error { return nil }
func (local) Close()     {}

func (l local) Start(ctx context.Context) (io.ReadWriteCloser, error) {
	sockets, err := SocketFolder()
	if err != nil {
		return nil, err
	}
	defer removeSockets(sockets) // An open connection needs no name.
	l.slot.Folder = sockets + "-" + rand.Text()
	slot, err := json.Marshal(l.slot)
	if err != nil {
		return nil, err
	}
	var inherited []*os.File
	if l.listener != nil {
		socket, err := l.listener.(*net.TCPListener).File()
		if err != nil {
			return nil, err
		}
		defer socket.Close()
		inherited = append(inherited, socket)
	}
	killsBefore := cores.MemoryKills()

	life, kill := context.WithCancel(context.Background())
	defer context.AfterFunc(ctx, kill)()
	cmd := l.command(life, string(slot), sockets, inherited)
	var stderr stderrTail
	client := plugin.NewClient(&plugin.ClientConfig{
		HandshakeConfig: handshake, Plugins: plugin.PluginSet{roleWorker: &workerPlugin{}}, Cmd: cmd, SkipHostEnv: true,
		AllowedProtocols: []plugin.Protocol{plugin.ProtocolGRPC}, Logger: hclog.NewNullLogger(), Stderr: &stderr,
	})
	stop := sync.OnceFunc(func() {
		kill()
		if cmd.Process != nil {
			_ = cmd.Cancel() // The worker may be gone, and its children not.
		}
		client.Kill()
		_ = os.RemoveAll(l.slot.Folder)
	})
	explain := func(error) error {
		stop()
		return errors.New(describeExit(cmd.ProcessState, cores.MemoryKills() > killsBefore, stderr.String()))
	}

	call, err := attach(life, client)
	if err == nil {
		return newByteStream(call, explain, stop), nil
	}
	exit := explain(err)
	switch {
	case cmd.Process == nil:
		return nil, fmt.Errorf("cannot start a worker: %w", err)
	case ctx.Err() != nil:
		return nil, fault.Lost("the worker did not start in time")
	case cmd.ProcessState != nil && !cmd.ProcessState.Exited():
		return nil, fault.Lost("%v", exit)
	}
	return nil, fmt.Errorf("%s did not start as a worker: %w", l.binary, exit)
}

// command returns the worker's process, which is killed with all its children when ctx ends.
func (l local) command(ctx context.Context, slot, sockets string, inherited []*os.File) *exec.Cmd {
	cmd := exec.CommandContext(ctx, l.binary)
	cmd.Env = append(os.Environ(), slotVariable+"="+slot, parentVariable+"="+strconv.Itoa(os.Getpid()),
		plugin.EnvUnixSocketDir+"="+sockets, secure.Variable+"=",
		"PLUGIN_CLIENT_CERT=", "PLUGIN_MULTIPLEX_GRPC=", plugin.EnvUnixSocketGroup+"=") // in case this process is a plugin itself
	cmd.ExtraFiles = inherited
	// The loader reads these lists at the start, so the worker can restore them for the programs that it runs.
	cmd.Env = append(cmd.Env, withFirst(tunablesVariable, hugePages)) // The user's own come later, and win.
	if dir := os.Getenv(bundleVariable); dir != "" {
		cmd.Env = append(cmd.Env, "XGBRUN_LIBXGBOOST="+dir, withFirst(loaderVariable, dir))
	}
	// In a process group of its own, the worker does not get the driver's Ctrl-C. SIGCONT wakes a stopped worker, so that
	// it sees that its parent is gone. The signal also comes when only the thread that started it ends, and is harmless then.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGCONT}
	cmd.Cancel = func() error { return unix.Kill(-cmd.Process.Pid, unix.SIGKILL) }
	return cmd
}

// withFirst returns NAME=VALUE for a variable that is a list with colons, with an item put in front.
func withFirst(name, item string) string {
	return name + "=" + strings.TrimSuffix(item+":"+os.Getenv(name), ":")
}

// dropFirst undoes withFirst in this process's environment.
func dropFirst(name, item string) {
	rest := strings.TrimPrefix(strings.TrimPrefix(os.Getenv(name), item), ":")
	if rest == "" {
		_ = os.Unsetenv(name)
		return
	}
	_ = os.Setenv(name, rest)
}

func attach(ctx context.Context, client *plugin.Client) (grpc.ClientStream, error) {
	protocol, err := client.Client()
	if err != nil {
		return nil, err
	}
	conn, err := protocol.Dispense(roleWorker)
	if err != nil {
		return nil, err
	}
	return conn.(*grpc.ClientConn).NewStream(ctx, anyDuplex, "/"+workerService+"/Attach")
}

// SocketFolder makes a private folder whose path leaves room for a socket's name.
func SocketFolder() (string, error) {
	parent := os.TempDir()
	if len(parent) > 60 {
		parent = "/tmp"
	}
	return os.MkdirTemp(parent, "xgbrun-")
}

func removeSockets(folder string) {
	sockets, _ := filepath.Glob(filepath.Join(folder, "plugin*"))
	for _, path := range append(sockets, folder) {
		_ = os.Remove(path)
	}
}

func describeExit(state *os.ProcessState, outOfMemory bool, stderr string) string {
	text := "the worker ended"
	if state != nil {
		status := state.Sys().(syscall.WaitStatus)
		switch {
		case !status.Signaled():
			text = fmt.Sprintf("the worker exited with status %d", status.ExitStatus())
		case status.Signal() == unix.SIGKILL && outOfMemory:
			text = "the kernel killed the worker for lack of memory; give it more, or tell it with --memory how much is free"
		default:
			text = fmt.Sprintf("the worker was killed (%s)", unix.SignalName(status.Signal()))
		}
	}
	if stderr != "" {
		text += ": " + stderr
	}
	return text
}
