// Command postgres measures replicas on a Postgres of its own against the plain
// design, and start-up against the number of finished runs.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"runtime"
	"runtime/pprof"
	"slices"

	"github.com/vicar/vicar/bench/measure"
	"github.com/vicar/vicar/internal/pgtest"
)

var ctx = context.Background()

func main() {
	profile := flag.String("cpuprofile", "", "write a CPU profile to this file")
	flag.Parse()
	if *profile != "" {
		check(pprof.StartCPUProfile(measure.Must(os.Create(*profile))))
		defer pprof.StopCPUProfile()
	}
	server := measure.Must(pgtest.Start())
	defer server.Close()
	fmt.Printf("Postgres, %d replicas and %d clients share %d cores.\n", replicas, clients, runtime.NumCPU())
	if flag.NArg() == 0 || slices.Contains(flag.Args(), "decisions") {
		compare(server, "across 1,024 runs", 1024)
		compare(server, "on one hot run", 1)
	}
	if flag.NArg() == 0 || slices.Contains(flag.Args(), "start") {
		startUp(server)
	}
}

func check(err error) { measure.Must(0, err) }
