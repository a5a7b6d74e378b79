package claudecode

import (
	"strings"

	"github.com/vicar/vicar/internal/authority"
	"github.com/vicar/vicar/internal/engine"
	"github.com/vicar/vicar/internal/rawjson"
)

// startOrEnd leaves the run open, since a session that has ended can be resumed.
func (h *hook) startOrEnd() (*Reply, error) {
	return nil, h.withFamily(func(f *family) {
		if h.name == sessionEnd || text(h.all, "source") == "resume" {
			f.sweep(mainID)
			f.stopAll(h.name == sessionStart)
		}
	})
}

// relayedTags mark text that the client submits as a prompt, although the user did not write it.
var relayedTags = []string{"<teammate-message", "<cross-session-message", "<agent-message", "<channel "}

// reportTag marks the report of a background task. What it read has raised the run's labels already.
const reportTag = "<task-notification>"

// prompt makes the user's words a host message. Text that only arrives the same way is not trusted.
func (h *hook) prompt() (*Reply, error) {
	prompt := text(h.all, "prompt")
	if strings.Contains(prompt, reportTag) {
		return nil, nil
	}
	var root *authority.Standing
	err := h.withFamily(func(f *family) {
		f.sweep(mainID)
		root = f.Standing(h.run.Root())
	})
	if err != nil {
		return nil, err
	}
	for _, tag := range relayedTags {
		if strings.Contains(prompt, tag) {
			reason, err := h.read(root, []authority.Input{{Source: strings.Trim(tag, "< "), Text: prompt}})
			return block(reason), err
		}
	}
	message, err := root.Message(prompt, h.world)
	if err != nil {
		return nil, err
	}
	var answer authority.Answer
	err = h.run.Act(h.ctx, false, func(m *engine.Moment) { answer = m.Message(message) })
	return block(reasonOf(answer)), err
}

// read reports untrusted texts, and gives the reason if they are refused.
func (h *hook) read(reader *authority.Standing, inputs []authority.Input) (reason string, err error) {
	reading, err := reader.Read(inputs, h.world)
	if err == nil {
		err = h.run.Act(h.ctx, false, func(m *engine.Moment) { reason = reasonOf(m.Read(reading)) })
	}
	return reason, err
}

func (h *hook) batchEnd() (*Reply, error) {
	return nil, h.withFamily(func(f *family) { f.sweep(h.agent) })
}

// turnEnd holds the main agent's last words against the checks of a reply.
func (h *hook) turnEnd() (*Reply, error) {
	if h.agent != mainID {
		return h.batchEnd()
	}
	var root *authority.Standing
	err := h.withFamily(func(f *family) {
		root = f.Standing(h.run.Root())
		// No event tells of a sub-agent that the user interrupted.
		if f.sweep(mainID); noAgentRuns(h.all.Get("background_tasks")) {
			f.stopAll(true)
		}
	})
	words := text(h.all, "last_assistant_message")
	if err != nil || words == "" {
		return nil, err
	}
	reply, err := root.Reply(rawjson.Quote(words), h.world)
	if err != nil {
		return nil, err
	}
	var answer authority.Answer
	err = h.run.Act(h.ctx, false, func(m *engine.Moment) { answer = m.Release(reply) })
	if hasEnded(answer) {
		return nil, err
	}
	return block(reasonOf(answer)), err
}

func noAgentRuns(tasks rawjson.Value) bool {
	if tasks.Kind() != rawjson.List {
		return false
	}
	for task := range tasks.Items() {
		if kind := text(task, "type"); kind != "shell" && kind != "monitor" {
			return false
		}
	}
	return true
}

// hasEnded reports whether a refusal is that of a grant which can do nothing more, so that its agent should stop.
func hasEnded(answer authority.Answer) bool {
	return answer.Code == authority.WorkflowCancelled || answer.Code == authority.GrantClosed || answer.Code == authority.GrantExpired
}
