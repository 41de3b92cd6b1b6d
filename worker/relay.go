package worker

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// childWait is how long the children of a program that has ended may keep its output open.
const childWait = time.Second

// startRelayed starts a program whose output goes to two writers. wait returns once the program has ended and all that it
// wrote is passed on, however slow the writers are. With exec.Cmd's own WaitDelay, a slow one would lose the end.
func startRelayed(cmd *exec.Cmd, stdout, stderr io.Writer) (wait func() error, err error) {
	var pipes []*os.File
	var relays sync.WaitGroup
	for target, writer := range map[*io.Writer]io.Writer{&cmd.Stdout: stdout, &cmd.Stderr: stderr} {
		pipe, programEnd, err := os.Pipe()
		if err != nil {
			return nil, err
		}
		defer programEnd.Close() // The program has a copy.
		*target = programEnd
		pipes = append(pipes, pipe)
		relays.Go(func() { relay(pipe, writer) })
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return func() error {
		err := cmd.Wait()
		for _, pipe := range pipes {
			_ = pipe.SetReadDeadline(time.Now().Add(childWait)) // It fails if the relay is done already.
		}
		relays.Wait()
		return err
	}, nil
}

// relay copies a pipe to its end. If its deadline comes first, it copies only what the pipe holds by then.
func relay(pipe *os.File, w io.Writer) {
	defer pipe.Close()
	if _, err := io.Copy(w, pipe); !errors.Is(err, os.ErrDeadlineExceeded) {
		return
	}
	_ = pipe.SetReadDeadline(time.Time{})
	if held, err := unix.IoctlGetInt(int(pipe.Fd()), unix.TIOCINQ); err == nil {
		_, _ = io.CopyN(w, pipe, int64(held))
	}
}
