package launch

import (
	"crypto/sha256"
	"debug/elf"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// Bundle is the files that make a host a worker: the executable, then libxgboost and what it needs.
type Bundle []bundled

type bundled struct {
	source string
	size   int64
	// folder, named for the contents, and name give its place in the host's cache.
	folder, name string
}

// NewBundle describes an executable and its libraries. They get separate folders,
// so that a new executable does not mean copying the libraries again.
func NewBundle(binary string, libraries []string) (Bundle, error) {
	bundle := Bundle{{source: binary, name: "xgbrun"}}
	for _, path := range libraries {
		name, err := loaderName(path)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		bundle = append(bundle, bundled{source: path, name: name})
	}
	for _, files := range []Bundle{bundle[:1], bundle[1:]} {
		hash := sha256.New()
		for i := range files {
			size, err := files[i].copyTo(hash)
			if err != nil {
				return nil, err
			}
			files[i].size = size
		}
		for i := range files {
			files[i].folder = fmt.Sprintf("%x", hash.Sum(nil)[:16])
		}
	}
	return bundle, nil
}

// loaderName returns the name under which a library is looked for.
func loaderName(path string) (string, error) {
	if strings.HasPrefix(filepath.Base(path), "libxgboost") {
		return "libxgboost.so", nil
	}
	f, err := elf.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	names, err := f.DynString(elf.DT_SONAME)
	return filepath.Base(append(names, path)[0]), err
}

func (b bundled) copyTo(w io.Writer) (int64, error) {
	f, err := os.Open(b.source)
	if err != nil {
		return 0, err
	}
	defer f.Close()
	return io.Copy(w, f)
}

// script is what a host runs: it asks for the files that it lacks, then becomes
// an agent. It is one line, because the login shell that passes it to sh may be csh.
func (b Bundle) script() string {
	steps := []string{
		`c="${XDG_CACHE_HOME:-$HOME/.cache}/xgbrun"`,
		// A file gets its name only when it is whole, so jobs may do this at the same time.
		`get() { [ -f "$c/$1/$2" ] && return; mkdir -p "$c/$1" && t=$(mktemp "$c/$1/.XXXXXX") || exit 1; ` +
			`echo "` + needMarker + `$4"; head -c "$3" >"$t" && [ $(wc -c <"$t") -eq "$3" ] && chmod 700 "$t" && mv "$t" "$c/$1/$2" || { rm -f "$t"; exit 1; }; }`,
		`echo`, // ends any line that a login script left open
		`echo "` + helloMarker + `$(uname -sm)"`,
	}
	for i, file := range b {
		steps = append(steps, fmt.Sprintf("get %s %s %d %d", file.folder, quote(file.name), file.size, i))
	}
	if len(b) > 1 {
		steps = append(steps, fmt.Sprintf(`export %s="$c/%s"`, bundleVariable, b[1].folder))
	}
	return strings.Join(append(steps, fmt.Sprintf(`export %s=%s; exec "$c/%s/xgbrun"`, roleVariable, roleRelay, b[0].folder)), "; ")
}

func quote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }
