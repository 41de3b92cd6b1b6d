package protocol

// CountRequest is the request of Count.
type CountRequest struct {
	Skimmed     map[string][]byte
	Part, Parts int
}

// CountReply is the reply to Count.
type CountReply struct{ Counts map[string][]int64 }
