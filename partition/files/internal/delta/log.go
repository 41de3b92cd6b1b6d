package delta

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/xgbrun/xgbrun/internal/data/filter"
	"github.com/xgbrun/xgbrun/internal/data/table"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/resources/parallel"
	"github.com/xgbrun/xgbrun/internal/storage"
)

// commitsAtOnce hides a bucket's delay, since commits are many and small.
const commitsAtOnce = 32

// The names that matter in a log. All others, such as checksums, compacted commits and _last_checkpoint, only repeat what these say.
var (
	commitName     = regexp.MustCompile(`^(\d{20})\.json$`)
	checkpointName = regexp.MustCompile(`^(\d{20})\.checkpoint\.(?:parquet|[0-9a-fA-F-]{36}\.(?:json|parquet))$`)
	partName       = regexp.MustCompile(`^(\d{20})\.checkpoint\.(\d{10})\.(\d{10})\.parquet$`)
)

type keepFunc = func(schema *arrow.Schema, bounds func(column string) filter.Bounds) bool

// tableLog is a table's log, as it was listed.
type tableLog struct {
	root, folder string
	files        table.Files
	keep         keepFunc

	commits     []int64      // in ascending order
	checkpoints []checkpoint // the complete ones, from the oldest
	latest      int64
}

// checkpoint is the files that hold the table at one version.
type checkpoint struct {
	version int64
	paths   []string
}

// beforeFirstCommit is the empty table that version 0 starts from.
var beforeFirstCommit = checkpoint{version: -1}

func listLog(ctx context.Context, request table.Request) (*tableLog, error) {
	l := &tableLog{root: request.Path, folder: join(request.Path, "_delta_log"), files: request.Files, keep: request.Keep, latest: -1}
	names, err := l.files.List(ctx, l.folder)
	if err != nil {
		return nil, storage.Unreadable(l.folder, "the Delta log", err)
	}
	slices.Sort(names)

	type partSet struct{ version, parts int64 }
	parts := map[partSet][]string{}
	for _, name := range names {
		if numbers := numbersIn(name, commitName); numbers != nil {
			l.commits = append(l.commits, numbers[0])
			l.latest = numbers[0]
		} else if numbers := numbersIn(name, checkpointName); numbers != nil {
			l.checkpoints = append(l.checkpoints, checkpoint{version: numbers[0], paths: []string{join(l.folder, name)}})
		} else if numbers := numbersIn(name, partName); numbers != nil && 1 <= numbers[1] && numbers[1] <= numbers[2] {
			set := partSet{version: numbers[0], parts: numbers[2]}
			parts[set] = append(parts[set], join(l.folder, name))
			if int64(len(parts[set])) == set.parts {
				l.checkpoints = append(l.checkpoints, checkpoint{version: set.version, paths: parts[set]})
			}
		}
	}
	if len(l.checkpoints) > 0 {
		l.latest = max(l.latest, l.checkpoints[len(l.checkpoints)-1].version)
	}
	if l.latest < 0 {
		return nil, l.refuse("its log has no commit")
	}
	if len(l.startsFor(l.latest)) == 0 {
		return nil, l.refuse("its log starts at version %d, and has no complete checkpoint of the versions before; copy all of _delta_log",
			l.commits[0])
	}
	return l, nil
}

// numbersIn returns the numbers that a pattern captures, or nil if the name does not match.
func numbersIn(name string, pattern *regexp.Regexp) (numbers []int64) {
	match := pattern.FindStringSubmatch(name)
	if match == nil {
		return nil
	}
	for _, digits := range match[1:] {
		number, err := strconv.ParseInt(digits, 10, 63) // One bit is left, so that counting on from a version cannot overflow.
		if err != nil {
			return nil
		}
		numbers = append(numbers, number)
	}
	return numbers
}

// startsFor returns the checkpoints that a version can be built from, the newest first.
func (l *tableLog) startsFor(version int64) (starts []checkpoint) {
	for _, c := range slices.Backward(l.checkpoints) {
		if c.version <= version {
			starts = append(starts, c)
		}
	}
	if version >= 0 && slices.Contains(l.commits, 0) {
		starts = append(starts, beforeFirstCommit)
	}
	return starts
}

// errEnough ends eachCommit early.
var errEnough = errors.New("no more commits are needed")

// eachCommit calls use with the commits from first to last, in order. It asks for each by its name, because
// a listing that was made while others wrote can lack one that is there.
func (l *tableLog) eachCommit(ctx context.Context, first, last int64, use func(version int64, actions []action) error) error {
	for from := first; from <= last; from += commitsAtOnce {
		commits := make([][]action, min(commitsAtOnce, last-from+1))
		errs := make([]error, len(commits))
		parallel.For(len(commits), commitsAtOnce, func(i int) {
			commits[i], errs[i] = l.readCommit(ctx, from+int64(i))
		})
		for i, actions := range commits {
			if errs[i] != nil {
				return errs[i]
			}
			if err := use(from+int64(i), actions); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *tableLog) readCommit(ctx context.Context, version int64) ([]action, error) {
	name := fmt.Sprintf("%020d.json", version)
	actions, err := l.readJSON(ctx, join(l.folder, name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, l.refuse("its log has a gap: version %d is missing; put _delta_log/%s back", version, name)
	}
	if err != nil {
		return nil, storage.Unreadable(join(l.folder, name), "this commit of a Delta table", err)
	}
	return actions, nil
}

func (l *tableLog) refuse(format string, args ...any) error {
	return fault.File(l.root, "", "cannot read this Delta table: %s", fmt.Sprintf(format, args...))
}
