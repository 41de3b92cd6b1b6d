package parts

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/xgbrun/xgbrun/internal/storage"
	"github.com/xgbrun/xgbrun/internal/storage/cloud"
	"github.com/xgbrun/xgbrun/internal/storage/storagetest"
)

func TestANewOutputReplacesAllOfAnEarlierOneButOnlyAtTheEnd(t *testing.T) {
	inBothPlaces(t, func(t *testing.T, p place) {
		p.runEarlierJob()
		expectEqual(t, p.files(), earlierOutput)
		p.put(".DS_Store", "kept")

		f := p.open()
		p.write(f, 0, rows("a,new", "c,new"), "k")
		visible := p.files()
		for name := range visible {
			if (name == ".DS_Store" || strings.HasPrefix(name, "_xgbrun/")) && !strings.HasSuffix(name, ".parquet") {
				delete(visible, name)
			}
		}
		expectEqual(t, visible, earlierOutput)
		p.commit(f)
		expectEqual(t, p.files(), map[string]string{
			"_SUCCESS": "", ".DS_Store": "kept", "k=a/part-00000.xgbrun.parquet": "new;", "k=c/part-00000.xgbrun.parquet": "new;",
		})
	})
}

func TestAJobThatFailsLeavesTheFolderAsItWas(t *testing.T) {
	inBothPlaces(t, func(t *testing.T, p place) {
		fail := func() {
			f := p.open()
			p.write(f, 0, rows("a,new", "c,new"), "k")
			p.begin(f.Target, 1, rows("a,new"))
			stopped, stop := context.WithCancel(p.ctx)
			stop()
			f.Close(stopped)
		}
		fail()
		expectEqual(t, p.files(), map[string]string{})
		p.runEarlierJob()
		fail()
		expectEqual(t, p.files(), earlierOutput)
	})
}

func TestFilesOfOthersAreRefusedAndStay(t *testing.T) {
	for _, name := range []string{
		"notes.txt", "part-00000.parquet", "k=a/part-0.parquet", "_delta_log/0.json", "old/part-00000.xgbrun.parquet", "_SUCCESS",
	} {
		inBothPlaces(t, func(t *testing.T, p place) {
			p.runEarlierJob()
			p.put(name, "theirs")
			before := p.files()
			_, err := p.tryOpen()
			expectError(t, err, "the folder holds "+name+", which xgbrun predict did not write")
			expectEqual(t, p.files(), before)
		})
	}
}

func TestLinksLeadNeitherWritingNorRemovingOutOfTheFolder(t *testing.T) {
	elsewhere, p := onDisk(t), onDisk(t)
	elsewhere.runEarlierJob()
	succeed(t, os.Mkdir(p.folder, 0o700))
	succeed(t, os.Symlink(elsewhere.folder+"k=a", p.folder+"k=a"))
	_, err := p.tryOpen()
	expectError(t, err, "which xgbrun predict did not write")

	empty := t.TempDir()
	succeed(t, errors.Join(os.Remove(p.folder+"k=a"), os.Symlink(empty, p.folder+"k=a")))
	f := p.open()
	defer f.Close(p.ctx)
	_, err = p.begin(f.Target, 0, rows("a,1"), "k").End(p.ctx)
	expectError(t, err, "a link leads from here out of the output folder")
	expectEqual(t, elsewhere.files(), earlierOutput)
	expectEqual(t, place{folder: empty + "/"}.files(), map[string]string{"./": ""})
}

func TestAWorkerThatWakesUpLateChangesNothing(t *testing.T) {
	inBothPlaces(t, func(t *testing.T, p place) {
		first := p.open()
		frozen := p.begin(first.Target, 0, rows("a,stale"))
		p.write(first, 0, rows("a,1"))
		p.commit(first)
		expectEqual(t, p.files(), map[string]string{"_SUCCESS": "", "part-00000.xgbrun.parquet": "a,1;"}) // The draft is gone.

		p.runEarlierJob()
		_, err := frozen.End(p.ctx)
		expectError(t, err, "no longer belongs to this job")
		expectEqual(t, p.files(), earlierOutput)
	})
}

func TestTheNextJobClearsUpAfterADriverThatWasKilled(t *testing.T) {
	inBothPlaces(t, func(t *testing.T, p place) {
		for range 2 { // The second stages its files, since it finds a part of the first.
			killed := p.open()
			p.write(killed, 7, rows("z,lost"), "k")
			p.begin(killed.Target, 8, rows("z,lost"))
			killed.unlock()
		}
		p.runEarlierJob()
		expectEqual(t, p.files(), earlierOutput)
	})
}

func TestASecondJobIsRefused(t *testing.T) {
	for _, newPlace := range []func(*testing.T) place{onDisk, inBucket} {
		synctest.Test(t, func(t *testing.T) {
			p := newPlace(t)
			first := p.open()
			_, err := p.tryOpen()
			expectError(t, err, "another job is writing to this folder")
			p.write(first, 0, rows("a,1"))
			p.commit(first)
			expectEqual(t, len(p.files()), 2)
		})
	}
}

func TestWithoutLocksTheLaterJobTakesTheFolder(t *testing.T) {
	p := inBucket(t)
	p.server.IgnoresConditions = true
	first := p.open()
	p.write(first, 5, rows("a,first"))
	p.runEarlierJob()
	expectError(t, first.Commit(p.ctx), "no longer belongs to this job")
	first.Close(p.ctx)
	expectEqual(t, p.files(), earlierOutput)
}

func TestAPartThatTheDriverDoesNotFindStopsTheCommit(t *testing.T) {
	inBothPlaces(t, func(t *testing.T, p place) {
		p.runEarlierJob()
		f := p.open()
		p.write(f, 0, rows("a,new"))
		succeed(t, f.Keep(Part{Number: 1, Files: []string{fileName(1)}}))
		expectError(t, f.Commit(p.ctx), "was written by a worker, but the driver does not find it")
		f.Close(p.ctx)
		expectEqual(t, p.files(), earlierOutput)
	})
}

func TestACommitThatIsCutShortNeverMixesOutputsOrKeepsSuccess(t *testing.T) {
	for allowed := int64(0); ; allowed++ {
		p := inBucket(t)
		p.runEarlierJob()
		f := p.open()
		p.write(f, 0, rows("a,new", "c,new"), "k")
		var requests atomic.Int64
		err := f.Commit(p.server.Connect(t.Context(), func(_ context.Context, r storagetest.Request) error {
			if requests.Add(1) > allowed {
				return errors.New("the driver is dead")
			}
			return r.Serve()
		}))
		f.unlock()

		var old, fresh int
		files := p.files()
		for name, content := range files {
			if partPath.MatchString(name) && content == "new;" {
				fresh++
			} else if partPath.MatchString(name) {
				old++
			}
		}
		_, success := files["_SUCCESS"]
		if (old > 0 && fresh > 0) || (success && old != 3 && fresh != 2) {
			t.Errorf("after %d requests, the folder has %v", allowed, files)
		}
		if err == nil {
			expectEqual(t, []any{success, fresh, allowed > 10}, []any{true, 2, true})
			return
		}
	}
}

func TestAWorkerMustSeeTheFolderAndBeAllowedThere(t *testing.T) {
	inBothPlaces(t, func(t *testing.T, p place) {
		f := p.open()
		defer f.Close(p.ctx)
		succeed(t, f.Check(p.ctx, storage.Search{}))
		succeed(t, f.Check(p.ctx, storage.Search{Confined: true, Roots: []string{p.folder}}))
		expectError(t, f.Check(p.ctx, storage.Search{Confined: true, Roots: []string{p.folder + "below"}}), "--output-root")
		expectError(t, Target{Folder: p.folder, Run: "other"}.Check(p.ctx, storage.Search{}), "do not all see the same folder")
	})
}

func TestAnOutputMustLieApartFromTheInputs(t *testing.T) {
	p := onDisk(t)
	p.runEarlierJob()
	parent := strings.TrimSuffix(p.folder, "scores/")
	succeed(t, os.Symlink(p.folder, parent+"link"))
	overlapping := []string{"", "scores", "scores/", "link", "*", "**/*.parquet", "scores/k=a", "link/k=b/part-00000.xgbrun.parquet"}
	for _, input := range append(overlapping, "*.parquet", "**/*.csv", "score", "scores2") {
		err := CheckApart(p.ctx, p.folder, []string{"k"}, []string{parent + input})
		if (err != nil) != slices.Contains(overlapping, input) {
			t.Errorf("the input %q gives %v", input, err)
		}
	}
	expectError(t, CheckApart(p.ctx, parent+"link/new/", nil, []string{p.folder}), "the output would become part of the input")
	bucket := inBucket(t)
	expectError(t, CheckApart(bucket.ctx, bucket.folder, nil, []string{"memory://bucket"}), "the output would become part of the input")
}

// twoNames is a bucket with a second scheme, as S3 has, that holds an earlier output.
type twoNames struct{ storage.ObjectStore }

func init() {
	storage.Register("one://", twoNames{})
	storage.Register("other://", twoNames{})
}

func (twoNames) Canonical(path string) string { return strings.Replace(path, "other://", "one://", 1) }

func (twoNames) Stat(_ context.Context, path string) (storage.Object, error) {
	return storage.Object{}, cloud.Missing(path)
}

func (twoNames) List(_ context.Context, prefix string) ([]storage.Object, error) {
	return []storage.Object{{Path: prefix + fileName(0), Size: 1}}, nil
}

func TestAnInputIsKnownUnderAnotherSchemeOfItsBucket(t *testing.T) {
	for input, want := range map[string]string{"other://b/scores": "part of the input", "other://b/scores/k=a": "holds the input"} {
		expectError(t, CheckApart(t.Context(), "one://b/scores/", nil, []string{input}), want)
	}
	succeed(t, CheckApart(t.Context(), "one://b/scores/", nil, []string{"other://b/scores2"}))
}
