package claudecode

import (
	"cmp"
	"strings"

	"github.com/vicar/vicar/internal/authority"
	"github.com/vicar/vicar/internal/engine"
	"github.com/vicar/vicar/internal/rawjson"
)

const defaultType = "general-purpose"

// spawnTools are the present and the former name of the tool that starts a sub-agent.
var spawnTools = []string{"Agent", "Task"}

func (e *Event) spawns() bool { return e.tool == spawnTools[0] || e.tool == spawnTools[1] }

// acting gives the grants that the event's agent is held to, or the reason why it has none.
func (h *hook) acting() (standings []*authority.Standing, refusal string, err error) {
	if h.agent == mainID {
		err = h.run.Act(h.ctx, true, func(m *engine.Moment) { standings = []*authority.Standing{m.Standing(h.run.Root())} })
		return standings, "", err
	}
	err = h.withFamily(func(f *family) {
		a := f.locate(h.agent, h.agentType, false)
		a.Starts = a.Starts || h.spawns() || h.tool == "Skill" || h.tool == "Workflow"
		standings, refusal = f.standings(a), a.Refusal
	})
	return standings, refusal, err
}

func (f *family) standings(a *agent) (standings []*authority.Standing) {
	if a.Grant == "" {
		f.settle(true)
	}
	for _, grant := range a.grants() {
		standings = append(standings, f.Standing(grant))
	}
	return standings
}

func (h *hook) agentStart() (*Reply, error) {
	return nil, h.withFamily(func(f *family) { f.locate(h.agent, h.agentType, true) })
}

// agentStop sends a sub-agent back to work if its report may not be passed on.
func (h *hook) agentStop() (*Reply, error) {
	answer, err := h.report(h.agent, text(h.all, "last_assistant_message"))
	if hasEnded(answer) {
		return nil, err
	}
	return block(reasonOf(answer)), err
}

// report holds an agent's last words against the checks of a finish. It stops unless it can mend them.
func (h *hook) report(id, words string) (answer authority.Answer, err error) {
	answer.Decision = authority.Allow
	var standings []*authority.Standing
	err = h.withFamily(func(f *family) {
		// The client also runs agents of its own, which call no tool and need no grant.
		if f.known(id) == nil && find(f.Spawns, func(s *spawn) bool { return s.Type == h.agentType && s.Holder == "" }) != nil {
			f.arrive(id, h.agentType)
		}
		if a := f.open(id); a != nil {
			standings = f.standings(a)
		}
	})
	reports := make([]*authority.Utterance, len(standings))
	for i := 0; i < len(standings) && err == nil; i++ {
		reports[i], err = standings[i].Finish(&authority.Report{Output: rawjson.Quote(words)}, h.world)
	}
	if err != nil {
		return answer, err
	}
	err = h.withFamily(func(f *family) {
		for i := 0; i < len(reports) && answer.Allowed() && words != ""; i++ {
			answer = f.Release(reports[i])
		}
		if a := f.open(id); a != nil {
			a.Withheld, a.Stopped = reasonOf(answer), answer.Allowed() || hasEnded(answer) || h.name != subagentStop
			f.sweep(id)
		}
	})
	return answer, err
}

// delegation examines an Agent call as the making of a child.
func (h *hook) delegation(parent *authority.Standing) (*authority.Delegation, *spawn, error) {
	s := &spawn{Use: h.use, Type: cmp.Or(text(h.input, "subagent_type"), defaultType), Parent: h.agent}
	delegation, err := parent.Delegate(&authority.DelegateRequest{Agent: s.Type, Task: text(h.input, "prompt")}, false, h.world)
	return delegation, s, err
}

// returned takes what the end of an Agent call says about its agent, and gives the reason if the report must be withheld.
func (h *hook) returned() (withheld string, err error) {
	response := h.all.Get("tool_response")
	id, status := text(response, "agentId"), text(response, "status")
	launched := strings.HasSuffix(status, "_launched") || strings.HasSuffix(status, "_spawned")
	unchecked := false
	err = h.withFamily(func(f *family) {
		switch s := find(f.Spawns, func(s *spawn) bool { return s.Use == h.use && s.Parent == h.agent }); {
		case s != nil && id != "":
			f.name(s, id)
		case s != nil && !launched:
			f.end(s)
		}
		if a := f.known(id); a != nil && status == "completed" {
			withheld, unchecked = a.Withheld, !a.Stopped
		}
	})
	if err != nil || !unchecked {
		return withheld, err
	}
	var words strings.Builder
	for part := range response.Get("content").Items() {
		words.WriteString(text(part, "text"))
	}
	answer, err := h.report(id, words.String())
	return reasonOf(answer), err
}
