package worker

import (
	"crypto/sha256"

	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/internal/modelfile/forest"
	"github.com/xgbrun/xgbrun/internal/protocol"
)

// A model is only ever saved in pieces, since the library takes several times the size of what it saves.
// A piece has about pieceBytes of trees, judging by its first round, and at most pieceRounds.
const (
	pieceBytes  = 2 << 20
	pieceRounds = 128
)

// save returns a piece of the model.
func (w *worker) save(request protocol.SaveRequest) (reply protocol.SaveReply, err error) {
	file, piece, err := savePiece(w.fit.booster, request.From)
	if err != nil {
		return reply, err
	}
	reply = protocol.SaveReply{Rounds: piece.Rounds(), Hash: sha256.Sum256(file), Repeated: len(file) - piece.TreeBytes()}
	if request.Send {
		reply.Model = file
	}
	if request.Weights {
		var saved int
		reply.Weights, saved, err = treeWeights(w.fit.booster)
		reply.Repeated += saved
	}
	return reply, err
}

// savePiece returns the piece that starts at a round, as a file and taken apart.
func savePiece(booster *cgo.Booster, from int) ([]byte, forest.Model, error) {
	rounds, err := booster.Rounds()
	if err != nil {
		return nil, forest.Model{}, err
	}
	file, first, err := saveRounds(booster, from, from+1)
	if err != nil {
		return nil, first, err
	}
	count := min(rounds-from, pieceRounds, pieceBytes/max(first.TreeBytes(), 1))
	if count <= 1 {
		return file, first, nil
	}
	return saveRounds(booster, from, from+count)
}

func saveRounds(booster *cgo.Booster, from, to int) ([]byte, forest.Model, error) {
	slice, err := booster.Slice(from, to)
	if err != nil {
		return nil, forest.Model{}, err
	}
	defer slice.Close()
	file, err := slice.Save(cgo.UBJSON)
	if err != nil {
		return nil, forest.Model{}, err
	}
	model, err := forest.Parse(file)
	return file, model, err
}

// treeWeights returns the weight of every tree. The library tells them only by saving the trees too, and saved counts those bytes.
func treeWeights(booster *cgo.Booster) (weights []float32, saved int, err error) {
	rounds, err := booster.Rounds()
	if err != nil {
		return nil, 0, err
	}
	for from := 0; from < rounds; {
		file, piece, err := savePiece(booster, from)
		if err != nil {
			return nil, 0, err
		}
		weights = append(weights, piece.Weights()...)
		saved += len(file)
		from += piece.Rounds()
	}
	return weights, saved, nil
}
