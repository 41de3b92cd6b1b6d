package released

import (
	"fmt"
	"go/constant"
	"go/format"
	"go/types"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// declarations writes what other modules can see of a package, as Go source with empty function bodies.
type declarations struct {
	pkg  *types.Package
	body strings.Builder
	// names has the objects to declare: the exported ones, and then the unexported types that those mention.
	names []string
	// imports has the import path for each package name in the body.
	imports map[string]string
	// internal has the internal packages that are mentioned. Their marks hold an index into it.
	internal []*types.Package
	aliases  publicAliases
}

// publicAliases maps a type of an internal package to the alias that makes it public.
type publicAliases map[types.Type]*types.TypeName

func findPublicAliases(packages []*types.Package) publicAliases {
	found := publicAliases{}
	for _, pkg := range packages {
		for _, name := range pkg.Scope().Names() {
			alias, ok := pkg.Scope().Lookup(name).Type().(*types.Alias)
			if !ok || !alias.Obj().Exported() || alias.Obj().Pkg() != pkg {
				continue
			}
			target, ok := alias.Rhs().(*types.Named)
			if ok && target.Obj().Pkg() != nil && isInternal(target.Obj().Pkg().Path()) && found[target] == nil {
				found[target] = alias.Obj()
			}
		}
	}
	return found
}

// The qualifier marks names with these two words, for text to replace.
var (
	internalName = regexp.MustCompile(`\bINTERNAL(\d+)\.(\w+)`)
	ownName      = regexp.MustCompile(`\bOWN\.\w+`)
)

func declarationsOfPackage(pkg *types.Package, aliases publicAliases) (string, error) {
	d := &declarations{pkg: pkg, imports: map[string]string{}, aliases: aliases}
	for _, name := range pkg.Scope().Names() {
		if pkg.Scope().Lookup(name).Exported() {
			d.names = append(d.names, name)
		}
	}
	for i := 0; i < len(d.names); i++ { // The list grows meanwhile.
		d.declare(pkg.Scope().Lookup(d.names[i]))
	}
	var imports strings.Builder
	for name, path := range d.imports {
		fmt.Fprintf(&imports, "%s %q\n", name, path)
	}
	const layout = "package %s\n\nimport (\n%s)\n\ntype internalType struct{}\n\n%s"
	source, err := format.Source(fmt.Appendf(nil, layout, pkg.Name(), &imports, &d.body))
	return string(source), err
}

func (d *declarations) declare(object types.Object) {
	switch object := object.(type) {
	case *types.Const:
		d.declareConstant(object)
	case *types.Var:
		d.printf("var %s %s\n", object.Name(), d.text(object.Type()))
	case *types.Func:
		d.printf("func %s%s {}\n", object.Name(), strings.TrimPrefix(d.text(object.Type()), "func"))
	case *types.TypeName:
		d.declareType(object)
	}
}

func (d *declarations) declareConstant(c *types.Const) {
	value := c.Val().ExactString()
	if c.Val().Kind() == constant.Float { // The exact form is a fraction.
		number, _ := constant.Float64Val(c.Val())
		value = fmt.Sprintf("%#v", number)
	}
	kind := d.text(c.Type())
	if strings.HasPrefix(kind, "untyped ") {
		kind = ""
	}
	d.printf("const %s %s = %s\n", c.Name(), kind, value)
}

func (d *declarations) declareType(name *types.TypeName) {
	target := types.Unalias(name.Type())
	// An internal type is written out under the name of the alias that makes it public.
	if name.IsAlias() && d.aliases[target] != name {
		d.printf("type %s = %s\n", name.Name(), d.text(target))
		return
	}
	named := target.(*types.Named)
	var parameters, arguments []string
	for parameter := range named.TypeParams().TypeParams() {
		parameters = append(parameters, parameter.Obj().Name()+" "+d.text(parameter.Constraint()))
		arguments = append(arguments, parameter.Obj().Name())
	}
	d.printf("type %s%s %s\n", name.Name(), bracketed(parameters), d.underlying(named))

	ofValue := types.NewMethodSet(named)
	for selection := range types.NewMethodSet(types.NewPointer(named)).Methods() {
		method := selection.Obj()
		if !method.Exported() {
			continue
		}
		receiver := name.Name() + bracketed(arguments)
		if ofValue.Lookup(nil, method.Name()) == nil {
			receiver = "*" + receiver
		}
		d.printf("func (%s) %s%s {}\n", receiver, method.Name(), strings.TrimPrefix(d.text(method.Type()), "func"))
	}
}

func bracketed(items []string) string {
	if len(items) == 0 {
		return ""
	}
	return "[" + strings.Join(items, ", ") + "]"
}

// underlying leaves out a struct's unexported fields, but keeps whether it is comparable.
func (d *declarations) underlying(named *types.Named) string {
	structure, ok := named.Underlying().(*types.Struct)
	if !ok {
		return d.text(named.Underlying())
	}
	fields := d.fields(structure)
	if !types.Comparable(named) {
		fields = append(fields, "_ func()\n")
	}
	return "struct {\n" + strings.Join(fields, "") + "}"
}

func (d *declarations) fields(structure *types.Struct) []string {
	var lines []string
	for field := range structure.Fields() {
		switch {
		case field.Embedded(): // Even an unexported one can promote exported fields.
			lines = append(lines, d.text(field.Type())+"\n")
		case field.Exported():
			lines = append(lines, field.Name()+" "+d.text(field.Type())+"\n")
		}
	}
	return lines
}

// text writes a type as other modules see it.
func (d *declarations) text(t types.Type) string {
	text := internalName.ReplaceAllStringFunc(types.TypeString(t, d.qualify), d.publicName)
	return ownName.ReplaceAllStringFunc(text, func(marked string) string {
		name := strings.TrimPrefix(marked, "OWN.")
		if !slices.Contains(d.names, name) {
			d.names = append(d.names, name)
		}
		return name
	})
}

// publicName replaces a marked type of an internal package. Without an alias no other module can name such a type,
// so they all get one name, and are free to move.
func (d *declarations) publicName(marked string) string {
	parts := internalName.FindStringSubmatch(marked)
	index, _ := strconv.Atoi(parts[1])
	t := d.internal[index].Scope().Lookup(parts[2]).Type()
	if target := types.Unalias(t); target != t {
		return d.text(target)
	}
	if alias := d.aliases[t]; alias != nil {
		return d.qualify(alias.Pkg()) + "." + alias.Name()
	}
	return "internalType"
}

func (d *declarations) qualify(pkg *types.Package) string {
	if pkg == d.pkg {
		return "OWN"
	}
	if isInternal(pkg.Path()) {
		d.internal = append(d.internal, pkg)
		return fmt.Sprint("INTERNAL", len(d.internal)-1)
	}
	name := pkg.Name()
	for d.imports[name] != "" && d.imports[name] != pkg.Path() { // Two versions of Arrow have the same names.
		name += "_"
	}
	d.imports[name] = pkg.Path()
	return name
}

func (d *declarations) printf(format string, args ...any) { fmt.Fprintf(&d.body, format, args...) }

func isInternal(path string) bool { return slices.Contains(strings.Split(path, "/"), "internal") }
