// Package worker is the life of one rank.
//
// A worker is always a process of its own, because a libxgboost collective cannot
// be cancelled and may abort the process. It does what the coordinator asks, and
// ends when its driver kills it or is gone.
package worker

import (
	"io"
	"os"
	"runtime/debug"
	"sync/atomic"

	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/internal/cluster/launch"
	"github.com/xgbrun/xgbrun/internal/cluster/session"
	"github.com/xgbrun/xgbrun/internal/coordinator/tasks"
	"github.com/xgbrun/xgbrun/internal/data/parts"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/resources/cores"
	"github.com/xgbrun/xgbrun/internal/train/evaluation"
	"github.com/xgbrun/xgbrun/internal/train/library"
	"github.com/xgbrun/xgbrun/internal/transport/network"
	"github.com/xgbrun/xgbrun/partition"
)

// Config is what a program gives its workers.
type Config struct {
	// Store reads a job's paths and writes predictions to files: files.Store{}, as a
	// rule. Without one, jobs take only frames, and the program links no Parquet reader.
	Store partition.Store
	// Functions, Objectives and Metrics are Go code that jobs ask for by name.
	Functions  map[string]Function
	Objectives map[string]Objective
	Metrics    map[string]Metric
}

// Main turns the process into a worker if a driver started it as one, and then
// never returns. Otherwise it returns at once, and the jobs that the program
// drives run the program itself as their workers. Call it first in main:
//
//	worker.Main(worker.Config{Store: files.Store{}})
func Main(config Config) {
	launch.Serve(func(driver io.ReadWriteCloser, slot launch.Slot) {
		w := newWorker(config, driver, slot)
		w.session.Run(w.handlers())
	})
}

// worker holds what each call leaves for later ones.
type worker struct {
	config  Config
	slot    launch.Slot
	session *session.Session
	meter   meter

	sources []source          // from List: the files of each set, in a store that holds the footers which it has read
	opened  []openedSet       // from Count or Open: the partitions of each set, before any filter
	frames  []partition.Frame // from Open: the partitions of each set
	dataset *dataset          // from Scan: decoded rows
	staged  []byte            // from Stage: a model, until Start
	scoring *delivery         // from Score
	folder  parts.Target      // from CheckFolder
	held    *evaluation.Share // from Hold

	// matrixSlot has the matrices from Build and the fit from Start. ChooseSlot exchanges it for one of otherSlots.
	matrixSlot
	slotNumber int
	otherSlots map[int]matrixSlot
	// peers is the ring that the first Build has joined.
	peers *ringPeers

	// library is the thread that owns the matrices and boosters, and is in the ring. Heartbeats look at it too.
	library atomic.Pointer[cgo.Thread]
}

// newWorker takes over the stream to the driver.
func newWorker(config Config, driver io.ReadWriteCloser, slot launch.Slot) *worker {
	if config.Store == nil {
		config.Store = noStore{}
	}
	w := &worker{config: config, slot: slot, otherSlots: map[int]matrixSlot{}}
	w.session = session.New(driver, w.describeProcess())
	return w
}

// handlers returns the table of all that a worker can be asked, in the order of its life.
// The session adds the calls that check the way to the worker's peers.
func (w *worker) handlers() *protocol.Server {
	server := protocol.NewServer()

	protocol.List.Handle(server, w.list)
	protocol.Skim.Handle(server, w.skim)
	protocol.Count.Handle(server, w.count)
	protocol.Open.Handle(server, w.open)
	protocol.Census.Handle(server, w.census)
	protocol.FindGPUs.Handle(server, w.findGPUs)

	protocol.Scan.Handle(server, w.scan)
	protocol.Encode.Handle(server, w.encode)
	protocol.CountStrata.Handle(server, w.countStrata)
	protocol.CountTimes.Handle(server, w.countTimes)

	protocol.ChooseSlot.Handle(server, w.chooseSlot)
	protocol.FindCategories.Handle(server, w.findCategories)
	protocol.Split.Handle(server, w.split)
	protocol.CountClasses.Handle(server, w.countClasses)
	protocol.Survey.Handle(server, w.survey)
	protocol.Draw.Handle(server, w.draw)
	protocol.Build.Handle(server, w.build)

	protocol.Stage.Handle(server, w.stage)
	protocol.Start.Handle(server, w.start)
	protocol.Boost.Handle(server, w.boost)
	protocol.Sorted.Handle(server, w.sorted)
	protocol.Save.Handle(server, w.save)
	protocol.Measure.Handle(server, w.measure)

	protocol.Hold.Handle(server, w.hold)
	protocol.Sums.Handle(server, w.sums)
	protocol.SortedParts.Handle(server, w.sortedParts)
	protocol.Explain.Handle(server, w.explain)

	protocol.Score.Handle(server, w.score)
	protocol.Deliver.Handle(server, w.deliver)
	protocol.CheckFolder.Handle(server, w.checkFolder)
	protocol.WriteParts.Handle(server, w.writeParts)
	protocol.Run.Handle(server, w.run)
	protocol.Invoke.Handle(server, w.invoke)

	return server
}

// describeProcess loads libxgboost, and tells the session what this process has.
func (w *worker) describeProcess() session.Config {
	hello := protocol.Hello{Node: w.slot.Node, Own: w.slot.Own, Driver: w.slot.Driver}
	if loaded, err := loadLibrary(); err != nil {
		hello.LibraryErr = err.Error() // That is no failure yet: a command of Exec brings its own library.
	} else {
		hello.Library = loaded.Version
		hello.Libraries = loadedLibraries()
		hello.NCCL = loaded.NCCL
	}
	process := session.Config{
		Hello: hello, PID: os.Getpid(), Provides: w.config.provides(),
		Allotment: cores.Own, Network: network.TCP{},
		Activity: w.libraryActivity, IsRingFailure: isRingFailure,
		Services: tasks.Services{
			Library: library.XGBoost{}, Store: w.config.Store, Metrics: w.config.combiners(),
			CheckScoring: checkScoring, CheckEvaluation: checkEvaluation, FreeMemory: debug.FreeOSMemory,
		},
	}
	if w.slot.Listens {
		process.Inherited = w.slot.Listener
	}
	return process
}

// scratchDir returns the folder for rows and scores that do not stay in memory.
func (w *worker) scratchDir() string {
	if w.slot.Confined {
		return os.TempDir()
	}
	return w.session.Order().Cluster.Scratch
}
