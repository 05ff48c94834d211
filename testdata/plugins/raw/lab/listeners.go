//go:build wasip1

package main

import (
	"crypto/rand"
	"fmt"
	mathrand "math/rand/v2"
	"os"
	"runtime/debug"
	"slices"
	"strconv"
	"time"
	_ "time/tzdata"

	"github.com/thwonk-host/thwonk/testdata/plugins/raw/workload"
)

var (
	began  = time.Now()
	answer [64]byte
	kept   [][]byte
)

func init() { fmt.Println("lab is starting") }

var listeners = []struct {
	name string
	run  func(message []byte) []byte
}{
	{"echo", func(m []byte) []byte { return slices.Concat(offer, m, envelope[:len("|envelope")]) }},
	{"nothing", func([]byte) []byte { return nil }},
	{"exchange", func(m []byte) []byte { return ask(m) }},
	{"exchanges", func(m []byte) []byte {
		for range number(m) {
			ask(m)
		}
		return nil
	}},
	{"workload", func(m []byte) []byte { return workload.Run(number(m)) }},
	{"record", func(m []byte) []byte { return workload.Record(m, ask(m[:8])) }},
	{"spin", spin},
	{"recurse", func(m []byte) []byte { return fmt.Append(nil, recurse(number(m))) }},
	{"panic", func(m []byte) []byte { panic(string(m)) }},
	{"recover", recovered},
	{"exit", func(m []byte) []byte { os.Exit(number(m)); return nil }},
	{"deadlock", func([]byte) []byte { select {} }},
	{"keep", func(m []byte) []byte {
		for range number(m) {
			kept = append(kept, make([]byte, 1<<20))
		}
		return nil
	}},
	{"allocate", func(m []byte) []byte { return make([]byte, 200+len(m)) }},
	{"sleep", func(m []byte) []byte {
		start := time.Now()
		time.Sleep(time.Duration(number(m)) * time.Millisecond)
		return fmt.Append(nil, time.Since(start))
	}},
	{"clocks", func([]byte) []byte {
		start := time.Now()
		workload.Run(1)
		return fmt.Append(nil, start.UnixNano(), start.Sub(began), time.Since(start))
	}},
	{"began", func([]byte) []byte { return fmt.Append(nil, began.UnixNano()) }},
	{"random", func([]byte) []byte { return fmt.Appendln(nil, mathrand.Uint64(), rand.Text()) }},
	{"read", func(m []byte) []byte {
		content, err := os.ReadFile(string(m))
		return fmt.Appendf(nil, "%q %t", content, err != nil)
	}},
	{"surroundings", func([]byte) []byte {
		_, err := os.Stdin.Read(answer[:])
		return fmt.Appendln(nil, os.Args, os.Environ(), debug.SetMemoryLimit(-1)>>20, err)
	}},
	{"zone", func(m []byte) []byte {
		zone, err := time.LoadLocation(string(m))
		if err != nil {
			return []byte(err.Error())
		}
		return time.Now().In(zone).AppendFormat(nil, time.RFC3339)
	}},
	{"print", func(m []byte) []byte { _, _ = os.Stdout.Write(m); return nil }},
	{"complain", func(m []byte) []byte { _, _ = os.Stderr.Write(m); return nil }},
}

func number(message []byte) int {
	n, _ := strconv.Atoi(string(message))
	return n
}

var failed = []byte("failed")

func ask(request []byte) []byte {
	n := exchange(&request[0], int32(len(request)), &answer[0], int32(len(answer)))
	if n < 0 {
		return failed
	}
	if int(n) <= len(answer) {
		return answer[:n]
	}
	long := make([]byte, n)
	return long[:exchange(nil, 0, &long[0], n)]
}

func spin([]byte) []byte {
	for { //nolint:staticcheck // spinning is the point
	}
}

func recurse(depth int) int {
	if depth == 0 {
		return 0
	}
	return recurse(depth-1) + 1
}

func recovered(m []byte) (text []byte) {
	defer func() { text = fmt.Append(nil, recover()) }()
	return m[len(m)+len(inbox):]
}
