package plugin

import (
	"encoding/binary"

	"github.com/xgbrun/xgbrun/job"
	"github.com/xgbrun/xgbrun/plugin/internal/pb"
)

// This file converts the values of hooks to and from their messages.

func encodeFloats(values []float32) []byte {
	data, _ := binary.Append(nil, binary.LittleEndian, values) // Floats always encode.
	return data
}

func decodeFloats(data []byte) []float32 {
	if len(data) == 0 {
		return nil
	}
	values := make([]float32, len(data)/4)
	_, _ = binary.Decode(data, binary.LittleEndian, values) // There are enough bytes for them.
	return values
}

func encodeRows(rows job.ScoredRows) *pb.ScoredRows {
	encoded := &pb.ScoredRows{
		Scores: encodeFloats(rows.Scores), Outputs: int32(rows.Outputs),
		Lower: encodeFloats(rows.Lower), Upper: encodeFloats(rows.Upper), Weights: encodeFloats(rows.Weights), Queries: rows.Queries,
	}
	for _, column := range rows.Labels {
		encoded.Labels = append(encoded.Labels, encodeFloats(column))
	}
	return encoded
}

func decodeRows(encoded *pb.ScoredRows) job.ScoredRows {
	rows := job.ScoredRows{
		Scores: decodeFloats(encoded.Scores), Outputs: int(encoded.Outputs),
		Lower: decodeFloats(encoded.Lower), Upper: decodeFloats(encoded.Upper), Weights: decodeFloats(encoded.Weights),
		Queries: encoded.Queries,
	}
	for _, column := range encoded.Labels {
		rows.Labels = append(rows.Labels, decodeFloats(column))
	}
	return rows
}

func encodeValues(values []job.MetricValue) (encoded []*pb.MetricValue) {
	for _, v := range values {
		encoded = append(encoded, &pb.MetricValue{Name: v.Name, Value: v.Value})
	}
	return encoded
}

func decodeValues(encoded []*pb.MetricValue) (values []job.MetricValue) {
	for _, v := range encoded {
		values = append(values, job.MetricValue{Name: v.Name, Value: v.Value})
	}
	return values
}

func encodeRound(round job.Round) *pb.Round {
	encoded := &pb.Round{Number: int32(round.Number), InitialRounds: int32(round.InitialRounds), Last: round.Last}
	for _, set := range round.Metrics {
		encoded.Metrics = append(encoded.Metrics, &pb.SetMetrics{Set: set.Set, Values: encodeValues(set.Values)})
	}
	return encoded
}

func decodeRound(encoded *pb.Round) job.Round {
	round := job.Round{Number: int(encoded.Number), InitialRounds: int(encoded.InitialRounds), Last: encoded.Last}
	for _, set := range encoded.Metrics {
		round.Metrics = append(round.Metrics, job.SetMetrics{Set: set.Set, Values: decodeValues(set.Values)})
	}
	return round
}
