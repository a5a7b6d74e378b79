// Command runner measures the agent loop with an instant model: its turns a second beside
// Eino's on the same work, and how it scales with the number of parallel workers.
package main

import (
	"flag"
	"fmt"
	"os"
	"runtime"

	"github.com/vicar/vicar/bench/measure"
)

func main() {
	workers := flag.Int("workers", 0, "run only this many parallel workers, and print the nanoseconds and bytes that took")
	store := flag.String("store", "", "with -workers, a SQLite file in place of the in-memory journal")
	flag.Parse()
	folder := measure.Must(os.MkdirTemp("", "vicar-bench"))
	defer os.RemoveAll(folder)
	if *workers > 0 {
		fmt.Println(fanOut(folder, *store, *workers).Nanoseconds(), peakBytes())
		return
	}
	fmt.Printf("%s, %d cores\n", runtime.Version(), runtime.GOMAXPROCS(0))
	compareLoops(folder)
	scaleWorkers(folder)
}
