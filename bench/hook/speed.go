package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/vicar/vicar/bench/measure"
	"github.com/vicar/vicar/journal"
	"github.com/vicar/vicar/journal/sqlite"
)

// rounds covers several checkpoints, so that every length of replay counts.
const rounds = 100

// speed times whole processes under the default policy. They take turns, so that noise hits them all alike.
func speed(dir, program string, calls int) {
	if program == "" {
		program = filepath.Join(dir, "vicar")
		build := exec.Command("go", "build", "-o", program, "./cmd/vicar")
		build.Dir, build.Stderr = "..", os.Stderr
		check(build.Run())
	}
	project := filepath.Join(dir, "project")
	p := setUp(project, []string{"go.mod", "Makefile", "main.go"})
	tools := []fields{
		{"tool_name": "Read", "tool_input": fields{"file_path": filepath.Join(project, "main.go")}},
		{"tool_name": "Bash", "tool_input": fields{"command": "go test ./... 2>&1 | tail -20"}},
	}
	event := func(name, session string, call, tool int) []byte {
		return encode(name, tools[tool], fields{"session_id": session, "cwd": project, "tool_use_id": fmt.Sprint(session, call), "tool_response": "ok"})
	}
	play := func(file, session string, calls int) {
		store := measure.Must(sqlite.Open(context.Background(), filepath.Join(dir, file)))
		for call := range calls {
			answer(p, store, event("PreToolUse", session, -1-call, call%2))
			answer(p, store, event("PostToolUse", session, -1-call, call%2))
		}
		check(store.Close())
	}
	play("long.db", "long", calls-1)
	// Each round has a young session of its own, so that it is always call 10 that is timed.
	for round := range 2 * rounds {
		play("young.db", fmt.Sprint("young", round), 9)
	}
	hook := func(file string, input []byte) time.Duration {
		return timeProcess(input, program, "hook", "claude-code", "--policy", p.File, "--store", filepath.Join(dir, file))
	}
	times := map[string][]time.Duration{}
	add := func(name string, took time.Duration) { times[name] = append(times[name], took) }
	for round := range 2 * rounds {
		add("version", timeProcess(nil, program, "version"))
		add("commit", timeCommit(filepath.Join(dir, "floor.db"), round))
		for _, name := range []string{"PreToolUse", "PostToolUse"} {
			kind := fmt.Sprint(name, " ", tools[round%2]["tool_name"])
			add(kind, hook("young.db", event(name, fmt.Sprint("young", round), 0, round%2)))
			add(kind+" late", hook("long.db", event(name, "long", round, round%2)))
		}
	}
	median := func(name string) float64 {
		slices.Sort(times[name])
		return times[name][len(times[name])/2].Seconds() * 1000
	}
	limit := 2*median("version") + median("commit")
	fmt.Printf("vicar version %.2f ms; open, commit and close %.2f ms; twice the first plus the second %.2f ms\n", median("version"), median("commit"), limit)
	for _, kind := range []string{"PreToolUse Read", "PostToolUse Read", "PreToolUse Bash", "PostToolUse Bash"} {
		young, late := median(kind), median(kind+" late")
		fmt.Printf("  %-17s call 10: %5.2f ms, %.2f of that (at most 1)   call %d: %5.2f ms, %.2f of call 10 (at most 1.5)\n",
			kind, young, young/limit, calls, late, late/young)
	}
}

func timeProcess(input []byte, program string, args ...string) time.Duration {
	command := exec.Command(program, args...)
	command.Stdin, command.Stderr = bytes.NewReader(input), os.Stderr
	start := time.Now()
	output := measure.Must(command.Output())
	took := time.Since(start)
	if input != nil && len(output) > 0 {
		panic("the hook did not allow the call: " + string(output))
	}
	return took
}

func timeCommit(file string, round int) time.Duration {
	start := time.Now()
	store := measure.Must(sqlite.Open(context.Background(), file))
	tx := measure.Must(store.Begin(context.Background(), []string{"floor"}, true))
	check(tx.Commit(nil, []journal.Row{{Kind: "floor", Stream: "floor", Key: fmt.Sprint(round), Value: []byte("x")}}))
	check(store.Close())
	return time.Since(start)
}
