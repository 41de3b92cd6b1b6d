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

func serveWorker(folder string, work func(io.ReadWriteCloser)) {
	die := func() {
		_ = os.RemoveAll(folder) // The parent does so too, unless it is gone.
		killGroup()
	}
	// go-plugin lets a child outlive its host. The stream covers that only once it is up.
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
				_ = os.Setenv(loaderVariable, strings.TrimPrefix(strings.TrimPrefix(os.Getenv(loaderVariable), dir), ":"))
			}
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

func (local) Close() {}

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
	memoryKills := cores.MemoryKills()

	life, kill := context.WithCancel(context.Background())
	defer context.AfterFunc(ctx, kill)()
	cmd := exec.CommandContext(life, l.binary)
	cmd.Env = append(os.Environ(), slotVariable+"="+string(slot), parentVariable+"="+strconv.Itoa(os.Getpid()),
		plugin.EnvUnixSocketDir+"="+sockets, secure.Variable+"=",
		"PLUGIN_CLIENT_CERT=", "PLUGIN_MULTIPLEX_GRPC=", plugin.EnvUnixSocketGroup+"=") // in case this process is a plugin itself
	cmd.ExtraFiles = inherited
	if dir := os.Getenv(bundleVariable); dir != "" {
		// The loader reads its path at the start, so the worker can restore it for the programs that it runs.
		cmd.Env = append(cmd.Env, "XGBRUN_LIBXGBOOST="+dir, loaderVariable+"="+strings.TrimSuffix(dir+":"+os.Getenv(loaderVariable), ":"))
	}
	// Its own group keeps Ctrl-C for the driver. SIGCONT lets a stopped worker see
	// that its parent is gone, and is harmless when only the thread that started it ends.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGCONT}
	cmd.Cancel = func() error { return unix.Kill(-cmd.Process.Pid, unix.SIGKILL) }
	var stderr lastWords
	client := plugin.NewClient(&plugin.ClientConfig{
		HandshakeConfig: handshake, Plugins: plugin.PluginSet{roleWorker: &workerPlugin{}}, Cmd: cmd, SkipHostEnv: true,
		AllowedProtocols: []plugin.Protocol{plugin.ProtocolGRPC}, Logger: hclog.NewNullLogger(), Stderr: &stderr,
	})
	stop := sync.OnceFunc(func() {
		if kill(); cmd.Process != nil {
			_ = cmd.Cancel() // The worker may be gone, and its children not.
		}
		client.Kill()
		_ = os.RemoveAll(l.slot.Folder)
	})
	explain := func(error) error {
		stop()
		return errors.New(describeExit(cmd.ProcessState, cores.MemoryKills() > memoryKills, stderr.String()))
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

func describeExit(state *os.ProcessState, outOfMemory bool, words string) string {
	text := "the worker ended"
	if state != nil {
		switch status := state.Sys().(syscall.WaitStatus); {
		case !status.Signaled():
			text = fmt.Sprintf("the worker exited with status %d", status.ExitStatus())
		case status.Signal() == unix.SIGKILL && outOfMemory:
			text = "the kernel killed the worker for lack of memory; give it more, or tell it with --memory how much is free"
		default:
			text = fmt.Sprintf("the worker was killed (%s)", unix.SignalName(status.Signal()))
		}
	}
	if words != "" {
		text += ": " + words
	}
	return text
}
