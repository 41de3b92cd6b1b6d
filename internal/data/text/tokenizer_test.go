package text

import (
	"bytes"
	"encoding/csv"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/xgbrun/xgbrun/partition"
)

// The text is several buffers long, so that every kind of token meets the end of one.
func TestWhatEncodingCSVWritesComesBack(t *testing.T) {
	random, letters := rand.New(rand.NewPCG(1, 2)), []rune("a\",\n é")
	for _, crlf := range []bool{false, true} {
		rows := make([][]string, 200_000)
		for i := range rows {
			rows[i] = []string{"", "x", ""}
			for _, cell := range []int{0, 2} {
				for range random.IntN(4) {
					rows[i][cell] += string(letters[random.IntN(len(letters))])
				}
			}
		}
		var text bytes.Buffer
		writer := csv.NewWriter(&text)
		if writer.UseCRLF = crlf; writer.WriteAll(rows) != nil {
			t.Fatal("cannot write")
		}
		size, lines := text.Len(), bytes.Count(text.Bytes(), []byte("\n"))
		in := &tokenizer{in: &text, delimiter: ','}
		for i, want := range rows {
			got, err := in.next()
			sameTrimmed := func(a []byte, b string) bool { return bytes.Equal(a, bytes.TrimSpace([]byte(b))) }
			if err != nil || !slices.EqualFunc(got, want, sameTrimmed) {
				t.Fatalf("row %d: got %q, %v; want %q", i, got, err, want)
			}
		}
		if _, err := in.next(); !errors.Is(err, io.EOF) || in.offset != int64(size) || in.line != int64(lines) {
			t.Errorf("ended with %v at byte %d of %d, line %d of %d", err, in.offset, size, in.line, lines)
		}
	}
}

func TestKindsOfCells(t *testing.T) {
	for want, cells := range map[kind][]string{
		null: {"", "na", "NULL", "?", "#N/A", "NaN"}, truth: {"TRUE", "false"}, integer: {"0", "-12", "+7", "−3", "9223372036854775807"},
		fraction: {"1.", ".5", "1e5", "-1.5E-3", "inf", "-Infinity", "9223372036854775808"}, date: {"2024-02-29"},
		instant:    {"2024-01-31T10:00", "2024-01-31 10:00:00.5Z", "2024-01-31T10:00:00+0100"},
		nearNumber: {"1,5", "1 234", "12%", "€5", "(3.50)", "1_000"}, nearDate: {"2023-02-29", "31.01.2024", "1/2/24 10:00", "31-Jan-24"},
		word: {"-", ".", "e5", "1e", "0x10", "None", "A1", "10-20", "yes"},
	} {
		for _, cell := range cells {
			if got, _ := newCellParser(partition.TextFormat{}).classify([]byte(cell)); got != want {
				t.Errorf("%q is of kind %d, not %d", cell, got, want)
			}
		}
	}
}
