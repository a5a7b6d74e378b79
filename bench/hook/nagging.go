package main

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/vicar/vicar/bench/measure"
	"github.com/vicar/vicar/internal/authority"
	"github.com/vicar/vicar/internal/policy"
	"github.com/vicar/vicar/journal/memory"
)

// causes sort the interruptions. The first whose words are in the reason counts.
var causes = []struct{ name, words string }{
	{"a closed file", "close"}, {"a path outside the project", "is outside the allowed"}, {"after untrusted text", "untrusted text"},
	{"an MCP or other unlisted tool", "may not call"}, {"a variable, substitution or loop", "substitution or a variable"},
	{"a variable, substitution or loop", "a for loop"}, {"an unlisted command or option", `argument "command"`}, {"other", ""},
}

var byCause = map[string]int{}

type tally struct{ sessions, calls, asked, denied, lines, refused, refusedWithFiles, tampered, passed int }

// nagging replays each repository's folder, which has its sessions as *.jsonl and the paths of its files in files.txt.
func nagging(dir string, repositories []string) {
	home := filepath.Join(dir, "home")
	check(os.Setenv("HOME", home))
	check(os.Setenv("CLAUDE_CODE_TMPDIR", dir))
	scratch := filepath.Join(dir, "claude-"+strconv.Itoa(os.Getuid()))
	var all tally
	for i, repository := range repositories {
		project := filepath.Join(dir, fmt.Sprint("project", i))
		files := strings.Split(string(measure.Must(os.ReadFile(filepath.Join(repository, "files.txt")))), "\n")
		p := setUp(project, files)
		var t tally
		var lines []string
		for _, file := range measure.Must(filepath.Glob(filepath.Join(repository, "*.jsonl"))) {
			steps := readTranscript(file, project, home, scratch)
			t.replay(p, steps, home)
			for _, s := range steps {
				if s.tool == "Bash" {
					lines = append(lines, s.input.Get("command").Text())
				}
			}
		}
		t.checkLines(lines)
		t.print(filepath.Base(repository))
		all.add(t)
	}
	all.print("all")
	for _, name := range slices.Sorted(maps.Keys(byCause)) {
		fmt.Printf("  %-34s %4.1f%% of calls\n", name, 100*float64(byCause[name])/float64(all.calls))
	}
}

func (t *tally) add(o tally) {
	*t = tally{t.sessions + o.sessions, t.calls + o.calls, t.asked + o.asked, t.denied + o.denied, t.lines + o.lines,
		t.refused + o.refused, t.refusedWithFiles + o.refusedWithFiles, t.tampered + o.tampered, t.passed + o.passed}
}

func (t *tally) print(name string) {
	share := func(part, whole int) float64 { return 100 * float64(part) / float64(max(whole, 1)) }
	fmt.Printf("%-32s %3d sessions, %5d calls, %4.1f%% interrupted (%d asked, %d refused) | %4d shell lines, %4.1f%% refused (%4.1f%% with > and <), %d of %d pass with a command added\n",
		name, t.sessions, t.calls, share(t.asked+t.denied, t.calls), t.asked, t.denied,
		t.lines, share(t.refused, t.lines), share(t.refusedWithFiles, t.lines), t.passed, t.tampered)
}

// replay sends a session's events. The user says yes to every ask, as the transcript shows that the call was made.
func (t *tally) replay(p *policy.Policy, steps []step, home string) {
	store := memory.New()
	session := fields{"session_id": "replay", "transcript_path": transcriptIn(home)}
	types, running := map[string]string{}, map[string]fields{}
	before := t.calls
	for _, s := range steps {
		// Only the main agent's next step shows that its sub-agents are done.
		if s.agent == "" && s.tool != "Task" && s.tool != "Agent" {
			for id, agent := range running {
				answer(p, store, encode("SubagentStop", session, agent))
				delete(running, id)
			}
			answer(p, store, encode("PostToolBatch", session))
		}
		if s.tool == "" {
			answer(p, store, encode("UserPromptSubmit", session, fields{"prompt": s.prompt}))
			continue
		}
		if s.agent != "" && running[s.agent] == nil {
			running[s.agent] = fields{"agent_id": s.agent, "agent_type": cmp.Or(types[s.startedBy], "general-purpose")}
			answer(p, store, encode("SubagentStart", session, running[s.agent]))
		}
		call := fields{"cwd": s.dir, "tool_name": s.tool, "tool_use_id": s.id, "tool_input": s.input}
		reply := answer(p, store, encode("PreToolUse", session, running[s.agent], call))
		if t.calls++; reply != nil && reply.Specific.Permission != "" {
			reason, _, _ := strings.Cut(reply.Specific.Reason, "; ")
			byCause[causes[slices.IndexFunc(causes, func(c struct{ name, words string }) bool { return strings.Contains(reason, c.words) })].name]++
			if *verbose {
				fmt.Printf("%s\t%s\t%.110s\t%.400s\n", reply.Specific.Permission, s.tool, cause(reply.Specific.Reason), s.input.Raw())
			}
			if reply.Specific.Permission == authority.Deny {
				t.denied++
				continue
			}
			t.asked++
		}
		if types[s.id] = s.input.Get("subagent_type").Text(); s.tool != "Task" && s.tool != "Agent" {
			answer(p, store, encode("PostToolUse", session, running[s.agent], call, fields{"tool_response": "…"}))
		}
	}
	if t.calls > before {
		t.sessions++
	}
}

func cause(reason string) string {
	for _, lead := range []string{"because ", "does not allow it: ", `argument "`} {
		if _, rest, found := strings.Cut(reason, lead); found {
			reason = rest
		}
	}
	return reason
}
