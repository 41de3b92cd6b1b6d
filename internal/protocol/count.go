package protocol

// Counts has the rows that the job's filters leave in some blocks, under keys that only workers read.
type Counts = map[string][]int64

// CountRequest names the worker's part, out of so many parts. Skimmed is as in OpenRequest.
type CountRequest struct {
	Skimmed     map[string][]byte
	Part, Parts int
}

// CountReply has what the worker has counted. It leaves out what it could not, for Open to find the reason.
type CountReply struct{ Counts Counts }
