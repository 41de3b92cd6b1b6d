package plugin

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"runtime"
	"runtime/debug"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/xgbrun/xgbrun/internal/cluster/hostlist"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/transport/chunks"
	"github.com/xgbrun/xgbrun/job"
	"github.com/xgbrun/xgbrun/plugin/internal/pb"
)

func (c call) receiveStart(j any) (*pb.Start, error) {
	request, err := c.Recv()
	start := request.GetStart()
	if err != nil || start == nil {
		return nil, fault.Input("a call must begin with a Start")
	}
	text, err := expandHosts([]byte(start.Job))
	if err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(j); err != nil {
		return nil, fault.Input("cannot read the job: %v", err)
	}
	return start, nil
}

// expandHosts returns a job's JSON with a list in place of hosts that are given as text, as --hosts takes them.
// Any other JSON comes back as it is, for the decoder to judge.
func expandHosts(text []byte) ([]byte, error) {
	var keys, cluster map[string]json.RawMessage
	var given string
	isText := json.Unmarshal(text, &keys) == nil && json.Unmarshal(keys["cluster"], &cluster) == nil &&
		json.Unmarshal(cluster["hosts"], &given) == nil && given != ""
	if !isText {
		return text, nil
	}
	hosts, err := hostlist.Read(given)
	if err != nil {
		return nil, err
	}
	cluster["hosts"], _ = json.Marshal(hosts) // Plain values and valid JSON always encode.
	keys["cluster"], _ = json.Marshal(cluster)
	return json.Marshal(keys)
}

// setsOf lists the sets of a job in the order of Input.set.
func setsOf(j *job.Job) []*job.Data {
	sets := []*job.Data{&j.Data}
	for i := range j.Valid {
		sets = append(sets, &j.Valid[i])
	}
	return sets
}

// receiveTraining is receiveInputs for a job that trains, and returns the host's hooks. resume is nil if it takes no checkpoint.
func (c call) receiveTraining(start *pb.Start, j *job.Job, resume *[]byte) (job.Hooks, error) {
	var hooks []byte
	blobs := map[pb.Kind]*[]byte{pb.Kind_KIND_MODEL: &j.InitModelBytes, pb.Kind_KIND_CHECKPOINT: resume, pb.Kind_KIND_HOOKS: &hooks}
	if err := c.receiveInputs(start.Inputs, blobs, setsOf(j)); err != nil {
		return job.Hooks{}, err
	}
	return c.hostHooks(hooks)
}

// receiveInputs reads the inputs that are plain bytes, such as a model, into blobs. Each may come once, before any
// partition. Partitions come in the order of their sets, and are added to those as readers, so that the job can start
// while they arrive.
func (c call) receiveInputs(inputs []*pb.Input, blobs map[pb.Kind]*[]byte, sets []*job.Data) (err error) {
	lastSet := int32(-1)
	for i, input := range inputs {
		target := blobs[input.Kind]
		switch {
		case target != nil && *target == nil && lastSet < 0:
			if *target, err = io.ReadAll(c.nextInput()); err != nil {
				return err
			}
		case input.Kind == pb.Kind_KIND_PARTITION && input.Set >= max(lastSet, 0) && int(input.Set) < len(sets):
			lastSet = input.Set
			reader := &upload{name: input.Name, chunks: c.nextInput(), isLast: i == len(inputs)-1}
			sets[lastSet].Readers = append(sets[lastSet].Readers, reader)
		default:
			return fault.Input("input %d (%v, set %d) is out of order, or not one that this job takes", i, input.Kind, input.Set)
		}
	}
	return nil
}

// nextInput returns a reader of one input. Inputs share the stream, so each must be read to its end before the next.
func (c call) nextInput() *chunks.Reader {
	ended := false
	return &chunks.Reader{Next: func() ([]byte, error) {
		if ended {
			return nil, io.EOF
		}
		request, err := c.Recv()
		if err != nil || request.GetChunk() == nil {
			return nil, fault.Input("the call ended before the last chunk of an input")
		}
		ended = request.GetChunk().Last
		return request.GetChunk().Data, nil
	}}
}

// upload is a partition that is still on its way, as a record reader.
type upload struct {
	name   string
	chunks *chunks.Reader
	// isLast says that no input follows.
	isLast bool
	reader *ipc.Reader
	schema *arrow.Schema
	err    error
}

func (u *upload) Next() bool {
	more := u.readBatch()
	if !more && u.isLast {
		// The plugin makes next to no garbage from here on, so the uploads' buffers would stay all through the job.
		// Those in gRPC's pools take two collections.
		runtime.GC()
		debug.FreeOSMemory()
	}
	return more
}

func (u *upload) readBatch() bool {
	if u.reader == nil {
		input := bufio.NewReader(u.chunks)
		if _, err := input.Peek(1); err == io.EOF { // It has neither rows nor columns.
			return false
		}
		u.reader, u.err = ipc.NewReader(input)
		if u.err != nil {
			return false
		}
		u.schema = u.reader.Schema()
	}
	if u.reader.Next() {
		return true
	}
	u.err = u.reader.Err()
	if u.err == nil { // Read on to the input's last chunk, so that the next input starts at its first.
		_, u.err = io.Copy(io.Discard, u.chunks)
	}
	u.reader.Release()
	return false
}

func (u *upload) PartitionName() string          { return u.name }
func (u *upload) Schema() *arrow.Schema          { return u.schema }
func (u *upload) RecordBatch() arrow.RecordBatch { return u.reader.RecordBatch() }
func (u *upload) Record() arrow.RecordBatch      { return u.RecordBatch() }
func (u *upload) Err() error                     { return u.chunks.Cause(u.err) }
func (*upload) Retain()                          {}
func (*upload) Release()                         {}
