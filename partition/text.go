package partition

// TextFormat settles what a CSV or TSV file leaves open. The zero value reads most
// files, and gives an error that names the setting where it cannot be sure.
type TextFormat struct {
	// Delimiter is one ASCII character, or "tab". The default is the one of , ; tab | that gives even rows.
	Delimiter string `json:"delimiter,omitempty"`
	// Decimal is "." or ",". Thousands, if set, may stand between groups of three digits.
	Decimal   string `json:"decimal,omitempty"`
	Thousands string `json:"thousands,omitempty"`
	// Encoding is a name such as "windows-1252" or "utf-16". The default is UTF-8.
	Encoding string `json:"encoding,omitempty"`
	// SkipRows is the number of lines above the header.
	SkipRows int `json:"skip_rows,omitempty"`
	// Header, if set, says whether the first row names the columns. Otherwise they are f0, f1 and so on.
	Header *bool `json:"header,omitempty"`
	// Missing lists more cells that mean missing. Literal lists those that do not, of NA, N/A, #N/A, NaN, null and ?.
	Missing []string `json:"missing,omitempty"`
	Literal []string `json:"literal,omitempty"`
}
