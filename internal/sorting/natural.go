// Package sorting has the two orders that package slices lacks: text as people number
// things, with part-2 before part-10, and float32 keys in linear time.
package sorting

import (
	"cmp"
	"strings"
)

// CompareNatural is a total order in which runs of digits compare as numbers, of any length.
func CompareNatural(a, b string) int {
	restA, restB := a, b
	for restA != "" && restB != "" {
		digitsA, digitsB := leadingDigits(restA), leadingDigits(restB)
		if digitsA == 0 || digitsB == 0 {
			if restA[0] != restB[0] {
				return cmp.Compare(restA[0], restB[0])
			}
			restA, restB = restA[1:], restB[1:]
			continue
		}
		if order := compareNumbers(restA[:digitsA], restB[:digitsB]); order != 0 {
			return order
		}
		restA, restB = restA[digitsA:], restB[digitsB:]
	}
	// The one that ends first comes first. Texts that differ only in leading zeros go by their bytes.
	return cmp.Or(cmp.Compare(len(restA), len(restB)), strings.Compare(a, b))
}

// compareNumbers compares two runs of digits by their value.
func compareNumbers(a, b string) int {
	a, b = strings.TrimLeft(a, "0"), strings.TrimLeft(b, "0")
	return cmp.Or(cmp.Compare(len(a), len(b)), strings.Compare(a, b))
}

// leadingDigits counts the digits that s starts with.
func leadingDigits(s string) int {
	n := 0
	for n < len(s) && '0' <= s[n] && s[n] <= '9' {
		n++
	}
	return n
}
