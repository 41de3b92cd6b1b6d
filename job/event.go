package job

// EventKind tells which fields of an Event are set. Kinds will be added, so
// ignore those that you do not know.
type EventKind string

const (
	// EventScheduler starts the job of a Rank. Its Message says where the rank came from.
	EventScheduler EventKind = "scheduler"
	// EventWorker reports a worker's place, once for each worker and attempt: Worker and PID.
	EventWorker EventKind = "worker"
	// EventStorage reports where a worker keeps its rows: Worker, and a Message with the figures.
	EventStorage EventKind = "storage"
	// EventRound reports a round that every rank has finished: Round and Metrics.
	// After a restart, the rounds since the last checkpoint are reported again.
	EventRound EventKind = "round"
	// EventFold ends a model in cross-validation: its last Round and Metrics, and a Message that says which it was.
	EventFold EventKind = "fold"
	// EventTrial reports how far a trial has come: Trial. Each is reported when it is proposed, now and then, and when it ends.
	EventTrial EventKind = "trial"
	// EventCheckpoint reports that the work up to Round is safe.
	EventCheckpoint EventKind = "checkpoint"
	// EventResume reports that the job goes on after Round, from a checkpoint in its folder.
	EventResume EventKind = "resume"
	// EventRestart reports a loss: Cause, and the Round after which the job goes on.
	EventRestart EventKind = "restart"
	// EventWarning carries a Message for the user.
	EventWarning EventKind = "warning"
	// EventNote carries a Message about a choice that the job has made, such as its positive class.
	EventNote EventKind = "note"
	// EventOutput carries a line that an ExecJob's program or a worker.Function wrote: Worker, Stream and Message.
	EventOutput EventKind = "output"
	// EventDone ends a job that succeeded: Summary.
	EventDone EventKind = "done"
)

// Event is one thing that happened in a job.
type Event struct {
	Kind EventKind `json:"event"`
	*Worker
	// PID is the process that holds the rank, on its own host.
	PID int `json:"pid,omitempty"`
	// Round counts from 1.
	Round   int     `json:"round,omitempty"`
	Metrics Metrics `json:"metrics,omitzero"`
	// DependsOnSplit, in an EventRound, says that another number of workers may give the job another model.
	DependsOnSplit bool `json:"depends_on_split,omitempty"`

	Cause   string `json:"cause,omitempty"`
	Message string `json:"message,omitempty"`
	// Stream is "stdout" or "stderr".
	Stream  string       `json:"stream,omitempty"`
	Summary *Summary     `json:"summary,omitempty"`
	Trial   *TrialReport `json:"trial,omitempty"`
}
