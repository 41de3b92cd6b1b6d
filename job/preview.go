package job

// Preview is what a job would do.
type Preview struct {
	// Library is the version of libxgboost on the workers.
	Library string `json:"library"`
	// Objective is empty if it depends on the classes, which only the rows can tell.
	Objective string `json:"objective,omitempty"`
	// Rows counts the rows of Data, and ValidRows those of each validation set.
	Rows      int64            `json:"rows"`
	ValidRows map[string]int64 `json:"valid_rows,omitempty"`
	Columns   []PreviewColumn  `json:"columns,omitempty"`
	Workers   []PreviewWorker  `json:"workers"`
}

// PreviewColumn is a column of the data, and what it is for.
type PreviewColumn struct {
	Name string `json:"name"`
	// Holds says what its values are, as in "integers" or "text".
	Holds string `json:"holds"`
	// Role is "feature", "categorical feature", "unused", or one such as "label".
	Role string `json:"role"`
}

// PreviewWorker is a worker and its memory. Its Storage is empty if its rows would not fit.
type PreviewWorker struct {
	Worker
	// Memory estimates the bytes that it needs if no value is missing, and Allowance is what it may use.
	Memory    int64 `json:"memory"`
	Allowance int64 `json:"allowance"`
}
