// Package gpus gives each worker a GPU of its own, among those that it sees.
//
// Launchers assign GPUs in many ways: one for each worker, one list for all workers of a node, or the whole list
// with the worker's own first. They do it by variables, cgroups or containers. All of that shows in what CUDA lists
// to a worker, and a GPU's UUID is the same whoever lists it. So one rule serves them all.
package gpus

import (
	"maps"
	"slices"
)

// Shortage is some workers that see fewer GPUs between them than they are.
type Shortage struct {
	// Workers has their places in the argument of Divide, in ascending order.
	Workers []int
	GPUs    int
}

// Divide takes the UUIDs that each worker sees, and returns the place of each worker's GPU in its own list.
// A worker gets the first of its list, unless another needs that one. If any division is possible, it finds one.
func Divide(visible [][]string) ([]int, *Shortage) {
	d := division{visible: visible, holder: map[string]int{}, chosen: make([]int, len(visible))}
	var waiting []int
	for worker, list := range visible {
		if len(list) > 0 && d.isFree(list[0]) {
			d.give(worker, 0)
		} else {
			waiting = append(waiting, worker)
		}
	}
	for _, worker := range waiting {
		asked := map[int]bool{}
		if !d.findAnother(worker, asked) {
			// All but one of those that were asked hold a GPU, and none sees any other.
			return nil, &Shortage{Workers: slices.Sorted(maps.Keys(asked)), GPUs: len(asked) - 1}
		}
	}
	return d.chosen, nil
}

// division is a matching of workers and GPUs, while it grows.
type division struct {
	visible [][]string
	// holder has the worker of each GPU that is taken, and chosen the place of each worker's GPU in its list.
	holder map[string]int
	chosen []int
}

func (d *division) isFree(gpu string) bool {
	_, taken := d.holder[gpu]
	return !taken
}

func (d *division) give(worker, place int) {
	d.holder[d.visible[worker][place]] = worker
	d.chosen[worker] = place
}

// findAnother gives a worker a free GPU, or else one whose holder can find another. asked collects the workers that have tried.
func (d *division) findAnother(worker int, asked map[int]bool) bool {
	asked[worker] = true
	if place := slices.IndexFunc(d.visible[worker], d.isFree); place >= 0 {
		d.give(worker, place)
		return true
	}
	for place, gpu := range d.visible[worker] {
		if holder := d.holder[gpu]; !asked[holder] && d.findAnother(holder, asked) {
			d.give(worker, place)
			return true
		}
	}
	return false
}
