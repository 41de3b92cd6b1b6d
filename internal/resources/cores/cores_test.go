package cores

import (
	"runtime"
	"slices"
	"testing"
)

func cpus(from, to int) (list []int) {
	for cpu := from; cpu < to; cpu++ {
		list = append(list, cpu)
	}
	return list
}

func TestDivide(t *testing.T) {
	type limits = map[string]float64
	type all = []Allotment
	for name, c := range map[string]struct {
		workers all
		want    []int
	}{
		"alone":                {all{{Machine: "a", CPUs: cpus(0, 16)}}, []int{16}},
		"shared, rounded down": {slices.Repeat(all{{Machine: "a", CPUs: cpus(0, 8)}}, 3), []int{2, 2, 2}},
		"thirds add up":        {slices.Repeat(all{{Machine: "a", CPUs: cpus(0, 18)}}, 3), []int{6, 6, 6}},
		"at least one":         {slices.Repeat(all{{Machine: "a", CPUs: cpus(0, 2), Quotas: limits{"q": 0.5}}}, 3), []int{1, 1, 1}},
		"pinned apart":         {all{{Machine: "a", CPUs: cpus(0, 4)}, {Machine: "a", CPUs: cpus(4, 6)}}, []int{4, 2}},
		"partly shared":        {all{{Machine: "a", CPUs: cpus(0, 8)}, {Machine: "a", CPUs: cpus(4, 10)}}, []int{6, 4}},
		"other machines": {all{
			{Machine: "a", CPUs: cpus(0, 8), Quotas: limits{"q": 6}},
			{Machine: "b", CPUs: cpus(0, 8), Quotas: limits{"q": 6}},
		}, []int{6, 6}},
		"a quota each": {all{
			{Machine: "a", CPUs: cpus(0, 64), Quotas: limits{"p": 4.9}},
			{Machine: "a", CPUs: cpus(0, 64), Quotas: limits{"q": 8}},
		}, []int{4, 8}},
		"a quota above both": {all{
			{Machine: "a", CPUs: cpus(0, 64), Quotas: limits{"p": 2, "pod": 10}},
			{Machine: "a", CPUs: cpus(0, 64), Quotas: limits{"q": 8, "pod": 10}},
		}, []int{2, 5}},
		"fewer CPUs than that": {all{{Machine: "a", CPUs: cpus(0, 2), Quotas: limits{"q": 8}}}, []int{2}},
	} {
		if got := Divide(c.workers); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestOwnSeesTheCPUsThatGoSees(t *testing.T) {
	own, err := Own()
	if err != nil || len(own.CPUs) != runtime.NumCPU() || own.Machine == "" {
		t.Errorf("got %+v, %v; want %d CPUs", own, err, runtime.NumCPU())
	}
}
