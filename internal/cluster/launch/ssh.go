package launch

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"al.essio.dev/pkg/shellescape"
	"golang.org/x/sys/unix"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/xgbrun/xgbrun/internal/fault"
)

// Lines that the far end prints before gRPC takes over. Any others come from login scripts.
const (
	helloMarker = "xgbrun:hello "
	needMarker  = "xgbrun:need "
	readyMarker = "xgbrun:ready"

	// bundleVariable names the folder of the libraries that were copied.
	bundleVariable = "XGBRUN_BUNDLE"
)

// What ssh says when trying again will not help.
var sshRefusal = regexp.MustCompile(`Permission denied|Host key verification failed|` +
	`Too many authentication failures|[Bb]ad configuration|invalid characters`)

func dialSSH(ctx, copying context.Context, destination string, options Options) (Host, error) {
	if _, host := RouteTo(destination); strings.ContainsAny(destination, "[]") && !strings.Contains(host, ":") {
		return nil, fault.Input("brackets are only for IPv6 addresses; list each host of a range")
	}
	session, err := startSSH(destination, "sh -c "+shellescape.Quote(options.Bundle.script()), options.Heartbeat)
	if err != nil {
		return nil, fmt.Errorf("cannot run ssh: %w", err)
	}
	defer context.AfterFunc(copying, session.stop)()
	answered := context.AfterFunc(ctx, session.stop)
	defer answered()
	if err := session.install(options.Bundle, answered); err != nil {
		session.stop()
		return nil, err
	}
	// Copying may have used up the time for the first answer.
	ctx, cancel := context.WithTimeout(copying, max(options.Heartbeat, 5*time.Second))
	defer cancel()
	return claim(ctx, session, insecure.NewCredentials(), options, func(error) error { return session.explain() })
}

// sshSession is a running ssh, as a connection.
type sshSession struct {
	pipeConn
	output *bufio.Reader
	cmd    *exec.Cmd
	stderr stderrTail
	stop   func()
}

func startSSH(destination, command string, heartbeat time.Duration) (*sshSession, error) {
	// Nobody can answer a prompt for each of many hosts. The keepalive ends an ssh whose driver and link are both gone.
	keepalive := fmt.Sprintf("ServerAliveInterval=%d", int(heartbeat.Seconds())+1)
	destination = strings.NewReplacer("[", "", "]", "").Replace(destination)
	s := &sshSession{cmd: exec.Command("ssh", "-T", "-o", "BatchMode=yes", "-o", keepalive, "--", destination, command)}
	s.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	s.cmd.Stderr = &s.stderr
	s.cmd.WaitDelay = 100 * time.Millisecond // A shared master connection outlives ssh, and keeps its pipes.
	input, err := s.cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	output, err := s.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := s.cmd.Start(); err != nil {
		return nil, err
	}
	s.stop = sync.OnceFunc(func() {
		_ = input.Close()
		defer time.AfterFunc(100*time.Millisecond, func() { _ = unix.Kill(-s.cmd.Process.Pid, unix.SIGKILL) }).Stop()
		_ = s.cmd.Wait()
	})
	s.output = bufio.NewReader(output)
	s.pipeConn = pipeConn{Reader: s.output, Writer: input, stop: s.stop}
	return s, nil
}

// install sends the files that the host's script asks for, until its agent is up. It calls answered at the script's first line.
func (s *sshSession) install(bundle Bundle, answered func() bool) error {
	for {
		line, err := s.output.ReadString('\n')
		if err != nil {
			return s.explain()
		}
		line = strings.TrimSpace(line)
		if line == readyMarker {
			return nil
		}
		if theirs, ok := strings.CutPrefix(line, helloMarker); ok {
			if ours := platform(); theirs != ours {
				return fault.Failed("the host is %s, but this xgbrun is built for %s; run an agent there instead", theirs, ours)
			}
			answered()
		}
		if number, ok := strings.CutPrefix(line, needMarker); ok {
			i, err := strconv.Atoi(number)
			if err != nil || i < 0 || i >= len(bundle) {
				return fault.Failed("the host asked for an unknown file: %q", line)
			}
			n, err := bundle[i].copyTo(s)
			if err != nil {
				return s.explain()
			}
			if n != bundle[i].size {
				return fault.Failed("%s changed while it was copied", bundle[i].source)
			}
		}
	}
}

func platform() string {
	var name unix.Utsname
	_ = unix.Uname(&name)
	return unix.ByteSliceToString(name.Sysname[:]) + " " + unix.ByteSliceToString(name.Machine[:])
}

// explain ends the session and says what went wrong with it.
func (s *sshSession) explain() error {
	s.stop()
	const sshFailed = 255 // Other codes are the remote command's.
	stderr := s.stderr.String()
	code := s.cmd.ProcessState.ExitCode()
	switch {
	case code == sshFailed && sshRefusal.MatchString(stderr):
		return fault.Failed("ssh must log in without asking anything, but said: %s", stderr)
	case code > 0 && code < 128:
		return fault.Failed("cannot start xgbrun there: %s", stderr)
	case stderr == "":
		return fault.Lost("the ssh connection broke, or was not answered")
	}
	return fault.Lost("%s", stderr)
}

// serveRelay is an agent for the one driver at the other end of standard input and output.
func serveRelay() error {
	var slot Slot
	if ends := strings.Fields(os.Getenv("SSH_CONNECTION")); len(ends) == 4 {
		// They are the address and port of the client, and then of the server.
		slot.Driver = ends[0]
		slot.Own = ends[2]
	}
	agent, err := NewAgent(AgentConfig{Slot: slot, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		return err
	}
	over := make(chan struct{})
	end := sync.OnceFunc(func() { close(over) })
	agent.released = end
	if _, err := io.WriteString(os.Stdout, readyMarker+"\n"); err != nil {
		return err
	}
	listener := make(oneConn, 1)
	listener <- pipeConn{Reader: os.Stdin, Writer: os.Stdout, stop: end}
	go func() { _ = agent.Serve(listener) }()
	<-over // Any worker that is left ends with its stream.
	return nil
}

// pipeConn is a pair of pipes, as gRPC wants it.
type pipeConn struct {
	io.Reader
	io.Writer
	stop func()
}

func (c pipeConn) Close() error {
	c.stop()
	return nil
}

func (pipeConn) LocalAddr() net.Addr              { return &net.UnixAddr{Name: "ssh"} }
func (pipeConn) RemoteAddr() net.Addr             { return &net.UnixAddr{Name: "ssh"} }
func (pipeConn) SetDeadline(time.Time) error      { return nil }
func (pipeConn) SetReadDeadline(time.Time) error  { return nil }
func (pipeConn) SetWriteDeadline(time.Time) error { return nil }

// oneConn is a listener that accepts what it holds, and then nothing.
type oneConn chan net.Conn

func (l oneConn) Accept() (net.Conn, error) { return <-l, nil }
func (oneConn) Close() error                { return nil }
func (oneConn) Addr() net.Addr              { return &net.UnixAddr{Name: "ssh"} }
