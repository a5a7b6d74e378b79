// Command hook measures the Claude Code hook: its speed or, given folders of transcripts, how often it interrupts.
package main

import (
	"flag"
	"os"

	"github.com/vicar/vicar/bench/measure"
)

var verbose = flag.Bool("v", false, "print each call or line that is interrupted")

func main() {
	program := flag.String("vicar", "", "the program to time (default: build it)")
	calls := flag.Int("calls", 10_000, "the length of the long session")
	flag.Parse()
	dir := measure.Must(os.MkdirTemp("", "vicar-bench"))
	defer os.RemoveAll(dir)
	if flag.NArg() > 0 {
		nagging(dir, flag.Args())
	} else {
		speed(dir, *program, *calls)
	}
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
