package chunks

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"testing"
	"testing/iotest"
)

var (
	errTransport = errors.New("the connection broke")
	errCodec     = errors.New("the data is malformed")
)

// readerOf returns a reader of the given chunks, after which Next fails with end.
func readerOf(end error, chunks ...string) *Reader {
	return &Reader{Next: func() ([]byte, error) {
		if len(chunks) == 0 {
			return nil, end
		}
		chunk := chunks[0]
		chunks = chunks[1:]
		return []byte(chunk), nil
	}}
}

func TestWriteSendsAllBytesInChunksOfBoundedSize(t *testing.T) {
	random := rand.NewChaCha8([32]byte{})
	for _, writes := range [][]int{{}, {0}, {1}, {Size}, {Size + 1}, {3, 0, 2*Size + 5, 7}} {
		var written, sent bytes.Buffer
		write := func(w io.Writer) error {
			for _, n := range writes {
				data := make([]byte, n)
				_, _ = random.Read(data)
				written.Write(data)
				if _, err := w.Write(data); err != nil {
					return err
				}
			}
			return nil
		}
		err := Write(write, func(chunk []byte) error {
			if len(chunk) == 0 || len(chunk) > Size {
				t.Errorf("writes of %v: a chunk has %d bytes", writes, len(chunk))
			}
			sent.Write(chunk)
			return nil
		})
		if err != nil || !bytes.Equal(sent.Bytes(), written.Bytes()) {
			t.Errorf("writes of %v: the %d bytes sent are not the %d written, or: %v", writes, sent.Len(), written.Len(), err)
		}
	}
}

func TestWriteReturnsTheFirstCauseOfAFailure(t *testing.T) {
	for _, c := range []struct {
		name                    string
		bytes, wantSends        int
		writeErr, sendErr, want error
	}{
		{name: "the encoder fails", bytes: 1, writeErr: errCodec, want: errCodec},
		{name: "the last send fails", bytes: 1, sendErr: errTransport, wantSends: 1, want: errTransport},
		{name: "the encoder ignores a failed send", bytes: 3 * Size, sendErr: errTransport, wantSends: 1, want: errTransport},
		{
			name: "the encoder has its own error for a failed send", bytes: 3 * Size,
			writeErr: errCodec, sendErr: errTransport, wantSends: 1, want: errTransport,
		},
	} {
		sends := 0
		write := func(w io.Writer) error {
			_, _ = w.Write(make([]byte, c.bytes))
			return c.writeErr
		}
		err := Write(write, func([]byte) error {
			sends++
			return c.sendErr
		})
		if !errors.Is(err, c.want) || sends != c.wantSends {
			t.Errorf("%s: got %v after %d sends, want %v after %d", c.name, err, sends, c.want, c.wantSends)
		}
	}
}

func TestReaderJoinsChunks(t *testing.T) {
	if err := iotest.TestReader(readerOf(io.EOF, "", "one ", "", "two three", " "), []byte("one two three ")); err != nil {
		t.Error(err)
	}
}

func TestReaderGivesTheDataBeforeAnErrorAndThenAsksNoMore(t *testing.T) {
	calls := 0
	reader := &Reader{Next: func() ([]byte, error) {
		calls++
		return []byte("last"), errTransport
	}}
	got, err := io.ReadAll(iotest.OneByteReader(reader))
	if string(got) != "last" || !errors.Is(err, errTransport) {
		t.Errorf("got %q and %v", got, err)
	}
	if n, err := reader.Read(make([]byte, 1)); n != 0 || !errors.Is(err, errTransport) || calls != 1 {
		t.Errorf("a further read gave %d bytes and %v, after %d calls of Next", n, err, calls)
	}
}

func TestCausePrefersTheErrorOfTheTransport(t *testing.T) {
	for _, c := range []struct{ end, decoderErr, want error }{
		{errTransport, errCodec, errTransport},
		{io.EOF, errCodec, errCodec},
		{errTransport, nil, nil},
	} {
		reader := readerOf(c.end, "data")
		_, _ = io.ReadAll(reader)
		if got := reader.Cause(c.decoderErr); !errors.Is(got, c.want) {
			t.Errorf("Next ended with %v and the decoder with %v: got %v, want %v", c.end, c.decoderErr, got, c.want)
		}
	}
	if got := readerOf(errTransport).Cause(errCodec); !errors.Is(got, errCodec) {
		t.Errorf("before Next has failed: got %v", got)
	}
}
