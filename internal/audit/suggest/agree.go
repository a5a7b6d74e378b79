package suggest

import (
	"github.com/vicar/vicar/internal/audit/replay"
	"github.com/vicar/vicar/internal/authority"
	"github.com/vicar/vicar/internal/policy"
)

// baseline is how one request fares under the policy that a suggestion starts from.
type baseline struct {
	now    authority.Decision
	untold bool
}

// agrees reports whether a policy treats the recorded runs as a suggestion must.
func agrees(request *Request, suggested *policy.Policy) (agreed bool, _ error) {
	before, after := request.replayer(request.Policy), request.replayer(suggested)
	agreed = true
	err := request.eachRun(func(run string) (bool, error) {
		baselines, approved := map[string]baseline{}, map[string]bool{}
		err := before.Run(run, func(d *replay.Decision) {
			if baselines[d.ID] = (baseline{d.Now.Decision, d.Untold != ""}); d.Approved {
				approved[d.Event.Approval] = true
			}
		})
		if err == nil {
			err = after.Run(run, func(d *replay.Decision) {
				request.Progress()
				base, known := baselines[d.ID]
				trusted := d.Approved || !d.Tainted || (d.Event.Asks != nil && approved[d.Event.Asks.ID])
				agreed = agreed && (!known || base.admits(d, trusted))
			})
		}
		return agreed, err
	})
	return agreed, err
}

// admits reports whether a request may fare as d says. trusted says that it was clean or approved.
func (b baseline) admits(d *replay.Decision, trusted bool) bool {
	mayPass := d.Now.Decision == authority.Allow || d.Untold != ""
	switch wasAllowed := d.Was.Decision == authority.Allow; {
	case b.now == authority.Allow:
		return !wasAllowed || d.Now.Decision == authority.Allow
	case b.untold && wasAllowed:
		return mayPass
	case b.untold:
		return d.Now.Decision != authority.Allow || trusted
	}
	return !mayPass || (trusted && d.Type == authority.EventCall)
}
