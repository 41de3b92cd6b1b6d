package partition

// TextFormat says how to read a CSV, TSV or LIBSVM file. The zero value reads most files. Where a file is ambiguous, the
// error names the setting that is needed.
type TextFormat struct {
	// Delimiter is one ASCII character, or "tab". The default is comma, semicolon, tab or |: whichever gives the most
	// rows the same number of cells.
	Delimiter string `json:"delimiter,omitempty"`
	// Decimal is "." or ",". Thousands, if set, may stand between groups of three digits.
	Decimal   string `json:"decimal,omitempty"`
	Thousands string `json:"thousands,omitempty"`
	// Encoding is a name such as "windows-1252" or "utf-16". The default is UTF-8, or UTF-16 after its byte order mark.
	Encoding string `json:"encoding,omitempty"`
	// SkipRows is the number of lines above the header.
	SkipRows int `json:"skip_rows,omitempty"`
	// Header, if set, says whether the first row names the columns. If it is false, they are f0, f1 and so on.
	Header *bool `json:"header,omitempty"`
	// Missing lists cells that mean a missing value, besides blanks, NA, N/A, #N/A, NaN, null and ?.
	// In a job it is the same as the job's own Missing, and so applies to every format.
	Missing []string `json:"missing,omitempty"`
	// Literal lists those of the words above that are to be read as they are written.
	Literal []string `json:"literal,omitempty"`
	// OneBased says that the indexes of LIBSVM files count from 1, as Spark writes them. Index 1 is then the feature f0.
	OneBased bool `json:"one_based,omitempty"`
}
