package simulation

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync/atomic"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/xgbrun/xgbrun/internal/cluster/session"
	"github.com/xgbrun/xgbrun/internal/coordinator/tasks"
	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/modelfile/forest/foresttest"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/resources/cores"
	"github.com/xgbrun/xgbrun/internal/train/cuts"
	"github.com/xgbrun/xgbrun/internal/train/metric"
	"github.com/xgbrun/xgbrun/internal/train/modelspec"
	"github.com/xgbrun/xgbrun/internal/train/rowhash"
	"github.com/xgbrun/xgbrun/job"
	"github.com/xgbrun/xgbrun/partition"
)

// How long a simulated worker takes for things.
const (
	startTime = 20 * time.Millisecond
	scanTime  = 100 * time.Millisecond
	roundTime = 150 * time.Millisecond
)

// worker is a simulated worker. A row is just its number in the data, and a tree is one number.
type worker struct {
	*process
	session *session.Session

	pinned  []string
	scanned []int64
	ring    *ring
	staged  []string
	// slot is the one of slots that is chosen.
	*slot
	slots map[int]*slot
	// scores has the parts that are still to be delivered.
	scores [][]byte

	// These stand for the library's thread, as the heartbeats see it.
	calling, computing atomic.Bool
	cpu                atomic.Int64
}

// slot stands for some matrices, and the booster on them.
type slot struct {
	train, valid []int64
	edges        [][]float32
	start        protocol.StartRequest
	model        []string
}

// runWorker is the main function of a worker's process.
func runWorker(p *process, inherited net.Listener) {
	if sleep(p.ctx, startTime+latencyOf(p.name)) != nil {
		return
	}
	w := &worker{process: p, slot: &slot{}, slots: map[int]*slot{}}
	config := session.Config{
		Hello: protocol.Hello{Node: p.machine.name, Own: p.machine.address.String(), Library: "simulated"},
		Allotment: func() (cores.Allotment, error) {
			return cores.Allotment{Machine: p.machine.name, CPUs: []int{0}, Memory: map[string]float64{p.machine.name: 1 << 32}}, nil
		},
		Activity:      w.activity,
		IsRingFailure: func(err error) bool { return errors.Is(err, errRing) },
		Network:       processNetwork{p},
		Services:      tasks.Services{Library: library{}, CheckScoring: checkScoring, FreeMemory: func() {}},
	}
	if inherited != nil {
		config.Inherited = func() (net.Listener, error) { return inherited, nil }
	}
	w.session = session.New(p.toDriver, config)
	go w.session.Run(w.handlers())
	<-w.session.Context().Done()
	p.awaitThaw()
	p.exit("the worker ended")
}

func (w *worker) handlers() *protocol.Server {
	server := protocol.NewServer()
	handle(server, w, protocol.List, w.list)
	handle(server, w, protocol.Open, w.open)
	handle(server, w, protocol.Scan, w.scan)
	handle(server, w, protocol.CountStrata, w.countStrata)
	handle(server, w, protocol.ChooseSlot, w.chooseSlot)
	handle(server, w, protocol.Split, w.split)
	handle(server, w, protocol.Survey, w.survey)
	handle(server, w, protocol.Draw, w.draw)
	handle(server, w, protocol.Build, w.build)
	handle(server, w, protocol.Stage, w.stage)
	handle(server, w, protocol.Start, w.startFit)
	handle(server, w, protocol.Boost, w.boost)
	handle(server, w, protocol.Save, w.save)
	handle(server, w, protocol.Score, w.score)
	handle(server, w, protocol.Deliver, w.deliver)
	handle(server, w, protocol.WriteParts, w.writeParts)

	// These have nothing to do here, or are not made by the simulated jobs.
	replyWithZero(server, protocol.Skim)
	replyWithZero(server, protocol.Count)
	replyWithZero(server, protocol.Census)
	replyWithZero(server, protocol.FindGPUs)
	replyWithZero(server, protocol.CheckFolder)
	replyWithZero(server, protocol.Encode)
	replyWithZero(server, protocol.CountTimes)
	replyWithZero(server, protocol.FindCategories)
	replyWithZero(server, protocol.CountClasses)
	replyWithZero(server, protocol.Sorted)
	replyWithZero(server, protocol.Measure)
	replyWithZero(server, protocol.Hold)
	replyWithZero(server, protocol.Sums)
	replyWithZero(server, protocol.SortedParts)
	replyWithZero(server, protocol.Explain)
	replyWithZero(server, protocol.Run)
	replyWithZero(server, protocol.Invoke)
	return server
}

// handle is Call.Handle, and tells the world of each call that is answered.
func handle[Request, Reply any](
	server *protocol.Server, w *worker, call protocol.Call[Request, Reply], handler func(Request) (Reply, error),
) {
	call.Handle(server, func(request Request) (Reply, error) {
		if w.ctx.Err() == nil { // A coordinator and its own worker can go on for an instant after their process is killed.
			defer w.world.recordAnswer(w.machine, call.Name())
		}
		return handler(request)
	})
}

func replyWithZero[Request, Reply any](server *protocol.Server, call protocol.Call[Request, Reply]) {
	call.Handle(server, func(Request) (zero Reply, _ error) { return zero, nil })
}

func (w *worker) activity() (bool, time.Duration) {
	if w.computing.Load() {
		w.cpu.Add(1)
	}
	return w.calling.Load(), time.Duration(w.cpu.Load())
}

// compute keeps the worker busy for about that long.
func (w *worker) compute(d time.Duration) {
	w.computing.Store(true)
	defer w.computing.Store(false)
	_ = sleep(w.ctx, d+latencyOf(w.name+" computing")) // A process that is killed meanwhile cannot send its reply.
}

var (
	inputSchema = arrow.NewSchema([]arrow.Field{
		{Name: "x", Type: arrow.PrimitiveTypes.Float32}, {Name: "y", Type: arrow.PrimitiveTypes.Float32},
	}, nil)
	scoreSchema = arrow.NewSchema([]arrow.Field{{Name: "prediction", Type: arrow.PrimitiveTypes.Int64}}, nil)
)

func (w *worker) open(protocol.OpenRequest) (protocol.OpenReply, error) {
	listing := protocol.Listing{Layout: layout.OfSchema("part-0", inputSchema), Partitions: w.pinnedFiles()}
	// Under a scheduler too, all ranks see the same files.
	return protocol.OpenReply{Sets: []protocol.Listing{listing}}, nil
}

// rowsOf returns the numbers of the rows in a share.
func (w *worker) rowsOf(share partition.Share) (rows []int64) {
	for _, r := range share {
		var first int64
		for _, size := range w.world.job.partitions[:r.Partition] {
			first += size
		}
		for row := r.Start; row < r.End; row++ {
			rows = append(rows, first+row)
		}
	}
	return rows
}

func (w *worker) scan(request protocol.ScanRequest) (protocol.ScanReply, error) {
	if err := w.readRows(); err != nil {
		return protocol.ScanReply{}, err
	}
	w.scanned = w.rowsOf(request.Sets[0].Share)
	w.train = w.scanned
	w.compute(scanTime + w.world.job.extraScanTime[w.machine.name])
	for _, row := range w.scanned {
		if slices.Contains(w.world.job.badRows, row) {
			return protocol.ScanReply{}, fault.Input("row %d is bad", row)
		}
	}
	return protocol.ScanReply{}, nil
}

func (w *worker) countStrata(protocol.CountStrataRequest) (protocol.CountStrataReply, error) {
	return protocol.CountStrataReply{Counts: []int64{int64(len(w.scanned))}}, nil
}

func (w *worker) chooseSlot(request protocol.ChooseSlotRequest) (protocol.Nothing, error) {
	if request.Empty {
		w.slots[request.Slot] = &slot{}
	}
	w.slot = w.slots[request.Slot]
	return protocol.Nothing{}, nil
}

func (w *worker) split(request protocol.SplitRequest) (protocol.SplitReply, error) {
	w.train, w.valid = nil, nil
	for i, row := range w.scanned {
		if request.Rule.Share() > 0 && request.Rule.Holds(0, request.Before[0]+int64(i)) {
			w.valid = append(w.valid, row)
		} else {
			w.train = append(w.train, row)
		}
	}
	return protocol.SplitReply{TrainRows: int64(len(w.train)), ValidRows: int64(len(w.valid))}, nil
}

// featureOf returns the one feature of some rows, and their hashes.
func featureOf(rows []int64) (values []float32, hashes rowhash.Hashes) {
	for _, row := range rows {
		values = append(values, float32(row%7))
		hashes = append(hashes, rowhash.Of(row))
	}
	return values, hashes
}

func (w *worker) survey(request protocol.SurveyRequest) (reply protocol.SurveyReply, err error) {
	for _, rows := range [][]int64{w.train, w.valid} {
		values, hashes := featureOf(rows)
		fingerprint := hashes.Fingerprint(values)
		reply.Sets = append(reply.Sets, protocol.SetStats{Fingerprints: []uint64{fingerprint, fingerprint, 0}, Missing: []int64{0}})
	}
	values, _ := featureOf(w.train)
	reply.Profiles = []cuts.Profile{cuts.ProfileOf(values, nil, request.MaxBin)}
	return reply, nil
}

func (w *worker) draw(request protocol.DrawRequest) (protocol.DrawReply, error) {
	values, hashes := featureOf(w.train)
	return protocol.DrawReply{Values: []protocol.Floats{cuts.Draw(values, nil, hashes, request.Rates[0])}}, nil
}

func (w *worker) build(request protocol.BuildRequest) (protocol.BuildReply, error) {
	w.edges = request.Edges
	reply := protocol.BuildReply{Storage: job.StorageMemory}
	if request.Ticket == nil {
		return reply, nil
	}
	entry, err := w.session.TakeTicket(*request.Ticket)
	if err != nil {
		return reply, err
	}
	w.calling.Store(true)
	defer w.calling.Store(false)
	if w.ring, err = joinRing(w.process, entry); err != nil {
		return reply, fmt.Errorf("%w: %w", errRing, err)
	}
	return reply, nil
}

func (w *worker) stage(request protocol.StageRequest) (protocol.Nothing, error) {
	w.staged = foresttest.Trees(request.Model)
	return protocol.Nothing{}, nil
}

func (w *worker) startFit(request protocol.StartRequest) (protocol.Nothing, error) {
	w.start = request
	w.model, w.staged = w.staged, nil
	return protocol.Nothing{}, nil
}

// boost adds a tree that depends on the model so far, the parameters, the bins, and the rows of all workers.
func (w *worker) boost(protocol.BoostRequest) (protocol.BoostReply, error) {
	w.calling.Store(true)
	defer w.calling.Store(false)
	w.compute(roundTime)
	if w.world.takeFault(w.process, slowRound) {
		w.compute(3 * heartbeatTimeout)
	}
	if w.world.takeFault(w.process, stall) {
		<-w.ctx.Done()
		return protocol.BoostReply{}, errRing
	}
	salt := hashOf(fmt.Sprintf("%x %v %v", w.model, w.start.Params.ByName, w.edges))
	var own uint64
	for _, row := range w.train {
		own += uint64(rowhash.Of(row)) * (salt | 1)
	}
	tree, err := w.allreduce(own)
	if err != nil {
		return protocol.BoostReply{}, err
	}
	var tally metric.Tally // Its mean is the same on any number of workers.
	tally.Loss.Add(float32(tree >> 40))
	tally.Weight.Add(1)
	// Only the comparison of the models can find this. A lone worker has no collective to go wrong.
	if w.ring != nil && w.world.takeFault(w.process, corrupt) {
		tree++
	}
	w.model = append(w.model, fmt.Sprint(tree))
	return protocol.BoostReply{Sets: []protocol.Evaluation{{Tallies: []metric.Tally{tally}}}}, nil
}

func (w *worker) allreduce(own uint64) (uint64, error) {
	if w.ring == nil {
		return own, nil
	}
	total, err := w.ring.sum(own, func() { w.cpu.Add(1) })
	if err == nil {
		return total, nil
	}
	switch w.world.peerDeath {
	case hangs:
		<-w.ctx.Done()
	case succeedsWithGarbage:
		return own, nil
	}
	w.ring.leave() // The error travels round the ring as each rank closes its sockets.
	return 0, fmt.Errorf("%w: %w", errRing, err)
}

func (w *worker) save(request protocol.SaveRequest) (protocol.SaveReply, error) {
	const pieceRounds = 3
	trees := w.model[request.From:min(request.From+pieceRounds, len(w.model))]
	piece := foresttest.Model(trees...)
	reply := protocol.SaveReply{Rounds: len(trees), Hash: sha256.Sum256(piece)}
	if w.world.job.costlySaves {
		w.compute(roundTime / 5)
		reply.Repeated = 1 << 20
	}
	if request.Send {
		reply.Model = piece
	}
	return reply, nil
}

// score makes each row's number its prediction.
func (w *worker) score(request protocol.ScoreRequest) (protocol.Nothing, error) {
	numbers := array.NewInt64Builder(memory.DefaultAllocator)
	numbers.AppendValues(w.rowsOf(request.Share), nil)
	batch := array.NewRecordBatch(scoreSchema, []arrow.Array{numbers.NewArray()}, request.Share.Rows())
	var stream bytes.Buffer
	writer := ipc.NewWriter(&stream, ipc.WithSchema(scoreSchema))
	err := errors.Join(writer.Write(batch), writer.Close())
	w.scores = append(slices.Collect(slices.Chunk(stream.Bytes(), 200)), nil)
	return protocol.Nothing{}, err
}

func (w *worker) deliver(protocol.DeliverRequest) (protocol.DeliverReply, error) {
	if err := w.readRows(); err != nil {
		return protocol.DeliverReply{}, err
	}
	w.compute(roundTime)
	part := w.scores[0]
	w.scores = w.scores[1:]
	return protocol.DeliverReply{Data: part}, nil
}

func checkScoring(protocol.Predict, layout.Layout, func(string)) (tasks.Output, error) {
	return tasks.Output{Schema: scoreSchema}, nil
}

// library is the modelspec.Library of simulated models.
type library struct{}

func (library) Inspect([]byte) (modelspec.Model, error) {
	return modelspec.Model{}, errors.New("simulated jobs have no initial model")
}

func (library) Rehearse(modelspec.Rehearsal) (modelspec.Outcome, error) {
	return modelspec.Outcome{Outputs: 1, Metrics: []string{"rmse"}}, nil
}

func hashOf(text string) uint64 {
	sum := sha256.Sum256([]byte(text))
	return binary.LittleEndian.Uint64(sum[:])
}
