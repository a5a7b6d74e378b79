package suggest

import (
	"slices"

	"github.com/vicar/vicar/internal/audit/replay"
	"github.com/vicar/vicar/internal/authority"
	"github.com/vicar/vicar/internal/limit"
	"github.com/vicar/vicar/internal/policy"
	"github.com/vicar/vicar/internal/rawjson"
)

// observed is what recorded runs made of a policy.
type observed struct {
	*Request
	runs, clean, tainted int
	agents               map[*policy.Agent]*use
	permits              map[place]*calls
	// wanted has the calls that a permit, or the lack of one, stands in the way of.
	wanted map[place]*calls
}

// place is a tool under an agent's allow or pass_on.
type place struct {
	agent *policy.Agent
	key   string
	tool  *policy.Tool
}

const (
	allow  = "allow"
	passOn = "pass_on"
)

func (p place) path() []string { return []string{"agents", p.agent.Name, p.key, p.tool.Name} }

func (p place) permit() (policy.Permit, bool) {
	permits := p.agent.Allow
	if p.key == passOn {
		permits = p.agent.PassOn
	}
	permit, listed := permits[p.tool]
	return permit, listed
}

// calls are those that went through one place.
type calls struct {
	count   int
	samples []sample
	seen    map[string]bool
	// partial says that the samples are not all there is to know, so no rule may be drawn from them.
	partial bool
}

type sample struct {
	args  rawjson.Value
	facts limit.Facts
}

const maxSamples = 2000

func observe(request *Request) (*observed, error) {
	o := &observed{Request: request, agents: map[*policy.Agent]*use{}, permits: map[place]*calls{}, wanted: map[place]*calls{}}
	replayer := request.replayer(request.Policy)
	return o, request.eachRun(func(run string) (bool, error) {
		tally := newTally(o)
		return true, replayer.Run(run, func(d *replay.Decision) {
			request.Progress()
			if d.Was.Decision == authority.Allow && (d.Now.Decision == authority.Allow || d.Untold != "") {
				tally.add(d)
				o.passed(d)
			} else if d.Type == authority.EventCall && !d.Moot {
				o.refused(d)
			}
		})
	})
}

func (o *observed) passed(d *replay.Decision) {
	switch d.Type {
	case authority.EventStart:
		o.runs++
	case authority.EventCall:
		o.addCall(d, d.Approved)
	}
}

func (o *observed) refused(d *replay.Decision) {
	switch {
	case d.Now.Code != authority.ChildToolDenied && d.Now.Code != authority.ResourceNotAuthorized:
	case (d.Tainted || d.Event.Content.NamesHandle()) && !d.Approved:
		o.tainted++
	case o.Refused:
		o.addCall(d, true)
	default:
		o.clean++
	}
}

// addCall notes a call at each level of its path. Only a call that may widen is noted where it does not fit.
func (o *observed) addCall(d *replay.Decision, mayWiden bool) {
	tool := o.Policy.Tool(d.Subject)
	if tool == nil {
		return
	}
	s, noted := sampleOf(d), map[*calls]bool{}
	note := func(c *calls) {
		if !noted[c] {
			noted[c] = true
			c.add(s)
		}
	}
	for level, key := d.Standing.Scope(), allow; level != nil; level, key = level.Parent, passOn {
		if key == passOn && level.Entry.PassOnAll {
			continue
		}
		asked := place{level.Entry, key, tool}
		used := asked
		if _, listed := used.permit(); !listed {
			used.key = allow
		}
		permit, listed := used.permit()
		if listed && (!mayWiden || !s.args.Exists() || o.holds(permit.Rule, tool, s)) {
			note(entry(o.permits, used))
		} else if mayWiden {
			note(entry(o.wanted, asked))
			// A rule that is about to be widened stays as it is otherwise.
			entry(o.permits, used).partial = true
		}
	}
}

// sampleOf leaves out arguments that no rule may be drawn from. In a rule, the name * would stand for all others.
func sampleOf(d *replay.Decision) sample {
	s := sample{facts: d.Standing.Facts()}
	if args, err := rawjson.Parse(d.Targets); err == nil && d.Event.Content.Whole() && d.Untold == "" && !args.Get("*").Exists() {
		s.args = args
	}
	return s
}

// holds asks the rule itself, as far as the targets can answer.
func (r *Request) holds(rule *limit.Rule, tool *policy.Tool, s sample) bool {
	env := limit.Env{Facts: s.facts, Free: tool.Free, Pinned: tool.Pinned, Disk: limit.LocalDisk{}, Private: r.Private}
	rule, _ = rule.Waive(tool.Free)
	match := rule.Check(s.args, &env)
	return match.Holds()
}

func (c *calls) add(s sample) {
	c.count++
	if c.partial = c.partial || !s.args.Exists() || len(c.samples) == maxSamples; c.partial {
		return
	}
	// Facts tell samples apart only as far as the call names one.
	key := string(s.args.AppendCanonical(nil))
	for arg := range s.args.Items() {
		for _, name := range factsEqualTo(s.facts, arg) {
			key += "\x00" + arg.Key() + "\x00" + name
		}
	}
	if c.seen == nil {
		c.seen = map[string]bool{}
	}
	if !c.seen[key] {
		c.seen[key], c.samples = true, append(c.samples, s)
	}
}

func factsEqualTo(facts limit.Facts, value rawjson.Value) (names []string) {
	for name, fact := range facts {
		if fact.Value.Equal(value) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func entry[K comparable, V any](m map[K]*V, key K) *V {
	if m[key] == nil {
		m[key] = new(V)
	}
	return m[key]
}
