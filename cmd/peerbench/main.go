// Command peerbench runs one workload on Thwonk and on its peers, side by side:
//
//	go run . NAME
//
// It prints a table, and last a line of JSON with the ratios of peer to Thwonk,
// so that higher is better. It is a module of its own to keep the peers out of
// Thwonk's go.mod.
package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"text/tabwriter"
)

// workloads has the benchmarks by name. Each file adds its own in init.
var workloads = map[string]func() (report, error){}

// children has the parts of workloads that run in processes of their own,
// started as "peerbench NAME ARGS...".
var children = map[string]func(args []string) error{}

// report is the result of a workload.
type report struct {
	rows   [][]string // the first is the heading
	notes  []string
	ratios map[string]float64
}

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "peerbench:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) > 0 && children[args[0]] != nil {
		return children[args[0]](args[1:])
	}
	if len(args) != 1 || workloads[args[0]] == nil {
		return fmt.Errorf("name one workload: %s", strings.Join(slices.Sorted(maps.Keys(workloads)), ", "))
	}
	result, err := workloads[args[0]]()
	if err != nil {
		return fmt.Errorf("%s: %w", args[0], err)
	}
	return result.print()
}

func (r report) print() error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	for _, row := range r.rows {
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	if err := table.Flush(); err != nil {
		return err
	}
	for _, note := range r.notes {
		fmt.Println(note)
	}
	for name, ratio := range r.ratios {
		r.ratios[name] = math.Floor(ratio*100) / 100
	}
	return json.NewEncoder(os.Stdout).Encode(r.ratios)
}

// sourcePath leads from this command's source folder.
func sourcePath(names ...string) string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), filepath.Join(names...))
}

// median sorts values, and returns the middle one or the mean of the middle two.
func median(values []float64) float64 {
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}
