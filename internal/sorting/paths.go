package sorting

import (
	"slices"
	"strings"
)

// ComparePaths is the order of files: name by name, each in natural order.
func ComparePaths(a, b string) int {
	return slices.CompareFunc(strings.Split(a, "/"), strings.Split(b, "/"), CompareNatural)
}
