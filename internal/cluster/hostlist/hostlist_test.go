package hostlist

import (
	"encoding/binary"
	"errors"
	"os"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"

	"github.com/xgbrun/xgbrun/job"
)

func readText(t *testing.T, text string) ([]job.Host, error) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile("cluster", []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
	return Read("cluster")
}

func wide(order binary.AppendByteOrder, text string) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

func TestWaysToSaveOneList(t *testing.T) {
	want := []job.Host{{Address: "node-a", Slots: 2}, {Address: "node-b", Slots: 1}}
	for name, text := range map[string]string{
		"Open MPI":           "node-a slots=2 max_slots=8\nnode-b slots=1\n",
		"only a limit":       "node-a max-slots=2\nnode-b\n",
		"a line for a slot":  "node-a\nnode-b\nnode-a",
		"comments":           "# rack 1, row 2\n\nnode-a slots=2 # big, new\n#node-c\nnode-b#old\n",
		"spaces":             "\t node-a \t slots = 2 \n \nnode-b\u00a0count=1",
		"commas":             "node-a slots=2, node-b,\n",
		"CRLF":               "node-a slots=2\r\nnode-b\r\n",
		"CR":                 "node-a slots=2\rnode-b\r",
		"BOM":                "\ufeffnode-a slots=2\r\nnode-b\r\n",
		"two files with BOM": "\ufeffnode-a slots=2\r\n\ufeffnode-b\r\n",
		"pasted from a page": "node-a\u200b slots=2\nnode-b\u200e\n",
		"UTF-16":             wide(binary.LittleEndian, "\ufeffnode-a slots=2\r\nnode-b\r\n"),
		"big-endian UTF-16":  wide(binary.BigEndian, "\ufeffnode-a slots=2\nnode-b"),
		"Latin-1 comment":    "node-a slots=2 # gr\xf6\xdfer\nnode-b",
	} {
		got, err := readText(t, text)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v (-want +got):\n%s", name, err, diff)
		}
	}
}

func TestACommaListTakesEveryKindOfAddress(t *testing.T) {
	got, err := Read("localhost,me@node-a cores=8 node=rack,node-b:7070 bind=192.0.2.1 advertise=outside,[::1]:7070,2001:db8::7")
	want := []job.Host{
		{Address: "localhost", Slots: 1},
		{Address: "me@node-a", Slots: 1, Cores: 8, Node: "rack"},
		{Address: "node-b:7070", Slots: 1, Bind: "192.0.2.1", Advertise: "outside"},
		{Address: "[::1]:7070", Slots: 1},
		{Address: "2001:db8::7", Slots: 1},
	}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
}

func expectError(t *testing.T, err error, want string) {
	t.Helper()
	if input, ok := errors.AsType[*job.Error](err); !ok || input.Kind != job.ErrorInput || !strings.HasPrefix(err.Error(), want) {
		t.Errorf("got %v, want %s", err, want)
	}
}

func TestMistakesNameTheirLine(t *testing.T) {
	for text, want := range map[string]string{
		"# nothing\n":      "the worker list names no host",
		"a\r\nb slot=2":    `line 2: unknown option "slot=2"; did you mean "slots"?`,
		"a b":              `line 1: unknown option "b"; a host takes slots=`,
		"a slots=0":        `line 1: slots must be a whole number of at least 1, not "0"`,
		"a cores=two":      `line 1: cores must be a whole number of at least 1, not "two"`,
		"a, slots=2":       "line 1: slots=2 must follow a host",
		"a\n\nb:4":         "line 3: 4 is not an agent's port; for several workers on a host, write b slots=N",
		"a:70000":          "line 1: 70000 is not an agent's port",
		"PK\x03\x04\x14":   "line 1: it is not plain text",
		"gr\xf6\xdfer":     "line 1: it is not plain text",
		"a\x00\n\x00b\x00": "line 1: it is not plain text",
	} {
		_, err := readText(t, text)
		expectError(t, err, "cluster: "+want)
	}
}

func TestAMissingFileIsNotTakenForAHost(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, name := range []string{"hosts", "hostfile", "workers.txt", "./cluster"} {
		_, err := Read(name)
		expectError(t, err, name+": cannot read the worker list: no such file")
	}
}
