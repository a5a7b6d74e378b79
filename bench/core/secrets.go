package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/vicar/vicar/bench/measure"
	"github.com/vicar/vicar/internal/guard"
	"github.com/vicar/vicar/internal/policy"
	"github.com/vicar/vicar/internal/rawjson"
)

// secrets scans texts that come with Go, so that nobody chose them for this.
func secrets(string) {
	fmt.Println("The secrets guardrail, decoding included")
	root := strings.TrimSpace(string(measure.Must(exec.Command("go", "env", "GOROOT").Output())))
	guardrail := measure.Must(policy.Parse("/etc/vicar.yaml", []byte("guardrails: {g: {builtin: secrets}}\nagents: {a: }"))).Guardrails[0]
	checker := guard.NewChecker(nil)
	for _, file := range []string{"src/testdata/Isaac.Newton-Opticks.txt", "doc/go_spec.html", "src/go/parser/parser.go"} {
		text := measure.Must(os.ReadFile(filepath.Join(root, file)))
		text = text[:min(len(text), 64<<10)]
		subject := guard.Subject{Boundary: guard.Result, Value: rawjson.Quote(string(text))}
		times := measure.Each(measure.Repeat(func() {
			if reason := checker.Check(ctx, guardrail, subject); reason != "" {
				panic(reason)
			}
		}))
		measure.Row("64 KiB of "+filepath.Base(file), times[0], "%.0f MB/s", 1000*float64(len(text))/times[0])
	}
}
