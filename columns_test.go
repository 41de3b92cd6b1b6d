package xgbrun

import (
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/xgbrun/xgbrun/internal/fault"
)

func expandNames(t *testing.T, content string) (Job, error) {
	t.Helper()
	t.Chdir(t.TempDir())
	if err := fault.All(os.WriteFile("names.txt", []byte(content), 0o666), os.Mkdir("id", 0o777)); err != nil {
		t.Fatal(err)
	}
	return expandNameFiles(t.Context(), Job{Features: []string{"a", "@names.txt", "@type", "@id", "@"}, Drop: []string{"@names.txt"}})
}

func TestFilesOfNamesAreReadAsPeopleSaveThem(t *testing.T) {
	const plain = "größe\nunit price\nuser.*\n@names.txt\n"
	windows := strings.ReplaceAll(plain, "\n", "\r\n")
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	names := []string{"größe", "unit price", "user.*", "@names.txt"}
	spaced := strings.ReplaceAll(plain, "\n", " \r\r\t")
	for _, content := range []string{plain, "\ufeff" + windows, utf16, spaced, strings.TrimSpace(plain)} {
		j, err := expandNames(t, content)
		want := slices.Concat([]string{"a"}, names, []string{"@type", "@id", "@"})
		if err != nil || !slices.Equal(j.Features, want) || !slices.Equal(j.Drop, names) {
			t.Errorf("%q gave %q and %q, with %v", content, j.Features, j.Drop, err)
		}
	}
}

func TestAFileWithoutNamesIsRefused(t *testing.T) {
	for content, want := range map[string]string{
		"": "has no names", "\ufeff \r\n": "has no names", "gr\xf6\xdfe": "is not plain text", "a\x00b\x00": "is not plain text",
	} {
		_, err := expandNames(t, content)
		if !fault.IsInput(err) || !strings.Contains(err.Error(), "names.txt: the file for --features "+want) {
			t.Errorf("%q gave %v", content, err)
		}
	}
}
