package plugin

import (
	"context"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"
	goplugin "github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"

	"github.com/xgbrun/xgbrun/internal/cluster/launch"
	"github.com/xgbrun/xgbrun/internal/cluster/shutdown"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/plugin/internal/pb"
)

const name = "runner"

// Handshake and Plugins configure a go-plugin client, for a host that manages its
// plugins itself. Dispense("runner") then gives a Runner, which is an Evaluator too.
func Handshake() goplugin.HandshakeConfig {
	return goplugin.HandshakeConfig{ProtocolVersion: 1, MagicCookieKey: "XGBRUN_PLUGIN", MagicCookieValue: name}
}

// Plugins goes with Handshake.
func Plugins() goplugin.PluginSet { return goplugin.PluginSet{name: &grpcPlugin{}} }

type grpcPlugin struct {
	goplugin.NetRPCUnsupportedPlugin
	server server
}

func (p *grpcPlugin) GRPCServer(_ *goplugin.GRPCBroker, s *grpc.Server) error {
	pb.RegisterRunnerServer(s, p.server)
	return nil
}

func (*grpcPlugin) GRPCClient(_ context.Context, _ *goplugin.GRPCBroker, conn *grpc.ClientConn) (any, error) {
	return client{pb.NewRunnerClient(conn)}, nil
}

// Serve makes the process a plugin, until its host closes it or is gone.
//
// On SIGTERM, each running call sends its last checkpoint and ends as a job.ErrorLost.
// The process then exits with code 1, within 5 s.
func Serve(runner Runner) {
	host := os.Getppid()
	// go-plugin lets a plugin outlive its host, so watch for a new parent. Workers end when their streams do.
	go func() {
		for os.Getppid() == host {
			time.Sleep(100 * time.Millisecond)
		}
		os.Exit(1)
	}()
	stopping, release := shutdown.OnSignal(func(string) {}, syscall.SIGTERM)
	goplugin.Serve(&goplugin.ServeConfig{
		HandshakeConfig: Handshake(), Logger: hclog.NewNullLogger(),
		Plugins:    goplugin.PluginSet{name: &grpcPlugin{server: server{runner: runner, stopping: stopping}}},
		GRPCServer: func(options []grpc.ServerOption) *grpc.Server { return newStoppingServer(stopping, options) },
	})
	if stopping.Err() != nil {
		os.Exit(1)
	}
	release()
}

// newStoppingServer returns a server that stops once stopping has ended and the host has got all that the runner's calls send.
func newStoppingServer(stopping context.Context, options []grpc.ServerOption) *grpc.Server {
	intercept := func(service any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
		if _, ours := service.(server); ours {
			return handle(service, stream)
		}
		// go-plugin's own streams never end by themselves, and would keep the server from stopping.
		ended := make(chan error, 1)
		go func() { ended <- handle(service, stream) }()
		select {
		case err := <-ended:
			return err
		case <-stopping.Done():
			return nil
		}
	}
	s := grpc.NewServer(append(options, grpc.ChainStreamInterceptor(intercept))...)
	context.AfterFunc(stopping, s.GracefulStop)
	return s
}

// Process is a running plugin.
type Process struct {
	Runner
	Evaluator
	client *goplugin.Client
}

// Start runs a command as a plugin, usually exec.Command("xgbrun", "plugin"). The plugin must be a direct child of this
// process, since it notices that its host is gone by getting another parent.
func Start(cmd *exec.Cmd) (*Process, error) {
	sockets, err := launch.SocketFolder()
	if err != nil {
		return nil, fault.From(err)
	}
	defer os.RemoveAll(sockets) //nolint:errcheck // An open connection outlives its socket file.
	cmd.Env = append(cmd.Environ(), goplugin.EnvUnixSocketDir+"="+sockets)
	p := &Process{client: goplugin.NewClient(&goplugin.ClientConfig{
		HandshakeConfig: Handshake(), Plugins: Plugins(), Cmd: cmd, SkipHostEnv: true,
		AllowedProtocols: []goplugin.Protocol{goplugin.ProtocolGRPC}, Logger: hclog.NewNullLogger(), Stderr: os.Stderr,
	})}
	if p.Runner, err = dispense(p.client); err != nil {
		p.Close()
		return nil, fault.Failed("%v did not start as a plugin: %v", cmd, err)
	}
	p.Evaluator = p.Runner.(Evaluator)
	return p, nil
}

func dispense(process *goplugin.Client) (Runner, error) {
	protocol, err := process.Client()
	if err != nil {
		return nil, err
	}
	if err := protocol.Ping(); err != nil { // This opens the connection, while the socket file still exists.
		return nil, err
	}
	runner, err := protocol.Dispense(name)
	if err != nil {
		return nil, err
	}
	return runner.(Runner), nil
}

// Close ends the plugin, and with it its workers.
func (p *Process) Close() { p.client.Kill() }
