package plugin

import (
	"context"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/job"
	"github.com/xgbrun/xgbrun/plugin/internal/pb"
)

var errorKinds = map[job.ErrorKind]struct {
	wire pb.Error_Kind
	code codes.Code
}{
	job.ErrorInput:     {pb.Error_KIND_INPUT, codes.InvalidArgument},
	job.ErrorLost:      {pb.Error_KIND_LOST, codes.Aborted},
	job.ErrorCancelled: {pb.Error_KIND_CANCELLED, codes.Canceled},
	job.ErrorFailed:    {pb.Error_KIND_FAILED, codes.FailedPrecondition},
}

// validUTF8 replaces the bytes that protobuf refuses in a string. File names need not be UTF-8.
func validUTF8(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

func toStatus(err error) error {
	if err == nil {
		return nil
	}
	e := fault.From(err)
	return status.Error(errorKinds[e.Kind].code, validUTF8(e.Error()))
}

func encodeError(e *job.Error) *pb.Error {
	return &pb.Error{
		Kind: errorKinds[e.Kind].wire, Message: validUTF8(e.Message), Rank: int32(e.Rank), Host: validUTF8(e.Host),
		File: validUTF8(e.File), Column: validUTF8(e.Column), Row: e.Row,
	}
}

func decodeError(e *pb.Error) *job.Error {
	decoded := &job.Error{
		Kind: job.ErrorFailed, Message: e.Message, Rank: int(e.Rank), Host: e.Host,
		File: e.File, Column: e.Column, Row: e.Row,
	}
	for kind, names := range errorKinds {
		if names.wire == e.Kind {
			decoded.Kind = kind
		}
	}
	return decoded
}

// fromStatus turns the error of a gRPC call into a *job.Error.
func fromStatus(ctx context.Context, err error) error {
	s := status.Convert(err)
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return fault.Cancelled(ctx)
	case s.Code() == codes.Unavailable || s.Code() == codes.Canceled:
		return fault.Lost("the plugin is gone: %s", s.Message())
	case s.Code() == codes.Unimplemented:
		return fault.Failed("the plugin cannot run this kind of job (%s); use a newer xgbrun", s.Message())
	default:
		failed := fault.Failed("%s", s.Message())
		for kind, names := range errorKinds {
			if names.code == s.Code() {
				failed.Kind = kind
			}
		}
		return failed
	}
}
