package main

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/vicar/vicar/bench/measure"
)

// process is something that answers MCP calls.
type process struct {
	command    *exec.Cmd
	url, token string
}

// start runs a program whose first line is its address, and perhaps a token.
func start(program string, args ...string) *process {
	p := &process{command: exec.Command(program, args...)}
	p.command.Stderr = os.Stderr
	measure.Must(p.command.StdinPipe())
	stdout := measure.Must(p.command.StdoutPipe())
	measure.Must(0, p.command.Start())
	p.url, p.token, _ = strings.Cut(strings.TrimSpace(measure.Must(bufio.NewReader(stdout).ReadString('\n'))), " ")
	return p
}

func startRole(args ...string) *process { return start(measure.Must(os.Executable()), args...) }

// startVicar serves one grant from a SQLite journal. Its calls meet a limit, a budget and the search for an echoed credential.
func startVicar(dir string, w workload, upstream string) *process {
	server := fmt.Sprintf("{url: %q, headers: {Authorization: Bearer not-a-real-credential}}", upstream)
	if upstream == "stdio" {
		server = fmt.Sprintf("{command: [%q, server, stdio, %q], env: {API_KEY: not-a-real-credential}}", measure.Must(os.Executable()), w.revision)
	}
	policy := filepath.Join(dir, "vicar.yaml")
	measure.Must(0, os.Mkdir(dir, 0o700))
	measure.Must(0, os.WriteFile(policy, fmt.Appendf(nil, `
servers: {echo: %s}
tools: {echo: {server: echo, effect: %s, if_tainted: allow, free: [repeat]}}
agents: {load: {allow: {echo: {text: {max_length: 100}}}, budget: {calls: 1000000000}}}
`, server, w.effect), 0o600))
	return start(*binary, "exec", "--policy", policy, "--store", filepath.Join(dir, "vicar.db"), "--agent", "load",
		"--", "sh", "-c", `echo "$VICAR_MCP_URL $VICAR_TOKEN"; exec cat`)
}

func (p *process) stop() {
	_ = p.command.Process.Signal(syscall.SIGTERM)
	_ = p.command.Wait() // It reports the signal.
}

// cpu is the time that the process itself has used so far, in user and system mode.
func (p *process) cpu() time.Duration {
	const tick = 10 * time.Millisecond
	stat := string(measure.Must(os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.command.Process.Pid))))
	fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
	return time.Duration(measure.Must(strconv.Atoi(fields[11]))+measure.Must(strconv.Atoi(fields[12]))) * tick
}
