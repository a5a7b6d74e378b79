package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/vicar/vicar"
	"github.com/vicar/vicar/internal/authority"
)

// notUndone keeps a parent from taking a child's failure to mean that its writes are still to be made.
const notUndone = "\nWhatever it had done by then has not been undone."

// ask runs a turn's ask_ calls: one as a tool, several as parallel workers.
func (a *agent) ask(ctx context.Context, steps []*step) error {
	shape := vicar.Worker
	if len(steps) == 1 {
		shape = vicar.Tool
	}
	var jobs []*job
	for _, s := range steps {
		if j := a.jobFor(s, shape); j != nil {
			jobs = append(jobs, j)
		}
	}
	err := a.fanOut(ctx, jobs)
	for _, j := range jobs {
		if j.end != nil {
			a.conclude(j.step, j.outcome())
		}
	}
	return err
}

// jobFor reads a step's arguments. If they are malformed, it concludes the step and gives nil.
func (a *agent) jobFor(s *step, shape vicar.Shape) *job {
	task, err := parseTask(s.Args, shape)
	if err != nil && s.child == "" {
		refusal := &vicar.Refusal{Code: vicar.ArgumentsMalformed, Message: fmt.Sprintf("the arguments of %s cannot be used: %v.", plainName(s.Name), err)}
		a.tell(Event{Type: Refused, Tool: s.route.name}.because(refusal))
		a.conclude(s, outcome{Text: refusal.Error(), Failed: true})
		return nil
	}
	// It needs no key: the event that makes the child also notes which step that is for.
	task.Agent, task.Shape = s.route.name, shape
	return &job{task: task, step: s, grant: s.child}
}

func (j *job) outcome() outcome {
	switch {
	case j.grant == "":
		return outcome{Text: j.end.Text, Failed: true}
	case j.end.Failed:
		return outcome{Text: j.task.Agent + " could not finish: " + cmp.Or(j.end.Text, "it gave no reason") + notUndone, Failed: true}
	}
	return outcome{Text: j.end.Text}
}

// handOff tries a turn's transfer_to_ calls until one is allowed. It gives an ending if that ends this agent too.
func (a *agent) handOff(ctx context.Context, steps []*step) (*ending, error) {
	for i, s := range steps {
		j := a.jobFor(s, vicar.Handoff)
		if j == nil {
			continue
		}
		if err := a.fanOut(ctx, []*job{j}); err != nil {
			return nil, err
		}
		if slices.Contains(j.end.Grants, a.grant.ID()) {
			return j.end, nil
		}
		a.conclude(s, a.afterHandoff(j))
		if j.grant != "" {
			for _, other := range steps[i+1:] {
				a.conclude(other, outcome{Text: "Not done: a turn can make only one transfer.", Failed: true})
			}
			break
		}
	}
	return nil, nil
}

// afterHandoff tells an agent that it has the conversation again, and what the user said meanwhile.
func (a *agent) afterHandoff(j *job) outcome {
	o := j.outcome()
	if j.end.To != "" {
		o.Text = fenced(j.end.Agent+" handed the conversation back, with these words", j.end.Text)
	}
	if j.grant != "" && a.speaks() {
		o.Text = strings.Join(append(since(a.heard[j.heard:]), o.Text), "\n\n")
	}
	return o
}

// handsBack gives the grants that a handoff to that agent would end, if it goes to one that handed off before.
func (a *agent) handsBack(task *vicar.Task) (ended []string) {
	for i, level := range a.chain() {
		if task.Shape == vicar.Handoff && i > 0 && level.info.Agent == task.Agent {
			return ended
		}
		ended = append(ended, level.grant.ID())
	}
	return nil
}

// admit gives a job its child, or else its ending.
func (a *agent) admit(ctx context.Context, j *job) error {
	grant, b, err := a.grantFor(ctx, j)
	if _, refused := errors.AsType[*vicar.Refusal](err); refused || isAboutText(err) {
		if j.grant == "" && isClosed(err) {
			return err
		}
		a.tell(Event{Type: Refused, Tool: j.task.Agent}.because(err))
		j.end = &ending{Agent: j.task.Agent, Text: refusalText(err), Failed: true}
		return nil
	}
	if j.heard = b.heard; err != nil || j.end != nil {
		return err
	}
	if j.child, err = a.newAgent(ctx, grant, a, b); err == nil {
		j.child.tellStart()
	}
	return err
}

// grantFor delegates a job, or finds what became of the grant that an earlier process made for it.
func (a *agent) grantFor(ctx context.Context, j *job) (grant *vicar.Grant, b brief, err error) {
	if j.grant != "" {
		if j.end = a.past.endings[j.grant]; j.end == nil {
			grant, err = a.host.Grant(ctx, j.grant)
		}
		return grant, a.past.briefs[j.grant], err
	}
	back := &ending{Grants: a.handsBack(&j.task), Agent: a.info.Agent}
	grant, err = a.grant.Delegate(a.notingAllowed(ctx, func(step *authority.Step) *entry {
		if step.Event.Type == authority.EventHandBack {
			back.To, back.Text = step.Show, *step.Answer.Task
			return &entry{Ending: back}
		}
		if j.step == nil {
			return nil
		}
		return &entry{Step: j.step.number, Child: step.Show}
	}), j.task)
	if err != nil {
		return nil, b, err
	}
	if j.grant, j.end = grant.ID(), a.past.endings[grant.ID()]; back.To != "" {
		j.end = back
	}
	return grant, brief{task: grant.Task(), inputs: j.task.Inputs, heard: len(a.heard)}, nil
}

// refusalText words a request that got no decision like one that was refused.
func refusalText(err error) string {
	if _, refused := errors.AsType[*vicar.Refusal](err); refused {
		return err.Error()
	}
	return string(vicar.ArgumentsMalformed) + ": " + err.Error()
}
