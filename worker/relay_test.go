package worker

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

// lateWriter takes longer over its first bytes than a program's children are waited for.
type lateWriter struct{ text strings.Builder }

func (w *lateWriter) Write(p []byte) (int, error) {
	if w.text.Len() == 0 {
		time.Sleep(childWait + time.Second/2)
	}
	return w.text.Write(p)
}

func TestASlowWriterGetsAllOfAProgramWhoseChildLivesOn(t *testing.T) {
	input, hold, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer input.Close()
	defer hold.Close() // This ends the child.
	// The output fits in a pipe, but not in one read.
	cmd := exec.Command("sh", "-c", "cat <&3 & head -c 60000 /dev/zero")
	cmd.ExtraFiles = []*os.File{input}
	var stdout lateWriter
	wait, err := startRelayed(cmd, &stdout, io.Discard)
	if err == nil {
		err = wait()
	}
	if got := stdout.text.String(); err != nil || !bytes.Equal([]byte(got), make([]byte, 60000)) {
		t.Errorf("got %d bytes, and the error %v", len(got), err)
	}
}
