package footprint

import (
	"testing"

	"github.com/xgbrun/xgbrun/job"
)

const mebibyte = 1 << 20

// large has features that take 305 MiB as float32.
func large() Job {
	return Job{
		Train: SetSize{Rows: 400_000}, Features: 200, Fields: 1, Outputs: 1,
		Threads: 1, Depth: 6, Bins: 800, MostBins: 256, Binned: true,
	}
}

func TestTheFastestStorageThatFitsIsChosen(t *testing.T) {
	for _, c := range []struct {
		allowance int64
		want      job.Storage
		fits      bool
	}{
		{600 * mebibyte, job.StorageMemory, true},
		{300 * mebibyte, job.StorageDisk, true},
		{large().Need(job.StorageDisk), job.StorageDisk, true},
		{large().Need(job.StorageDisk) - 1, job.StorageExternal, true},
		{200 * mebibyte, job.StorageExternal, true},
		{100 * mebibyte, job.StorageExternal, false},
	} {
		if got, fits := large().Choose(Storages, c.allowance); got != c.want || fits != c.fits {
			t.Errorf("%d bytes gave %s, %t; want %s, %t", c.allowance, got, fits, c.want, c.fits)
		}
	}
}

func TestNeedsByArithmetic(t *testing.T) {
	const (
		rows, values = 400_000, 400_000 * 200
		spool        = 4 * (values + rows)
		matrix       = 8*rows + 2*values + values/8
		boosting     = (8+24+28)*rows + 16*800*(64+1)
		pages        = 64 * mebibyte
	)
	unbinned, resident, kept, sampled, validated := large(), large(), large(), large(), large()
	unbinned.Binned = false
	resident.Resident = true
	kept.Kept = true
	sampled.Samples = true
	validated.Valid = []SetSize{{Rows: 1000}}
	validated.Sorts = true
	for name, c := range map[string]struct {
		job     Job
		storage job.Storage
		want    int64
	}{
		"in memory, the peak is in reading": {large(), job.StorageMemory, spool + 4*rows + decoderBytes},
		"without bins, it is in building":   {unbinned, job.StorageMemory, spool + matrix},
		"on disk, it is in boosting":        {large(), job.StorageDisk, matrix + boosting},
		"external matrices hold pages":      {large(), job.StorageExternal, pages + boosting},
		"resident spools always count":      {resident, job.StorageExternal, spool + 4*rows + decoderBytes},
		"kept rows count twice":             {kept, job.StorageMemory, 2*(spool+4*rows) + decoderBytes},
		"sampled rows keep their hashes":    {sampled, job.StorageDisk, matrix + boosting + 4*rows},
		"validation rows are added":         {validated, job.StorageDisk, matrix + boosting + 1000*(8+8*200) + 1000*16 + 1000*16},
	} {
		if got := c.job.Need(c.storage) - programBytes; got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}

func TestMatricesByArithmetic(t *testing.T) {
	for name, c := range map[string]struct {
		set             SetSize
		mostBins        int
		quantile, plain int64
	}{
		"dense":                    {SetSize{Rows: 800}, 256, 6400 + 2*1600 + 200, 6400 + 8*1600},
		"bins of two bytes":        {SetSize{Rows: 800}, 257, 6400 + 4*1600 + 200, 6400 + 8*1600},
		"bins of four bytes":       {SetSize{Rows: 800}, 65_537, 6400 + 8*1600 + 200, 6400 + 8*1600},
		"some missing":             {SetSize{Rows: 800, Missing: []int64{0, 640}}, 256, 6400 + 4*960 + 1600 + 200, 6400 + 8*960},
		"a mostly missing column":  {SetSize{Rows: 800, Missing: []int64{0, 720}}, 256, 6400 + 4*880 + 9*880 + 110, 6400 + 8*880},
		"sparse, and not yet read": {SetSize{Rows: 800, Sparse: true}, 256, 6400, 6400},
	} {
		j := Job{Train: c.set, Features: 2, MostBins: c.mostBins}
		if j.Quantile() != c.quantile || j.Plain(c.set) != c.plain {
			t.Errorf("%s: got %d and %d, want %d and %d", name, j.Quantile(), j.Plain(c.set), c.quantile, c.plain)
		}
	}
}

func TestAPageHoldsAboutAsManyValuesAtAnyWidth(t *testing.T) {
	for _, c := range []struct {
		features int
		set      SetSize
		want     int
	}{
		{128, SetSize{Rows: 10}, 16_384},
		{100_000, SetSize{Rows: 10}, 64},
		{2, SetSize{Rows: 10, Sparse: true, Missing: []int64{5, 10}}, 2 * pageValues},
	} {
		if got := (Job{Features: c.features}).PageRows(c.set); got != c.want {
			t.Errorf("%+v gave %d rows", c, got)
		}
	}
}

func TestFeaturesOfFourTimesTheLimitFitInExternalStorage(t *testing.T) {
	j := Job{
		Train: SetSize{Rows: 1_600_000}, Valid: []SetSize{{Rows: 200_000}}, Features: 200, Fields: 1, Outputs: 1,
		Threads: 2, Depth: 6, Bins: 200 * 256, MostBins: 256, Trees: 10, Binned: true,
	}
	const allowance = 305 * mebibyte / 10 * 9
	if storage, fits := j.Choose(Storages, allowance); storage != job.StorageExternal || !fits {
		t.Errorf("got %s, which needs %d of %d bytes", storage, j.Need(storage), allowance)
	}
}
