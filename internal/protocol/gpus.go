package protocol

// FindGPUsRequest is the request of FindGPUs.
type FindGPUsRequest struct {
	// Several says that the worker will train together with others, which takes NCCL.
	Several bool
}

// FindGPUsReply is the reply to FindGPUs.
type FindGPUsReply struct {
	// UUIDs has the GPUs that the worker sees, in the order of CUDA's ordinals. If it can use none, Refusal says why.
	UUIDs   []string
	Refusal string
}

// UsesGPUs reports whether a task trains on GPUs, or checks that it could.
func UsesGPUs(task Task) bool {
	var train *Train
	switch task := task.(type) {
	case Train:
		train = &task
	case CV:
		train = &task.Train
	case Tune:
		train = &task.Train
	case Preview:
		train = task.Train
	case Function:
		train = task.Train
	}
	return train != nil && train.Params.OnCUDA()
}
