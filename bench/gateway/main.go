// Command gateway measures vicar's /mcp against a bare proxy that is built with the Go SDK,
// which checks and records nothing. Arguments choose workloads by name. It needs Linux.
package main

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/vicar/vicar/bench/measure"
)

const (
	modern = "2026-07-28"
	legacy = "2025-11-25"
)

// workload is one kind of call.
type workload struct {
	name, about string
	// revision is spoken on both sides.
	revision string
	// transport is stdio, or HTTP with the SDK's answers as events, which is its default, or as json.
	transport, effect string
	// repeat is how many times the server repeats the 16 bytes that it is sent.
	repeat, clients int
}

var workloads = []workload{
	{"lookup", "an echo lookup, " + legacy + " over HTTP", legacy, "events", "lookup", 1, 32},
	{"modern", "an echo lookup, " + modern + " over HTTP", modern, "events", "lookup", 1, 32},
	{"json", "an echo lookup, with the server and the relay set to answer in plain JSON", legacy, "json", "lookup", 1, 32},
	{"write", "an echo write, synced to disk before it is sent and before it is answered", legacy, "events", "write", 1, 32},
	{"stdio", "an echo lookup, with the server on standard input and output", legacy, "stdio", "lookup", 1, 32},
	{"large", "a lookup with a result of 1 MB", legacy, "events", "lookup", 62_500, 4},
}

var (
	rounds    = flag.Int("rounds", 5, "how many turns each path takes; the median counts")
	roundTime = flag.Duration("time", time.Second, "how long a turn lasts")
	binary    = flag.String("vicar", "", "the program to measure (default: built from this checkout)")
)

func main() {
	if flag.Parse(); runRole(flag.Args()) {
		return
	}
	dir := measure.Must(os.MkdirTemp("", "vicar-bench"))
	defer os.RemoveAll(dir)
	if *binary == "" {
		*binary = filepath.Join(dir, "vicar")
		build := exec.Command("go", "build", "-o", *binary, "./cmd/vicar")
		root := measure.Must(exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/vicar/vicar").Output())
		build.Dir, build.Stderr = strings.TrimSpace(string(root)), os.Stderr
		measure.Must(0, build.Run())
	}
	for _, w := range workloads {
		if flag.NArg() == 0 || slices.Contains(flag.Args(), w.name) {
			w.compare(filepath.Join(dir, w.name))
		}
	}
}

// figures are one path's, in calls a second and microseconds.
type figures struct{ rate, cpu, latency float64 }

func (w workload) compare(dir string) {
	server := startRole("server", "http", w.revision, w.transport)
	defer server.stop()
	upstream := server.url
	if w.transport == "stdio" {
		upstream = "stdio"
	}
	relay, vicar := startRole("relay", upstream, w.revision, w.transport), startVicar(dir, w, upstream)
	defer relay.stop()
	defer vicar.stop()
	all := w.inTurns(server, relay, vicar)
	direct, relayed, guarded := all[0], all[1], all[2]

	fmt.Printf("%s: %s\n", w.name, w.about)
	fmt.Printf("  %-16s %22s %16s %22s\n", "", fmt.Sprint("calls/s, ", w.clients, " clients"), "own CPU a call", "median for one client")
	for i, name := range []string{"direct, by HTTP", "go-sdk relay", "vicar"} {
		fmt.Printf("  %-16s %22.0f %13.0f µs %19.0f µs\n", name, all[i].rate, all[i].cpu, all[i].latency)
	}
	fmt.Printf("  %-16s %21.2fx %15.2fx", "vicar to relay", guarded.rate/relayed.rate, guarded.cpu/relayed.cpu)
	if w.transport != "stdio" {
		fmt.Printf(" %21.2fx of the added latency", (guarded.latency-direct.latency)/(relayed.latency-direct.latency))
	}
	fmt.Print("\n\n")
}

// inTurns lets the paths take turns, so that a noisy moment hits them all alike.
func (w workload) inTurns(paths ...*process) []figures {
	samples := make([][3][]float64, len(paths))
	for round := -1; round < *rounds; round++ {
		for i, path := range paths {
			before := path.cpu()
			calls, took := w.load(path, w.clients, *roundTime)
			cpu := (path.cpu() - before).Seconds() * 1e6 / float64(len(calls))
			alone, _ := w.load(path, 1, *roundTime/2)
			// The first round only warms up.
			for j, figure := range [...]float64{float64(len(calls)) / took.Seconds(), cpu, median(alone)} {
				if round >= 0 {
					samples[i][j] = append(samples[i][j], figure)
				}
			}
		}
	}
	all := make([]figures, len(paths))
	for i, sample := range samples {
		all[i] = figures{median(sample[0]), median(sample[1]), median(sample[2])}
	}
	return all
}

func median(values []float64) float64 {
	slices.Sort(values)
	return values[len(values)/2]
}
