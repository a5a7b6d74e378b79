// Command core measures a decision, the journal and the cost of labels. Arguments choose sections by name.
package main

import (
	"flag"
	"os"
	"runtime/pprof"
	"slices"

	"github.com/vicar/vicar/bench/measure"
)

func main() {
	profile := flag.String("cpuprofile", "", "write a CPU profile to this file")
	flag.Parse()
	if *profile != "" {
		if err := pprof.StartCPUProfile(measure.Must(os.Create(*profile))); err != nil {
			panic(err)
		}
		defer pprof.StopCPUProfile()
	}
	dir := measure.Must(os.MkdirTemp("", "vicar-bench"))
	defer os.RemoveAll(dir)
	sections := []struct {
		name string
		run  func(dir string)
	}{
		{"decision", decision}, {"depth", depth}, {"labels", labels}, {"durable", durable},
		{"history", history}, {"idle", idle}, {"secrets", secrets},
	}
	for _, section := range sections {
		if flag.NArg() == 0 || slices.Contains(flag.Args(), section.name) {
			section.run(dir)
		}
	}
}
