package tasks

import (
	"github.com/xgbrun/xgbrun/internal/coordinator/group"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/modelfile/forest"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/train/modelspec"
)

// fetchTrees checks that all ranks have the same trees in the latest rounds of a fit, which has so many, from one on.
// It returns them as an ordinary model, unless they take more bytes than room.
func fetchTrees(g *group.Group, m matrices, spec *modelspec.Spec, from, rounds, room int) (protocol.SaveReply, error) {
	wanted := room > 0
	request := protocol.SaveRequest{From: spec.InitialRounds() + from, Send: wanted, Weights: wanted && spec.Params.DropsTrees()}
	saved, err := fetchRounds(g, m, request, spec.InitialRounds()+rounds, room)
	if err != nil || saved.Model == nil {
		return saved, err
	}
	var known bool
	if saved.Model, known = m.twins.Narrow(saved.Model); !known {
		return saved, fault.Failed("this version of libxgboost stores its trees in a form that xgbrun does not know")
	}
	return saved, nil
}

// fetchRounds is fetchPiece for all rounds from request.From to the end of the model, which has so many.
// It still compares them all, but returns no model, if they are several pieces whose trees take more bytes than room.
func fetchRounds(g *group.Group, m matrices, request protocol.SaveRequest, end, room int) (protocol.SaveReply, error) {
	first, err := fetchPiece(g, m, request)
	if err != nil || request.From+first.Rounds == end {
		return first, err
	}
	var joined forest.Model
	request.Weights = false // The first reply has them all.
	for piece := first; ; {
		if request.Send {
			more, err := forest.Parse(piece.Model)
			if err != nil {
				return first, err
			}
			joined = joined.Append(more)
			request.Send = joined.TreeBytes() <= room
		}
		request.From += piece.Rounds
		if request.From == end {
			break
		}
		if piece, err = fetchPiece(g, m, request); err != nil {
			return first, err
		}
	}
	first.Model = nil
	if request.Send {
		first.Model = joined.Bytes()
	}
	return first, nil
}

// fetchPiece checks that all ranks have the same trees in a piece of their models, and returns the first one's reply.
func fetchPiece(g *group.Group, m matrices, request protocol.SaveRequest) (protocol.SaveReply, error) {
	working := m.data.plan.working
	replies, err := group.Ask(g, working, protocol.Save, func(i int) protocol.SaveRequest {
		if i == 0 {
			return request
		}
		return protocol.SaveRequest{From: request.From}
	})
	if err != nil {
		return protocol.SaveReply{}, err
	}
	for i, reply := range replies {
		if reply.Hash != replies[0].Hash { // A collective that failed silently causes that, so it counts as a loss.
			return protocol.SaveReply{}, fault.Lost("%v and %v have different models", working[0], working[i])
		}
	}
	return replies[0], nil
}
