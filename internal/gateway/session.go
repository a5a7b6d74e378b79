package gateway

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/vicar/vicar/internal/authority"
	"github.com/vicar/vicar/internal/mcpwire"
	"github.com/vicar/vicar/internal/policy"
	"github.com/vicar/vicar/internal/rawjson"
	"github.com/vicar/vicar/internal/upstream"
)

const (
	// A session with no stream is forgotten after this long unused.
	maxSessionIdle = 24 * time.Hour
	// maxRestingSessions is how many with no stream are kept for a grant. The longest unused go first.
	maxRestingSessions = 1000
	keepAliveEvery     = 25 * time.Second
)

// sessionKey names a client by the token of its connection and the id that it was given, either of which may be empty.
type sessionKey struct{ token, id string }

// session is what a client has asked to be told. It is made only when a client first asks.
type session struct {
	standing authority.Standing
	// ended is closed when the session is forgotten.
	ended chan struct{}
	wake  chan struct{}

	mu       sync.Mutex
	logLevel string
	// resources are the subscriptions, by URI.
	resources map[string]subscription
	// pending are the changes that the client has not heard of, each once.
	pending []change
	streams int
	used    time.Time
}

type change struct{ notification, uri string }

func (g *Gateway) sessionOf(r *request) *session { return g.openSession(r.session, r) }

func (g *Gateway) openSession(key sessionKey, r *request) *session {
	found, _ := g.sessions.LoadOrStore(key, &session{
		standing: r.standing, used: time.Now(),
		ended: make(chan struct{}), wake: make(chan struct{}, 1), resources: map[string]subscription{},
	})
	return found.(*session)
}

func (g *Gateway) endSession(key sessionKey) {
	found, known := g.sessions.LoadAndDelete(key)
	if !known {
		return
	}
	s := found.(*session)
	close(s.ended)
	s.mu.Lock()
	resources := s.resources
	s.resources = nil
	s.mu.Unlock()
	for _, subscribed := range resources {
		subscribed.stop()
	}
}

// sweepSessions forgets those that are idle or hold nothing, since most clients leave without a word.
func (g *Gateway) sweepSessions() {
	type resting struct {
		key  sessionKey
		idle time.Duration
	}
	byGrant := map[string][]resting{}
	for key, found := range g.sessions.Range {
		s := found.(*session)
		s.mu.Lock()
		idle, empty, streaming := time.Since(s.used), s.logLevel == "" && len(s.resources) == 0, s.streams > 0
		s.mu.Unlock()
		switch grant := s.standing.Grant(); {
		case streaming:
		case idle > maxSessionIdle || (empty && idle > sweepEvery):
			g.endSession(key.(sessionKey))
		default:
			byGrant[grant] = append(byGrant[grant], resting{key.(sessionKey), idle})
		}
	}
	for grant, sessions := range byGrant {
		if !g.knownToHaveEnded(grant) {
			slices.SortFunc(sessions, func(a, b resting) int { return cmp.Compare(a.idle, b.idle) })
			sessions = sessions[min(len(sessions), maxRestingSessions):]
		}
		for _, s := range sessions {
			g.endSession(s.key)
		}
	}
}

func (g *Gateway) setLogLevel(r *request) *reply {
	level := slices.Index(logLevels, textOf(r.Params.Get("level")))
	if level < 0 {
		return invalidParams("that is not a level of logging")
	}
	s := g.sessionOf(r)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.logLevel = logLevels[level]
	return r.success(nil)
}

func (g *Gateway) logLevelOf(key sessionKey) string {
	found, known := g.sessions.Load(key)
	if !known {
		return ""
	}
	s := found.(*session)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.used = time.Now()
	return s.logLevel
}

// announce tells the sessions that use a server of a change there. The server's own words are not passed on.
func (g *Gateway) announce(l *link, notification string, params rawjson.Value) {
	news := change{notification: notification}
	if notification == upstream.ResourceUpdated {
		news.uri = params.Get("uri").Text()
	}
	for _, found := range g.sessions.Range {
		s := found.(*session)
		s.mu.Lock()
		if s.cares(l, news) && !slices.Contains(s.pending, news) {
			s.pending = append(s.pending, news)
			select {
			case s.wake <- struct{}{}:
			default:
			}
		}
		s.mu.Unlock()
	}
}

func (s *session) cares(l *link, news change) bool {
	if news.notification == upstream.ResourceUpdated {
		return s.resources[news.uri].link == l
	}
	p := s.standing.Rulebook().Policy
	server := p.Servers[l.server]
	if p.File != l.file || server == nil || (l.grant != "" && l.grant != s.standing.Grant()) {
		return false
	}
	if account := server.Account(s.standing.Fact); account == nil || account.Name != l.account {
		return false
	}
	return slices.ContainsFunc(s.standing.Scope().Tools(), func(name string) bool {
		entry := p.Tool(name)
		return entry.Server == server && entry.RunsBy(changedMethods[news.notification])
	})
}

var changedMethods = map[string]string{
	upstream.Tools.Changed(): policy.CallTool, upstream.Prompts.Changed(): policy.GetPrompt, upstream.Resources.Changed(): policy.ReadResource,
}

// stream passes a session's changes to tell, until the client, the session or the gateway goes.
func (g *Gateway) stream(ctx context.Context, s *session, tell func(change) bool, keepAlive func() bool) {
	s.countStream(1)
	defer s.countStream(-1)
	ticker := time.NewTicker(keepAliveEvery)
	defer ticker.Stop()
	for open := true; open; {
		select {
		case <-s.wake:
			pending := s.takePending()
			if answer, _ := g.active(ctx, &s.standing); answer.Allowed() {
				open = !slices.ContainsFunc(pending, func(news change) bool { return !tell(news) })
			}
		case <-ticker.C:
			open = keepAlive()
		case <-ctx.Done():
			return
		case <-s.ended:
			return
		case <-g.waiting.Done():
			return
		}
	}
}

func (s *session) countStream(more int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.streams, s.used = s.streams+more, time.Now()
}

func (s *session) takePending() (pending []change) {
	s.mu.Lock()
	defer s.mu.Unlock()
	pending, s.pending = s.pending, nil
	return pending
}

// streamLegacy serves the one stream on which a legacy client hears of all changes.
func (g *Gateway) streamLegacy(ctx context.Context, r *request) {
	g.stream(ctx, g.sessionOf(r), func(news change) bool { return r.send(news.message(nil)) }, func() bool { return r.send(nil) })
}

func (c change) message(params mcpwire.Object) []byte {
	if c.uri != "" {
		params = slices.Clip(params).SetText("uri", c.uri)
	}
	return mcpwire.Notification(c.notification, params.JSON())
}
