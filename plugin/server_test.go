package plugin

import (
	"bytes"
	"context"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/ipc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/xgbrun/xgbrun/job"
	"github.com/xgbrun/xgbrun/plugin/internal/pb"
)

// These tests send messages as a host in another language does, by runner.proto alone.

func start(jobText string, inputs ...*pb.Input) *pb.Request {
	return &pb.Request{Message: &pb.Request_Start{Start: &pb.Start{Job: jobText, Inputs: inputs}}}
}

func chunk(data []byte, last bool) *pb.Request {
	return &pb.Request{Message: &pb.Request_Chunk{Chunk: &pb.Chunk{Data: data, Last: last}}}
}

func partitionOf(set int32) *pb.Input { return &pb.Input{Kind: pb.Kind_KIND_PARTITION, Set: set} }

// send makes one call. It returns the call's Error message, if any, and its status.
func send(t *testing.T, open method, requests ...*pb.Request) (*pb.Error, codes.Code) {
	t.Helper()
	stream, err := open(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	for _, request := range requests {
		_ = stream.Send(request) // A refusal may come before the last one.
	}
	_ = stream.CloseSend()
	var reported *pb.Error
	for {
		update, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return reported, codes.OK
		}
		if err != nil {
			return reported, status.Code(err)
		}
		reported = update.GetError()
	}
}

func encoded(t *testing.T, values ...int64) []byte {
	t.Helper()
	var stream bytes.Buffer
	writer := ipc.NewWriter(&stream, ipc.WithSchema(numberSchema))
	if err := errors.Join(writer.Write(numbers(values...)), writer.Close()); err != nil {
		t.Fatal(err)
	}
	return stream.Bytes()
}

func TestBadRequestsAreRefused(t *testing.T) {
	host, _ := connect(t, fakeRunner{train: func(_ context.Context, _ *job.Rank, task Task) (*job.Result, error) {
		_, err := receiveAll(task.Job.Data)
		return &job.Result{}, err
	}})
	const (
		misplaced = "is out of order, or not one that this job takes"
		cutShort  = "the call ended before the last chunk"
	)
	type requests = []*pb.Request
	submit, end := host.rpc.Submit, chunk(nil, true)
	model, checkpoint := &pb.Input{Kind: pb.Kind_KIND_MODEL}, &pb.Input{Kind: pb.Kind_KIND_CHECKPOINT}
	withRank := start("{}")
	withRank.GetStart().Rank = &pb.Rank{}

	for name, c := range map[string]struct {
		open     method
		requests requests
		want     string
	}{
		"nothing":                   {submit, nil, "must begin with a Start"},
		"a chunk first":             {submit, requests{end}, "must begin with a Start"},
		"no JSON":                   {submit, requests{start("rounds: 3")}, "cannot read the job"},
		"an unknown key":            {submit, requests{start(`{"round": 3}`)}, `unknown field "round"`},
		"an unknown nested key":     {submit, requests{start(`{"cluster": {"worker": 3}}`)}, `unknown field "worker"`},
		"a training key in Predict": {host.rpc.Predict, requests{start(`{"early_stopping": 3}`)}, `unknown field "early_stopping"`},
		"a bad worker list":         {submit, requests{start(`{"cluster": {"hosts": "a slot=2"}}`)}, `unknown option "slot=2"`},
		"a second model in Submit":  {submit, requests{start("{}", &pb.Input{Kind: pb.Kind_KIND_AGAINST})}, misplaced},
		"a rank in Submit":          {submit, requests{withRank}, "Submit takes no rank"},
		"no rank in RunRank":        {host.rpc.RunRank, requests{start("{}")}, "RunRank needs a rank"},
		"a set that is not there":   {submit, requests{start("{}", partitionOf(0), partitionOf(1))}, misplaced},
		"a negative set":            {submit, requests{start("{}", partitionOf(-1))}, misplaced},
		"sets out of order":         {submit, requests{start(`{"valid": [{}]}`, partitionOf(1), partitionOf(0))}, misplaced},
		"a model after a partition": {submit, requests{start("{}", partitionOf(0), model)}, misplaced},
		"two models":                {submit, requests{start("{}", model, model), chunk([]byte("one"), true)}, misplaced},
		"a checkpoint in Predict":   {host.rpc.Predict, requests{start("{}", checkpoint)}, misplaced},
		"an unfinished model":       {submit, requests{start("{}", model), chunk([]byte("one"), false)}, cutShort},
		"an unfinished partition":   {submit, requests{start("{}", partitionOf(0)), chunk(encoded(t, 1), false)}, cutShort},
		"a second Start":            {submit, requests{start("{}", partitionOf(0)), start("{}")}, cutShort},
	} {
		reported, code := send(t, c.open, c.requests...)
		if code != codes.InvalidArgument || reported.GetKind() != pb.Error_KIND_INPUT || !strings.Contains(reported.GetMessage(), c.want) {
			t.Errorf("%s: got %v and %v, want %q", name, code, reported, c.want)
		}
	}
}

func TestHostsMayBeTheTextOfTheFlag(t *testing.T) {
	host, _ := connect(t, fakeRunner{train: func(_ context.Context, _ *job.Rank, task Task) (*job.Result, error) {
		hosts := []job.Host{{Address: "a", Slots: 2}, {Address: "b", Slots: 1}}
		expect(t, "cluster", task.Job.Cluster, job.Cluster{Threads: 3, Hosts: hosts})
		expect(t, "rounds", task.Job.Rounds, 7)
		return &job.Result{}, nil
	}})
	_, code := send(t, host.rpc.Submit, start(`{"rounds": 7, "cluster": {"threads": 3, "hosts": "a slots=2, b"}}`))
	expect(t, "status", code, codes.OK)
}

func TestAPartitionMayComeInAnyPiecesOrHaveNoBytes(t *testing.T) {
	host, _ := connect(t, fakeRunner{train: func(_ context.Context, _ *job.Rank, task Task) (*job.Result, error) {
		parts, err := receiveAll(task.Job.Data)
		expect(t, "partitions", parts, []received{{Values: []int64{1, 2}}, {}, {Values: []int64{3}}})
		return &job.Result{}, err
	}})
	requests := []*pb.Request{start("{}", partitionOf(0), partitionOf(0), partitionOf(0))}
	for _, b := range encoded(t, 1, 2) {
		requests = append(requests, chunk([]byte{b}, false), chunk(nil, false))
	}
	requests = append(requests, chunk(nil, true), chunk(nil, true), chunk(encoded(t, 3), true))
	_, code := send(t, host.rpc.Submit, requests...)
	expect(t, "status", code, codes.OK)
}

func TestEachKindOfErrorHasTheStatusThatTheContractNames(t *testing.T) {
	for _, c := range []struct {
		kind job.ErrorKind
		wire pb.Error_Kind
		code codes.Code
	}{
		{job.ErrorInput, pb.Error_KIND_INPUT, codes.InvalidArgument},
		{job.ErrorLost, pb.Error_KIND_LOST, codes.Aborted},
		{job.ErrorCancelled, pb.Error_KIND_CANCELLED, codes.Canceled},
		{job.ErrorFailed, pb.Error_KIND_FAILED, codes.FailedPrecondition},
	} {
		host, _ := connect(t, fakeRunner{train: func(context.Context, *job.Rank, Task) (*job.Result, error) {
			return nil, &job.Error{Kind: c.kind}
		}})
		reported, code := send(t, host.rpc.Submit, start("{}"))
		expect(t, "kind", reported.GetKind(), c.wire)
		expect(t, "status", code, c.code)
	}
}
