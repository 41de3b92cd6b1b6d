package ubjson

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// long is the start of a length below 256, as libxgboost writes it.
const long = "L\x00\x00\x00\x00\x00\x00\x00"

// document is {"name": "}", "ids": [1, 258], "more": [true, {"x": 1.5}]}.
const document = "{" +
	long + "\x04name" + "S" + long + "\x01}" +
	long + "\x03ids" + "[$I#" + long + "\x02" + "\x00\x01\x01\x02" +
	long + "\x04more" + "[#" + long + "\x02" + "T" + "{" + long + "\x01x" + "d\x3f\xc0\x00\x00" + "}" +
	"}"

func parse(t *testing.T, text string) Value {
	t.Helper()
	root, ok := Parse([]byte(text))
	if !ok {
		t.Fatalf("%q was refused", text)
	}
	return root
}

func TestADocumentIsTakenApartAndPutTogetherAgain(t *testing.T) {
	root := parse(t, document)
	want := Value{Marker: '{', Keys: []string{"name", "ids", "more"}, Items: []Value{
		{Marker: 'S', Data: []byte("}")},
		{Marker: '[', Type: 'I', Data: []byte{0, 1, 1, 2}},
		{Marker: '[', Items: []Value{
			{Marker: 'T', Data: []byte{}},
			{Marker: '{', Keys: []string{"x"}, Items: []Value{{Marker: 'd', Data: []byte{0x3f, 0xc0, 0, 0}}}},
		}},
	}}
	if diff := cmp.Diff(want, root); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if got := string(root.Append(nil)); got != document {
		t.Errorf("it came back as %q", got)
	}
}

func TestWalkVisitsEveryValueInOrder(t *testing.T) {
	root := parse(t, document)
	var markers []byte
	root.Walk(func(v *Value) { markers = append(markers, v.Marker) })
	if string(markers) != "{S[[T{d" {
		t.Errorf("it visited %s", markers)
	}
}

func TestAChangedMemberGetsItsNewLength(t *testing.T) {
	root := parse(t, document)
	if got := root.Get("x"); got != nil {
		t.Errorf("a member of an inner object was found: %v", got)
	}
	ids := root.Get("ids")
	ids.Data = append(ids.Data, 0, 9)
	want := strings.Replace(document, "\x02\x00\x01\x01\x02", "\x03\x00\x01\x01\x02\x00\x09", 1)
	if got := string(root.Append(nil)); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestShortLengthsAndArraysWithoutACountAreRead(t *testing.T) {
	root := parse(t, "{i\x01a[U\x07Z]}")
	const want = "{" + long + "\x01a[#" + long + "\x02U\x07Z}"
	if got := string(root.Append(nil)); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestWhatIsNotAWholeObjectIsRefused(t *testing.T) {
	broken := []string{
		"[]",
		`{"JSON": 1}`,
		"{i\x01a?}",
		"{i\x01a[$dL}",
		"{i\x01aSL\xff\xff\xff\xff\xff\xff\xff\xff}",
		"{i\x01a[#L\x00\x00\x00\x7f\xff\xff\xff\xff}",
		"{i\x01a" + strings.Repeat("[", 100) + strings.Repeat("]", 100) + "}",
	}
	for n := range len(document) {
		broken = append(broken, document[:n])
	}
	for _, text := range broken {
		if _, ok := Parse([]byte(text)); ok {
			t.Errorf("%q passed", text)
		}
	}
}

// FuzzParse checks that a document which is read is written again in a form that reads the same.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{document, "{i\x01a[U\x07Z]}", "{i\x01a[$\x00#i\x00}", "{i\x01a[$Z#i\x01}", "{i\x01aS\x00}"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		first, ok := Parse(data)
		if !ok {
			return
		}
		if diff := cmp.Diff(first, parse(t, string(first.Append(nil)))); diff != "" {
			t.Errorf("(-first +second):\n%s", diff)
		}
	})
}
