package jobfile

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
)

var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// asYAML respells the strings of a file that is JSON, and returns any other as it is. YAML is nearly a superset of JSON,
// but it refuses some control characters, and the pairs of escapes in which Python writes an emoji.
func asYAML(text []byte) []byte {
	if !json.Valid(text) {
		return text
	}
	return jsonString.ReplaceAllFunc(text, func(literal []byte) []byte {
		var value string
		_ = json.Unmarshal(literal, &value) // It is part of valid JSON.
		return strconv.AppendQuoteToASCII(nil, value)
	})
}

var (
	// unquotedPattern finds a glob or a file of names whose first character means something else to YAML.
	unquotedPattern = regexp.MustCompile(`(?m)(?:[:-] +|[\[,] *)([*@])`)
	// partlyQuotedFilter finds a filter that starts with a quoted name, which YAML takes for the whole value.
	partlyQuotedFilter = regexp.MustCompile(`(?m)where: +"[^"\\\n]*" *[^\s#]`)
)

// explainSyntax adds the likely cause to an error of the YAML parser.
func explainSyntax(err error, text []byte) error {
	if partlyQuotedFilter.Match(text) {
		return fmt.Errorf(`%w; put the whole filter in quotes, as in where: '"unit price" > 3'`, err)
	}
	if match := unquotedPattern.FindSubmatch(text); match != nil {
		return fmt.Errorf("%w; a value that starts with %s needs quotes", err, match[1])
	}
	return err
}
