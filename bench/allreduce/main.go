// Command allreduce times libxgboost's ring under `xgbrun exec`. Its arguments are
// sizes in bytes. The first rank prints the median seconds of a sum of each, as JSON.
package main

import (
	"encoding/json"
	"log"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/xgbrun/xgbrun/cgo"
)

func main() {
	thread, err := cgo.NewThread(cgo.ThreadOptions{Threads: 1})
	check(err)
	defer thread.Close()
	check(thread.Join(cgo.Group{
		TrackerHost: os.Getenv("DMLC_TRACKER_URI"), TrackerPort: number(os.Getenv("DMLC_TRACKER_PORT")), TaskID: os.Getenv("DMLC_TASK_ID"),
	}))
	medians := map[string]float64{}
	for _, size := range os.Args[1:] {
		values := make([]float64, number(size)/8)
		repeats := min(max(200e6/number(size), 7), 1000) // about 200 MB in all
		times := make([]float64, repeats)
		for i := range times {
			start := time.Now()
			check(cgo.Allreduce(thread, values, cgo.Sum))
			times[i] = time.Since(start).Seconds()
		}
		slices.Sort(times)
		medians[size] = times[len(times)/2]
	}
	if os.Getenv("XGBRUN_RANK") == "0" {
		check(json.NewEncoder(os.Stdout).Encode(medians))
	}
}

func number(text string) int {
	n, err := strconv.Atoi(text)
	check(err)
	return n
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
