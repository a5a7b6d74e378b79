package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/vicar/vicar/bench/measure"
	"github.com/vicar/vicar/internal/limit"
	"github.com/vicar/vicar/internal/rawjson"
)

// work checks that a decider enforces the chain's rules, and then makes Work of its allowed call.
func (c chain) work(decide decider) measure.Work {
	args := c.arguments()
	for from, to := range map[string]string{"acme": "other", c.under(): "/etc", "/launch": "/..", ":42": fmt.Sprint(":", c.most(c.depth)+1)} {
		if decide(tool, bytes.Replace(args, []byte(from), []byte(to), 1)) {
			panic("allowed with " + to)
		}
	}
	if decide("tool_99", args) {
		panic("allowed an unknown tool")
	}
	return measure.Repeat(func() {
		if !decide(tool, args) {
			panic("refused")
		}
	})
}

func decision(dir string) {
	for _, c := range []chain{{depth: 4}, {depth: 4, distinct: true}} {
		fmt.Printf("One decision from %d bytes of JSON at depth 4, levels distinct: %v\n", len(arguments), c.distinct)
		times := measure.Each(c.work(c.vicar()),
			c.work(c.cel(json.Unmarshal)), c.work(c.cedar(json.Unmarshal)), c.work(c.cel(quickDecoder)), c.work(c.cedar(quickDecoder)))
		measure.Row("vicar", times[0], "%v allocations in the rule check", c.ruleAllocations())
		for i, peer := range []string{"cel-go, encoding/json", "cedar-go, encoding/json", "cel-go, vicar's JSON library", "cedar-go, vicar's JSON library"} {
			measure.Row(peer, times[1+i], "vicar is %.1fx as fast", times[1+i]/times[0])
		}
	}
	fmt.Println("The disk look-ups of `under`")
	with, without := chain{depth: 4, disk: true, folder: dir}, chain{depth: 4, folder: dir}
	file := measure.Must(rawjson.Parse(with.arguments())).Get("path").Text()
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil || os.WriteFile(file, nil, 0o600) != nil {
		panic("cannot make " + file)
	}
	times := measure.Each(with.work(with.vicar()), without.work(without.vicar()))
	measure.Row("added to a decision", times[0]-times[1], "for a file %d levels deep", bytes.Count([]byte(file), []byte("/")))
}

func (c chain) ruleAllocations() float64 {
	_, standing := c.pure()
	permit, args := standing.Scope().Permit(tool), measure.Must(rawjson.Parse(c.arguments()))
	env := &limit.Env{Facts: standing.Facts(), Free: permit.Tool.Free, Pinned: permit.Tool.Pinned, Writes: true}
	return testing.AllocsPerRun(100, func() {
		for _, level := range permit.Levels {
			if match := level.Rule.Check(args, env); !match.Holds() {
				panic(match.Cause())
			}
		}
	})
}

func depth(string) {
	depths := []int{1, 4, 8, 16}
	for _, distinct := range []bool{false, true} {
		fmt.Printf("A decision by depth, levels distinct: %v\n", distinct)
		var works []measure.Work
		for _, depth := range depths {
			c := chain{depth: depth, distinct: distinct}
			works = append(works, c.work(c.vicar()))
		}
		times := measure.Each(works...)
		for i, depth := range depths {
			measure.Row(fmt.Sprint("depth ", depth), times[i], "%.2fx depth 1", times[i]/times[0])
		}
	}
}

func labels(string) {
	fmt.Println("A decision with labels")
	plain, labelled := chain{depth: 4}, chain{depth: 4, labelled: true}
	times := measure.Each(plain.work(plain.vicar()), labelled.work(labelled.vicar()))
	measure.Row("clean, no classes", times[0], "")
	measure.Row("three sources, two classes, known targets", times[1], "%+.0f%%", 100*(times[1]/times[0]-1))
}
