package authority

import "github.com/vicar/vicar/internal/policy"

// Each grant counts its open descendants in Used[Parallel], so that a delegation
// need not walk the tree. Expiry comes with no event, so the counts are exact only
// until tally.NextLapse. The first event after that sweeps the expired grants out.

// openBelow counts a grant's descendants that are open now.
func (r *Run) openBelow(g *grant, now int64) int64 {
	if now < r.tally.NextLapse {
		return g.Used[policy.Parallel]
	}
	return r.countOpenBelow(g, now)
}

func (r *Run) countOpenBelow(g *grant, now int64) (count int64) {
	for id := range g.Open {
		if child := r.grants.get(id); now < child.Expires {
			count += 1 + r.countOpenBelow(child, now)
		}
	}
	return count
}

func (g *grant) linked() bool { return g.parent != nil && g.parent.Open[g.ID] }

func (r *Run) link(g *grant) {
	if g.parent == nil || g.linked() {
		return
	}
	if g.parent.Open == nil {
		g.parent.Open = map[string]bool{}
	}
	g.parent.Open[g.ID] = true
	r.countOpen(g.parent, 1+g.Used[policy.Parallel])
	r.tally.NextLapse = min(r.tally.NextLapse, g.Expires)
}

func (r *Run) unlink(g *grant) {
	if !g.linked() {
		return
	}
	delete(g.parent.Open, g.ID)
	if g.parent.Receiver == g.ID {
		g.parent.Receiver = ""
	}
	r.countOpen(g.parent, -1-g.Used[policy.Parallel])
}

func (r *Run) countOpen(g *grant, change int64) {
	g.Used[policy.Parallel] += change
	r.touch(g)
	if g.linked() {
		r.countOpen(g.parent, change)
	}
}

func (r *Run) sweep(now int64) {
	r.tally.NextLapse = r.sweepBelow(r.grants.get(RootOf(r.stream)), now)
}

// sweepBelow unlinks the expired grants below g, and gives the next expiry among the rest.
func (r *Run) sweepBelow(g *grant, now int64) int64 {
	next := int64(never)
	for id := range g.Open {
		if child := r.grants.get(id); now >= child.Expires {
			r.unlink(child)
		} else {
			next = min(next, child.Expires, r.sweepBelow(child, now))
		}
	}
	return next
}
