package launch

import (
	"cmp"
	"crypto/sha256"
	"debug/elf"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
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
	names, err := loaderNames(libraries)
	if err != nil {
		return nil, err
	}
	bundle := Bundle{{source: binary, name: "xgbrun"}}
	for i, path := range libraries {
		bundle = append(bundle, bundled{source: path, name: names[i]})
	}
	for _, files := range []Bundle{bundle[:1], bundle[1:]} {
		hash := sha256.New()
		for i := range files {
			size, err := files[i].copyTo(hash)
			if err != nil {
				return nil, err
			}
			files[i].size = size
			_, _ = fmt.Fprintf(hash, "%q %d", files[i].name, size)
		}
		for i := range files {
			files[i].folder = fmt.Sprintf("%x", hash.Sum(nil)[:16])
		}
	}
	return bundle, nil
}

// loaderNames returns the name under which each library is looked for. That is not always
// the name that it gives itself: conda may have libgomp.so.1 as a link to LLVM's libomp.so.
func loaderNames(paths []string) ([]string, error) {
	names := make([]string, len(paths))
	var needed []string
	for i, path := range paths {
		own, others, err := dynamicNames(path)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		names[i] = filepath.Base(cmp.Or(own, path))
		needed = append(needed, others...)
	}
	for i, path := range paths {
		link := slices.IndexFunc(needed, func(name string) bool { return sameFile(path, filepath.Join(filepath.Dir(path), name)) })
		switch {
		case strings.HasPrefix(names[i], "libxgboost"):
			names[i] = "libxgboost.so"
		case link >= 0:
			names[i] = filepath.Base(needed[link])
		}
	}
	return names, nil
}

// dynamicNames returns the name that a library gives itself, and those of the libraries that it needs.
func dynamicNames(path string) (own string, needed []string, err error) {
	f, err := elf.Open(path)
	if err != nil {
		return "", nil, err
	}
	defer f.Close()
	names, err := f.DynString(elf.DT_SONAME)
	if err == nil {
		needed, err = f.ImportedLibraries()
	}
	return cmp.Or(names...), needed, err
}

func sameFile(a, b string) bool {
	first, errFirst := os.Stat(a)
	second, errSecond := os.Stat(b)
	return errFirst == nil && errSecond == nil && os.SameFile(first, second)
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
		`whole() { [ -f "$1" ] && [ $(wc -c <"$1") -eq "$2" ]; }`,
		// get FOLDER NAME SIZE NUMBER asks the driver for a file, unless the cache has it. A file gets its name only when
		// it is whole, so several jobs may do this at once. A crash of the host may still cut it short, hence the check of its size.
		`get() { whole "$c/$1/$2" "$3" && return; (umask 077; mkdir -p "$c/$1") && t=$(mktemp "$c/$1/.XXXXXX") || exit 1; ` +
			`echo "` + needMarker + `$4"; head -c "$3" >"$t" && whole "$t" "$3" && ` +
			`chmod 700 "$t" && mv "$t" "$c/$1/$2" || { rm -f "$t"; exit 1; }; }`,
		`echo`, // ends any line that a login script left open
		`echo "` + helloMarker + `$(uname -sm)"`,
	}
	for i, file := range b {
		steps = append(steps, fmt.Sprintf("get %s %s %d %d", file.folder, shellescape.Quote(file.name), file.size, i))
	}
	if len(b) > 1 {
		steps = append(steps, fmt.Sprintf(`export %s="$c/%s"`, bundleVariable, b[1].folder))
	}
	steps = append(steps, fmt.Sprintf(`export %s=%s; exec "$c/%s/xgbrun"`, roleVariable, roleRelay, b[0].folder))
	return strings.Join(steps, "; ")
}
