package cli

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/vicar/vicar/internal/authority"
	"github.com/vicar/vicar/internal/engine"
	"github.com/vicar/vicar/journal"
)

// A session's name leads to its root through a row of this kind. Writers lock a stream of this name, which has no events.
const sessionKind, sessionStream = "session", "sessions"

// openSession gives a token for the run that a name stands for under this policy file, and starts one if there is none.
func openSession(ctx context.Context, e *engine.Engine, start *authority.StartRequest, name string) (authority.Answer, error) {
	key := fmt.Sprintf("%q %q", e.Policy().File, name)
	root, err := claimSession(ctx, e.Store(), key, "")
	if err != nil {
		return authority.Answer{}, err
	}
	if root == "" {
		started, err := allowed(e.Start(ctx, start))
		if err != nil {
			return started, err
		}
		if root, err = claimSession(ctx, e.Store(), key, started.Grant.ID); root == started.Grant.ID && err == nil {
			return started, nil
		}
		// Another process was first.
		if endGrant(e, &started); err != nil {
			return started, err
		}
	}
	resumed, err := resumeRun(ctx, e, start, root)
	if err != nil {
		err = fmt.Errorf("the session %q cannot be resumed, so give a new one another name: %w", name, err)
	}
	return resumed, err
}

// claimSession gives a session's root. If it has none, and a claim is given, that becomes its root.
func claimSession(ctx context.Context, store journal.Store, key, claim string) (root string, _ error) {
	tx, err := store.Begin(ctx, []string{sessionStream}, true)
	if err != nil {
		return "", err
	}
	defer tx.Rollback()
	if stored, err := tx.Row(sessionKind, sessionStream, key); err != nil || stored != nil || claim == "" {
		return string(stored), err
	}
	return claim, tx.Commit(nil, []journal.Row{{Kind: sessionKind, Stream: sessionStream, Key: key, Value: []byte(claim)}})
}

func resumeRun(ctx context.Context, e *engine.Engine, start *authority.StartRequest, root string) (none authority.Answer, _ error) {
	grant, err := e.GrantByID(ctx, root)
	if err != nil {
		return none, err
	}
	if grant.Agent != start.Agent || grant.Tenant != start.Tenant {
		return none, fmt.Errorf("it began with --agent %q and --tenant %q", grant.Agent, grant.Tenant)
	}
	lifetime, err := lifetimeOf(ctx, e, root)
	if err == nil {
		_, err = allowed(e.StateFacts(ctx, grant.Run, start.Facts))
	}
	if err == nil {
		_, err = allowed(e.Renew(ctx, grant.Run, "", lifetime.String()))
	}
	if err == nil && start.Task != "" && start.Task != grant.Objective {
		_, err = allowed(e.Message(ctx, grant.Run, start.Task))
	}
	if err != nil {
		return none, err
	}
	if grant.PolicySHA256 != e.Policy().SHA256 {
		slog.Warn("the policy has changed, and this session keeps the one that it began under; give --session a new name to use today's")
	}
	return allowed(e.Token(ctx, root))
}
