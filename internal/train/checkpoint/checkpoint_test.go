package checkpoint

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/xgbrun/xgbrun/internal/modelfile/forest"
	"github.com/xgbrun/xgbrun/internal/modelfile/forest/foresttest"
	"github.com/xgbrun/xgbrun/job"
)

const formatOne = "../../../testdata/checkpoint-v1/round-000005.checkpoint"

func example(rounds int) *Checkpoint {
	c := &Checkpoint{Header: Header{
		Settings: map[string]string{"parameter eta": "0.1"}, Data: map[string]string{`column "größe"`: "#1f"},
		Shares: []int64{1 << 53, 1<<53 + 1},
	}}
	var trees []string
	for round := range rounds {
		c.History = append(c.History, job.Metrics{"valid": {"rmse": 1 / float64(round+3), "auc": math.NaN()}})
		trees = append(trees, fmt.Sprintf("\x00\xff tree %d", round))
	}
	c.Model = foresttest.Model(trees...)
	return c
}

func snapshotOf(t testing.TB, c *Checkpoint) Snapshot {
	t.Helper()
	model, err := forest.Parse(c.Model)
	if err != nil {
		t.Fatal(err)
	}
	return Snapshot{Header: c.Header, Model: model}
}

func encode(t testing.TB, c *Checkpoint) []byte {
	t.Helper()
	data, err := snapshotOf(t, c).Encode()
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func seal(body []byte) []byte {
	sum := sha256.Sum256(body)
	return slices.Concat(body, sum[:])
}

func unseal(data []byte) []byte { return slices.Clone(data[:len(data)-sha256.Size]) }

// assemble writes a file as the package comment describes it.
func assemble(format uint32, header, model string) []byte {
	body := binary.LittleEndian.AppendUint32([]byte("xgbrunCP"), format)
	return seal(append(binary.LittleEndian.AppendUint32(body, uint32(len(header))), header+model...))
}

func TestRoundTripIsExact(t *testing.T) {
	got, err := Decode(encode(t, example(7)))
	if diff := cmp.Diff(example(7), got, cmpopts.EquateNaNs()); err != nil || diff != "" || got.Round() != 7 {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
}

func TestFormatOneOpens(t *testing.T) {
	data, err := os.ReadFile(formatOne)
	if err != nil {
		t.Fatal(err)
	}
	c, err := Decode(data)
	if err != nil {
		t.Fatal(err)
	}
	got := fmt.Sprint(c.Round(), c.LibraryGradients, c.Shares, c.Settings["parameter max_depth"], c.History[4])
	if want := "5 true [60000 60000]3map[valid:map[auc:0.6536076300352162 logloss:0.475351650955528]]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if !bytes.HasPrefix(c.Model, []byte("{L")) || !bytes.HasSuffix(c.Model, []byte("}")) {
		t.Error("the model is not one UBJSON object")
	}
}

func TestFormatTwoSaysWhoseGradientsItHas(t *testing.T) {
	data, err := os.ReadFile(strings.Replace(formatOne, "-v1", "-v2", 1))
	if err != nil {
		t.Fatal(err)
	}
	c, err := Decode(data)
	if err != nil || c.Round() != 5 || c.LibraryGradients {
		t.Fatalf("got %+v, %v", c, err)
	}
	c.LibraryGradients = true
	if again, err := Decode(encode(t, c)); err != nil || !again.LibraryGradients {
		t.Errorf("the field was lost: %v", err)
	}
}

func TestUnusableFilesAreExplained(t *testing.T) {
	for want, data := range map[string][]byte{
		"a newer xgbrun wrote it, in format 5": assemble(5, "anything", ""),
		"it is cut short, or not a checkpoint": seal([]byte("some other kind of file")),
		"it holds no model":                    assemble(1, `{"history":[{}]}`, ""),
		"its list of parts makes no sense":     assemble(3, `{"history":[{}],"parts":{"files":[{"size":1,"sha256":"../x"}]}}`, "model"),
		"it holds no round":                    assemble(1, `{}`, "model"),
	} {
		if _, err := Decode(data); fmt.Sprint(err) != want || errors.Is(err, ErrNewer) != (data[8] == 5) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestEveryTearAndFlipIsNoticed(t *testing.T) {
	sound := encode(t, example(2))
	for at := range sound {
		flipped := slices.Clone(sound)
		flipped[at] ^= 1 << (at % 8)
		for _, data := range [][]byte{sound[:at], flipped} {
			// Damage to the version must not pass for a newer format, which would stop the job.
			if _, err := Decode(data); err == nil || errors.Is(err, ErrNewer) {
				t.Fatalf("damage at byte %d gave %v", at, err)
			}
		}
	}
}

// checkBody gives a body a valid checksum, so that the decoder looks into it.
// Whatever it accepts must be usable, and survive being stored again.
func checkBody(t *testing.T, body []byte) (accepted bool) {
	c, err := Decode(seal(body))
	if err != nil {
		return false
	}
	if c.Round() == 0 || len(c.Model) == 0 || !bytes.HasSuffix(body, c.Model) {
		t.Fatalf("%q gave %+v", body, c)
	}
	c.Model = example(1).Model // Only a model that package forest knows is ever stored again.
	again, err := Decode(encode(t, c))
	if diff := cmp.Diff(c, again, cmpopts.EquateNaNs(), cmpopts.EquateEmpty()); err != nil || diff != "" {
		t.Fatalf("%q: %v (-first +second):\n%s", body, err, diff)
	}
	return true
}

func FuzzDecode(f *testing.F) {
	f.Add(unseal(encode(f, example(2))))
	f.Add(unseal(assemble(1, `{"history":[null,{"a":null},{"a":{"b":null}}],"shares":[-1]}`, "model")))
	f.Add(unseal(assemble(2, "", "")))
	f.Add([]byte("xgbrunCP\x01\x00\x00\x00\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, body []byte) { checkBody(t, body) })
}

func TestDamageBehindAValidChecksum(t *testing.T) {
	random, sound, outcomes := rand.New(rand.NewPCG(1, 1)), encode(t, example(2)), map[bool]int{}
	for range 2000 {
		body := unseal(sound)
		body[random.IntN(len(body))] = byte(random.Uint32())
		outcomes[checkBody(t, body)]++
		checkBody(t, body[:random.IntN(len(body))])
	}
	if outcomes[true] < 100 || outcomes[false] < 100 {
		t.Errorf("the damage is one-sided: %v", outcomes)
	}
}

func TestChangesNamesWhatChanged(t *testing.T) {
	type m = map[string]string
	for _, c := range []struct {
		then, now m
		want      string
	}{
		{m{"eta": "1", "group": ""}, m{"eta": "1"}, ""},
		{m{"a": "#1", "eta": "1"}, m{"a": "#2", "eta": "2"}, "eta was 1 and is now 2; a changed"},
		{nil, m{"a": "#1", "eta": "2"}, "eta was not set and is now 2; a changed"},
		{m{"eta": "1"}, nil, "eta was 1 and is now not set"},
		{m{"a": ""}, m{"a": "#1"}, "a changed"},
		{
			m{"a": "#", "b": "#", "c": "#", "d": "#", "e": "#", "f": "#", "g": "#"}, m{},
			"a changed; b changed; c changed; d changed; e changed; and 2 more",
		},
	} {
		if got := Changes(c.then, c.now); got != c.want {
			t.Errorf("%v to %v gave %q, want %q", c.then, c.now, got, c.want)
		}
	}
}
