package released

import (
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/exp/apidiff"
)

const (
	owner  = "github.com/xgbrun/"
	module = owner + "xgbrun"
)

// sources has one file of Go for each import path.
type sources map[string]string

// sourceImporter type-checks the packages that it has a source for, and leaves the others to a fallback.
type sourceImporter struct {
	sources  sources
	fallback types.Importer
	checked  map[string]*types.Package
}

func importFrom(s sources, fallback types.Importer) types.Importer {
	return sourceImporter{sources: s, fallback: fallback, checked: map[string]*types.Package{}}
}

func (i sourceImporter) Import(path string) (*types.Package, error) {
	if pkg, ok := i.checked[path]; ok {
		return pkg, nil
	}
	source, ok := i.sources[path]
	if !ok {
		return i.fallback.Import(path)
	}
	positions := token.NewFileSet()
	file, err := parser.ParseFile(positions, path, source, parser.SkipObjectResolution)
	if err != nil {
		return nil, err
	}
	config := types.Config{Importer: i, IgnoreFuncBodies: true}
	pkg, err := config.Check(path, positions, []*ast.File{file}, nil)
	if err != nil {
		return nil, err
	}
	i.checked[path] = pkg
	return pkg, nil
}

// compiled returns an importer for the module and its dependencies, and the paths of the module's public packages.
func compiled(t *testing.T) (types.Importer, []string) {
	t.Helper()
	// Programs have no API, and packages that are only tests have no files.
	libraries := goList(t, "-f", `{{if and (ne .Name "main") (or .GoFiles .CgoFiles)}}{{.ImportPath}}{{end}}`, module+"/...")
	public := slices.DeleteFunc(libraries, isInternal)
	files := map[string]string{}
	for _, line := range goList(t, append([]string{"-export", "-deps", "-f", "{{.ImportPath}} {{.Export}}"}, public...)...) {
		path, file, _ := strings.Cut(line, " ")
		files[path] = file
	}
	open := func(path string) (io.ReadCloser, error) { return os.Open(files[path]) }
	return importer.ForCompiler(token.NewFileSet(), "gc", open), public
}

func goList(t *testing.T, args ...string) []string {
	t.Helper()
	command := exec.Command("go", append([]string{"list"}, args...)...)
	command.Stderr = t.Output()
	printed, err := command.Output()
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(strings.TrimSpace(string(printed)), "\n")
}

func mustImport(t *testing.T, from types.Importer, path string) *types.Package {
	t.Helper()
	pkg, err := from.Import(path)
	if err != nil {
		t.Fatal(err)
	}
	return pkg
}

func apiOf(t *testing.T, from types.Importer, paths ...string) sources {
	t.Helper()
	var packages []*types.Package
	for _, path := range paths {
		packages = append(packages, mustImport(t, from, path))
	}
	aliases := findPublicAliases(packages)
	api := sources{}
	for _, pkg := range packages {
		source, err := declarationsOfPackage(pkg, aliases)
		if err != nil {
			t.Fatal(pkg.Path(), err)
		}
		api[pkg.Path()] = source
	}
	return api
}

// breaks lists the changes that apidiff finds incompatible.
func breaks(t *testing.T, released, present sources, dependencies types.Importer) []string {
	t.Helper()
	load := func(api sources) *apidiff.Module {
		loaded := &apidiff.Module{Path: module}
		from := importFrom(api, dependencies)
		for _, path := range slices.Sorted(maps.Keys(api)) {
			loaded.Packages = append(loaded.Packages, mustImport(t, from, path))
		}
		return loaded
	}
	before, after := load(released), load(present)
	var messages []string
	for _, old := range before.Packages {
		for _, pkg := range after.Packages {
			if pkg.Path() == old.Path() {
				messages = append(messages, narrowedConstraints(old, pkg)...)
			}
		}
	}
	for _, change := range apidiff.ModuleChanges(before, after).Changes {
		if !change.Compatible {
			messages = append(messages, change.Message)
		}
	}
	return messages
}

// narrowedConstraints lists the generic functions that take fewer types than they did, which apidiff does not notice.
func narrowedConstraints(before, after *types.Package) (messages []string) {
	for _, name := range before.Scope().Names() {
		old, wasFunction := before.Scope().Lookup(name).(*types.Func)
		present, isFunction := after.Scope().Lookup(name).(*types.Func)
		if !wasFunction || !isFunction {
			continue
		}
		was, is := old.Signature().TypeParams(), present.Signature().TypeParams()
		for i := range min(was.Len(), is.Len()) {
			if !types.Satisfies(was.At(i), is.At(i).Underlying().(*types.Interface)) {
				messages = append(messages, fmt.Sprintf("%s: %s takes fewer types", name, is.At(i)))
			}
		}
	}
	return messages
}

// The record has a file for each package, with dots for slashes: go/xgbrun.partition.files.txt.
var apiRecord = filepath.Join(records, "go")

func readAPI(t *testing.T) sources {
	t.Helper()
	entries, err := os.ReadDir(apiRecord)
	if err != nil {
		t.Fatal(err)
	}
	api := sources{}
	for _, entry := range entries {
		source, err := os.ReadFile(filepath.Join(apiRecord, entry.Name()))
		if err != nil {
			t.Fatal(err)
		}
		api[owner+strings.ReplaceAll(strings.TrimSuffix(entry.Name(), ".txt"), ".", "/")] = string(source)
	}
	return api
}

func writeAPI(t *testing.T, api sources) {
	t.Helper()
	for path, source := range api {
		name := strings.ReplaceAll(strings.TrimPrefix(path, owner), "/", ".") + ".txt"
		if err := os.WriteFile(filepath.Join(apiRecord, name), []byte(source), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

func TestTheGoAPIIsNotBroken(t *testing.T) {
	dependencies, public := compiled(t)
	present := apiOf(t, dependencies, public...)
	for _, message := range breaks(t, readAPI(t), present, dependencies) {
		t.Error(message)
	}
	if recording && !t.Failed() {
		writeAPI(t, present)
	}
	if _, ok := readAPI(t)[module]; !ok {
		t.Error("the record lacks the root package")
	}
}

func TestWhichChangesBreakTheAPI(t *testing.T) {
	const released = `
		const Limit = 3
		type Plan struct { Twins []inner.%[1]s; Rows int; cache map[int]int }
		func (Plan) Size() int
		type Key struct { Name string; hash int }
		type Source interface { Read() error }
		type Option func(*options)
		type options struct{}
		func Build[T int | string](inner.%[1]s, T, ...Option) {}`
	api := func(internalPath, typeName, body string) sources {
		code := sources{
			internalPath: fmt.Sprintf("package a; type %s struct{}", typeName),
			module:       fmt.Sprintf("package xgbrun; import inner %q;", internalPath) + fmt.Sprintf(body, typeName),
		}
		return apiOf(t, importFrom(code, nil), module)
	}
	before := api(module+"/internal/a", "Set", released)

	// In each case the internal type also moves and gets another name.
	for _, c := range []struct{ from, to, broken string }{
		{"Rows int", "Rows, Columns int", ""},
		{"cache map[int]int", "other []string", ""},
		{"options", "settings", ""},
		{"Rows int", "rows int", "Plan.Rows: removed"},
		{"[]inner.%[1]s", "*inner.%[1]s", "Plan.Twins: changed"},
		{"[]inner.%[1]s", "[]string", "changed"},
		{"(Plan) Size", "(*Plan) Size", "Plan.Size: removed"},
		{"hash int", "hash []int", "Key: old is comparable, new is not"},
		{"Read() error", "Read() error; Close()", "Source.Close: added"},
		{"Limit = 3", "Limit = 4", "Limit: value changed"},
		{"int | string", "int", "Build: T takes fewer types"},
		{"int | string", "int | string | bool", ""},
		{", ...Option", "", "Build: changed"},
	} {
		after := api(module+"/internal/group/a", "Group", strings.ReplaceAll(released, c.from, c.to))
		got := strings.Join(breaks(t, before, after, nil), "\n")
		if (got == "") != (c.broken == "") || !strings.Contains(got, c.broken) {
			t.Errorf("from %q to %q: got %q, want %q", c.from, c.to, got, c.broken)
		}
	}
	if got := breaks(t, before, sources{}, nil); len(got) != 1 {
		t.Errorf("a removed package gave %q", got)
	}
}

func TestATypeMayBecomeAnAliasOfAnInternalOne(t *testing.T) {
	const (
		low, high, inner = module + "/low", module + "/high", module + "/internal/inner"

		definitions = `
			type Field string
			const Label Field = "label"
			type Categories struct { Text []string }
			func (Categories) Len() int
			type Feature struct { Name string; Categories Categories }`
		aliases = `
			type Field = inner.Field
			const Label = inner.Label
			type Categories = inner.Categories
			type Feature = inner.Feature`
	)
	before := apiOf(t, importFrom(sources{
		low:  "package low;" + definitions,
		high: fmt.Sprintf("package high; import %q; func Build([]low.Feature, low.Field) {}", low),
	}, nil), low, high)

	for _, c := range []struct{ from, to, broken string }{
		{"Name string", "Name, Unit string", ""},
		{"Name string", "name string", "Feature.Name: removed"},
		{"Categories Categories", "Categories []string", "Feature.Categories: changed"},
		{"Len() int", "Size() int", "Categories.Len: removed"},
		{`"label"`, `"target"`, "Label: value changed"},
	} {
		after := apiOf(t, importFrom(sources{
			inner: "package inner;" + strings.ReplaceAll(definitions, c.from, c.to),
			low:   fmt.Sprintf("package low; import %q;", inner) + aliases,
			high:  fmt.Sprintf("package high; import %q; func Build([]inner.Feature, inner.Field) {}", inner),
		}, nil), low, high)
		got := strings.Join(breaks(t, before, after, nil), "\n")
		if (got == "") != (c.broken == "") || !strings.Contains(got, c.broken) {
			t.Errorf("from %q to %q: got %q, want %q", c.from, c.to, got, c.broken)
		}
	}
}
