package parts

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/xgbrun/xgbrun/internal/storage"
	"github.com/xgbrun/xgbrun/internal/storage/storagetest"
	"github.com/xgbrun/xgbrun/job"
	"github.com/xgbrun/xgbrun/partition"
)

// textStore writes each row as its cells with commas between, and a semicolon.
type textStore struct{ partition.Store }

type textWriter struct{ out io.Writer }

func (textStore) NewWriter(w io.Writer, _ string, _ *arrow.Schema) (partition.Writer, error) {
	return textWriter{w}, nil
}

func (w textWriter) Write(batch arrow.RecordBatch) error {
	for row := range int(batch.NumRows()) {
		var cells []string
		for _, column := range batch.Columns() {
			cells = append(cells, column.ValueStr(row))
		}
		if _, err := fmt.Fprint(w.out, strings.Join(cells, ","), ";"); err != nil {
			return err
		}
	}
	return nil
}

func (textWriter) Close() error { return nil }

var rowSchema = arrow.NewSchema([]arrow.Field{
	{Name: "k", Type: arrow.BinaryTypes.String}, {Name: "v", Type: arrow.BinaryTypes.String},
}, nil)

// rows returns a batch of rows such as "eu,1".
func rows(all ...string) arrow.RecordBatch {
	builder := array.NewRecordBuilder(memory.DefaultAllocator, rowSchema)
	for _, row := range all {
		for i, cell := range strings.Split(row, ",") {
			builder.Field(i).(*array.StringBuilder).Append(cell)
		}
	}
	return builder.NewRecordBatch()
}

// place is an output folder on a disk or in a bucket.
type place struct {
	t      *testing.T
	ctx    context.Context
	folder string
	server *storagetest.Server
}

func onDisk(t *testing.T) place {
	return place{t: t, ctx: t.Context(), folder: t.TempDir() + "/scores/"}
}

func inBucket(t *testing.T) place {
	server := &storagetest.Server{}
	return place{t: t, ctx: server.Connect(t.Context(), storagetest.Direct), folder: "memory://bucket/scores/", server: server}
}

func inBothPlaces(t *testing.T, test func(*testing.T, place)) {
	t.Run("disk", func(t *testing.T) { test(t, onDisk(t)) })
	t.Run("bucket", func(t *testing.T) { test(t, inBucket(t)) })
}

// files returns the content of all files, hidden ones included. An empty folder counts too.
func (p place) files() map[string]string {
	files := map[string]string{}
	if p.server != nil {
		for path, content := range p.server.Objects() {
			files[strings.TrimPrefix(path, p.folder)] = content
		}
		return files
	}
	_ = fs.WalkDir(os.DirFS(p.folder), ".", func(name string, _ fs.DirEntry, _ error) error {
		if content, err := os.ReadFile(p.folder + name); err == nil {
			files[name] = string(content)
		} else if entries, err := os.ReadDir(p.folder + name); err == nil && len(entries) == 0 {
			files[name+"/"] = ""
		}
		return nil
	})
	return files
}

func (p place) put(name, content string) {
	path := p.folder + name
	succeed(p.t, storage.For(path).MakeFolder(p.ctx, path[:strings.LastIndex(path, "/")]))
	succeed(p.t, storage.Write(p.ctx, path, []byte(content)))
}

func (p place) tryOpen() (*Folder, error) { return Open(p.ctx, p.folder, func(job.Event) {}) }

func (p place) open() *Folder {
	p.t.Helper()
	f, err := p.tryOpen()
	succeed(p.t, err)
	return f
}

// begin starts a part as a worker does.
func (p place) begin(target Target, number int, batch arrow.RecordBatch, partitionBy ...string) *Writer {
	p.t.Helper()
	w := &Writer{Target: target, Store: textStore{}, Schema: rowSchema, PartitionBy: partitionBy, Scratch: p.t.TempDir()}
	p.t.Cleanup(w.Close)
	succeed(p.t, w.Begin(p.ctx, Part{Number: number, Rows: batch.NumRows()}))
	succeed(p.t, w.Write(p.ctx, batch))
	return w
}

// write writes a part, and reports it.
func (p place) write(f *Folder, number int, batch arrow.RecordBatch, partitionBy ...string) {
	p.t.Helper()
	files, err := p.begin(f.Target, number, batch, partitionBy...).End(p.ctx)
	succeed(p.t, err)
	succeed(p.t, f.Keep(Part{Number: number, Files: files}))
}

func (p place) commit(f *Folder) {
	p.t.Helper()
	succeed(p.t, f.Commit(p.ctx))
	f.Close(p.ctx)
}

// runEarlierJob leaves earlierOutput.
func (p place) runEarlierJob() {
	f := p.open()
	p.write(f, 0, rows("a,old", "b,old"), "k")
	p.write(f, 1, rows("a,older"), "k")
	p.commit(f)
}

var earlierOutput = map[string]string{
	"k=a/part-00000.xgbrun.parquet": "old;", "k=b/part-00000.xgbrun.parquet": "old;",
	"_SUCCESS": "", "k=a/part-00001.xgbrun.parquet": "older;",
}

func succeed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expectEqual(t *testing.T, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func expectError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with: %s", err, want)
	}
}
