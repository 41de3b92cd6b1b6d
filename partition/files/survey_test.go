package files

import (
	"context"
	"fmt"
	"maps"
	"os"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/storage"
	"github.com/xgbrun/xgbrun/partition"
)

// countingBucket holds objects under counted://, and counts the reads that reach the last byte of one, as that of a footer does.
type countingBucket struct {
	storage.ObjectStore // The methods that write are never called.

	objects map[string][]byte
	mu      sync.Mutex
	footers int
}

var counted = &countingBucket{}

func init() { storage.Register("counted://", counted) }

// fill replaces the bucket's contents with some files of the same data, and returns their folder.
func (b *countingBucket) fill(files int, extension string, data []byte) []string {
	b.objects = map[string][]byte{}
	b.footers = 0
	for i := range files {
		b.objects[fmt.Sprintf("counted://b/data/part-%d%s", i, extension)] = data
	}
	return []string{"counted://b/data/"}
}

func (b *countingBucket) List(_ context.Context, prefix string) (objects []storage.Object, _ error) {
	for path, data := range b.objects {
		if strings.HasPrefix(path, prefix) {
			objects = append(objects, storage.Object{Path: path, Size: int64(len(data)), Version: "1"})
		}
	}
	return objects, nil
}

func (b *countingBucket) ReadAt(_ context.Context, object storage.Object, p []byte, offset int64) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if offset+int64(len(p)) == object.Size {
		b.footers++
	}
	copy(p, b.objects[object.Path][offset:])
	return nil
}

// openAsWorkers has some stores divide the survey of paths, and returns the frame that each then opens.
func openAsWorkers(t *testing.T, workers int, paths ...string) []partition.Frame {
	t.Helper()
	stores := make([]Store, workers)
	surveys := Surveys{}
	for i := range stores {
		stores[i] = Store{}.WithText(partition.TextFormat{}, nil).(Store)
		maps.Copy(surveys, stores[i].Survey(t.Context(), paths, i, workers))
	}
	frames := make([]partition.Frame, workers)
	for i, store := range stores {
		frames[i] = openAll(t, store.WithText(partition.TextFormat{}, surveys), paths...)
	}
	return frames
}

func TestEachFooterIsReadAboutOnceOnAnyNumberOfWorkers(t *testing.T) {
	const files = 24
	eachEncoding(t, func(t *testing.T, encode encoding) {
		for _, workers := range []int{1, 2, 5, 8, 24, 30} {
			frames := openAsWorkers(t, workers, counted.fill(files, ".data", encode(sample(5, 5)))...)
			if counted.footers != files {
				t.Errorf("%d workers read %d footers to open %d files", workers, counted.footers, files)
			}

			// A file that is cut between workers is read by each of them, and each reads its columns side by side.
			ranges := 0
			var reading sync.WaitGroup
			for worker, share := range partition.Plan(frames[0].Sizes(), workers) {
				ranges += len(share)
				for _, rows := range share {
					for columns := range slices.Chunk(sampleColumns, 1) {
						reading.Go(func() {
							got, err := read(t, frames[worker][rows.Partition], columns, rows.Start, rows.End)
							if err != nil || !slices.Equal(got, sampleRows(columns, rows.Start, rows.End)) {
								t.Errorf("%v of %v: got %q, %v", columns, rows, got, err)
							}
						})
					}
				}
			}
			reading.Wait()
			if counted.footers != ranges {
				t.Errorf("%d workers read %d footers for %d ranges of %d files", workers, counted.footers, ranges, files)
			}
		}
	})
}

func TestOnlyOneWorkerLooksAtATextFileOrAChecksum(t *testing.T) {
	for extension, content := range map[string]string{".csv": "x,y\n1,2\n", ".md5": "d41d8cd9"} {
		const files = 12
		openAsWorkers(t, 1, counted.fill(files, extension, []byte(content))...)
		alone := counted.footers
		openAsWorkers(t, 4, counted.fill(files, extension, []byte(content))...)
		if counted.footers != alone || alone < files {
			t.Errorf("%s: one worker made %d reads, and four made %d", extension, alone, counted.footers)
		}
	}
}

func TestADescriptionGivesThePartitionThatTheFileGives(t *testing.T) {
	spark := must(os.ReadFile("testdata/spark-lz4-v2.parquet"))
	t.Chdir(t.TempDir())
	for name, encode := range encodings {
		save("d/kind="+name+"/part", encode(sample(5, 4)))
	}
	save("d/kind=spark/part", spark)
	save("d/kind=empty/part", nil)
	save("d/kind=text/part.csv", []byte("id,note\n1,a\n"))
	save("d/kind=text/part.csv.md5", []byte("d41d8cd9"))

	want := openAll(t, Store{}, "d")
	for _, frame := range openAsWorkers(t, 3, "d") {
		if len(frame) != len(want) {
			t.Fatalf("got %d partitions, want %d", len(frame), len(want))
		}
		for i, p := range frame {
			got, want := p.Info(), want[i].Info()
			if !layout.Same(got.Schema, want.Schema) {
				t.Errorf("%s: got the %v, want the %v", want.Name, got.Schema, want.Schema)
			}
			got.Schema, want.Schema = nil, nil
			if !reflect.DeepEqual(got, want) {
				t.Errorf("\n got %+v\nwant %+v", got, want)
			}
		}
	}
}

func TestADescriptionIsNotTakenForAnotherFileOfTheSameName(t *testing.T) {
	eachEncoding(t, func(t *testing.T, encode encoding) {
		data, other := encode(sample(5, 3)), encode(sample(3, 5))
		hostA, hostB := t.TempDir(), t.TempDir()
		save(hostA+"/part", data)
		save(hostB+"/part", other)
		check(os.Chtimes(hostB+"/part", time.Time{}, time.Unix(1, 0))) // Both may have been written within one tick.

		t.Chdir(hostA)
		surveys := Store{}.Survey(t.Context(), []string{"part"}, 0, 1)
		t.Chdir(hostB)
		got := openAll(t, Store{}.WithText(partition.TextFormat{}, surveys), "part")[0].Info().Blocks
		if !slices.Equal(got, []int64{3, 5}) {
			t.Errorf("got the blocks %v", got)
		}
	})
}

func TestAFileThatChangesAfterItWasDescribedIsAnError(t *testing.T) {
	eachEncoding(t, func(t *testing.T, encode encoding) {
		path := save(t.TempDir()+"/part", encode(sample(4, 4)))
		frames := openAsWorkers(t, 2, path)
		save(path, encode(sample(5, 3)))
		for _, frame := range frames {
			_, err := read(t, frame[0], sampleColumns, 0, 8)
			expectError(t, err, path, "changed while the job ran")
		}
	})
}

func TestTheFootersThatAreKeptAreBounded(t *testing.T) {
	const kept, files = keptFooterBytes / leastFooterBytes, keptFooterBytes/leastFooterBytes + 10
	frame := openAsWorkers(t, 1, counted.fill(files, ".parquet", asParquet()(sample(1)))...)[0]
	runtime.GC()
	counted.footers = 0
	for _, p := range frame {
		must(read(t, p, []string{"id"}, 0, 1))
	}
	if counted.footers != files-kept {
		t.Errorf("%d of %d footers were read again, with room for %d", counted.footers, files, kept)
	}
}
