// Package protocol defines what the processes of a job say to each other. It has no cgo and opens no sockets.
//
// There are two conversations. A driver talks to each of its workers: see Hello. And the coordinator,
// which runs in the first worker, calls the workers: this file lists every call.
//
// Calls go in lockstep. After its Join, a worker sends one reply to each request, and the coordinator
// collects all replies before it asks again. Outside that order, a worker may send a job.Event or a
// Failure at any time, and the coordinator Placed or a Verdict.
//
// Messages are gob values, and private: all processes of a job must have the same Version.
package protocol

import "github.com/xgbrun/xgbrun/internal/train/evaluation"

// Finding out what data there is.
var (
	// List settles which files each set has: those that are there now, or those of an earlier list. It may be asked again.
	List = declare[ListRequest, ListReply]("list")
	// Skim finds the types and row counts of a part of the job's files: in their footers, or by a first pass over text.
	Skim = declare[SkimRequest, SkimReply]("skim").after(List)
	// Count finds how many rows the job's filters leave in a part of each set.
	Count = declare[CountRequest, CountReply]("count").after(List)
	// Open lists the partitions and columns of each set. It may be asked again.
	Open = declare[OpenRequest, OpenReply]("open").after(List)
	// Census lists the queries in a share of a set.
	Census = declare[CensusRequest, Queries]("census").after(Open)
)

// FindGPUs lists the GPUs that a worker sees. Only a job on GPUs asks, since starting CUDA takes time and memory.
var FindGPUs = declare[FindGPUsRequest, FindGPUsReply]("find GPUs")

// Forming the ring in which libxgboost's ranks exchange histograms.
var (
	// ReservePort listens where peers will connect, so that they can try it: on the tunnel's port, or in a plain ring the library's.
	ReservePort = declare[ReservePortRequest, ReservePortReply]("reserve port")
	// Probe checks that the worker reaches the ports of its peers.
	Probe = declare[ProbeRequest, Nothing]("probe").after(ReservePort)
)

// Reading the rows to train on. That happens once in an attempt.
var (
	// Scan decodes the worker's training rows, and reports the categories and classes in them.
	Scan = declare[ScanRequest, ScanReply]("scan").after(Open)
	// Encode applies the categories and classes of all workers, and decodes the validation rows by them.
	Encode = declare[EncodeRequest, Nothing]("encode").after(Scan)
	// CountStrata counts the units that Split chooses from.
	CountStrata = declare[CountStrataRequest, CountStrataReply]("count strata").after(Encode)
	// CountTimes counts the rows between some times. It is asked until the boundaries of the rolling folds are found.
	CountTimes = declare[CountTimesRequest, CountTimesReply]("count times").after(Encode)
)

// Turning rows into matrices. In a search, this repeats for each fold and each way to cut the bins.
var (
	// ChooseSlot says which matrices, and which booster on them, all later calls are about. Only a search has more than one.
	ChooseSlot = declare[ChooseSlotRequest, Nothing]("choose slot").after(Encode)
	// FindCategories tells which categories the training rows of a rolling fold have.
	FindCategories = declare[FindCategoriesRequest, FindCategoriesReply]("find categories").after(CountTimes)
	// Split makes the sets of the next Build out of the scanned rows, by holding some out or else by copying them.
	Split = declare[SplitRequest, SplitReply]("split").after(Encode)
	// CountClasses counts the training rows of each class, if the job weights those.
	CountClasses = declare[CountClassesRequest, CountClassesReply]("count classes").after(Encode)
	// Survey describes the values in each set.
	Survey = declare[SurveyRequest, SurveyReply]("survey").after(Encode)
	// Draw samples the values of some features, for the coordinator to cut into bins.
	Draw = declare[DrawRequest, DrawReply]("draw").after(Survey)
	// Build makes the matrices. The first one joins the ring.
	Build = declare[BuildRequest, BuildReply]("build").after(Survey)
)

// Fitting a model. The same matrices serve any number of fits.
var (
	// Stage hands over the model that the next fit adds to. It comes ahead of Start so that
	// the coordinator can drop its copy before the library loads the model, which takes much memory.
	Stage = declare[StageRequest, Nothing]("stage").after(Build)
	// Start makes a booster, in place of any earlier one.
	Start = declare[StartRequest, Nothing]("start").after(Build)
	// Boost trains one round, and evaluates it.
	Boost = declare[BoostRequest, BoostReply]("boost").after(Start)
	// Sorted hands out a worker's validation rows in the order of their scores, a part at a time.
	Sorted = declare[SortedRequest, SortedReply]("sorted").after(Boost)
	// Save reports some rounds of the booster's model.
	Save = declare[SaveRequest, SaveReply]("save").after(Start)
	// Measure reports the time and the memory that the worker has used so far.
	Measure = declare[MeasureRequest, MeasureReply]("measure").after(Start)
)

// Judging a trained model.
var (
	// Hold scores a share with one or two models, and keeps its labels and predictions.
	Hold = declare[HoldRequest, HoldReply]("hold").after(Open)
	// Sums adds up parts of those rows, such as segments.
	Sums = declare[evaluation.SumsRequest, SumsReply]("sums").after(Hold)
	// SortedParts hands out those rows in the order of their scores, some at a time, each with the number of its part.
	SortedParts = declare[evaluation.SortedRequest, SortedPartsReply]("sorted parts").after(Hold)
	// Explain drops those rows, and adds up the SHAP values of a sample of a share.
	Explain = declare[ExplainRequest, ExplainReply]("explain").after(Hold)
)

// The other tasks.
var (
	// Score starts to score a share of the data. The worker replies at once, and goes on in the background.
	Score = declare[ScoreRequest, Nothing]("score").after(Open)
	// Deliver returns the next part of the scores, as soon as that is ready.
	Deliver = declare[DeliverRequest, DeliverReply]("deliver").after(Score)
	// CheckFolder checks that the worker sees the driver's output folder, and may write to it.
	CheckFolder = declare[CheckFolderRequest, Nothing]("check folder").after(Open)
	// WriteParts scores a share into that folder. The worker also tells its driver of each part, as soon as that is written.
	WriteParts = declare[WritePartsRequest, WritePartsReply]("write parts").after(CheckFolder)
	// Run runs a program to its end.
	Run = declare[RunRequest, Nothing]("run").after(Probe)
	// Invoke runs a Go function of the worker's program.
	Invoke = declare[InvokeRequest, InvokeReply]("invoke")
)
