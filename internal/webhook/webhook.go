// Package webhook announces each new approval with a request that is signed as
// Standard Webhooks specifies. Only the process that recorded an approval announces it.
package webhook

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	standard "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/vicar/vicar/internal/authority"
	"github.com/vicar/vicar/internal/courier"
)

const (
	attemptTime = 10 * time.Second
	patience    = 15 * time.Minute
	// lastChance is how long Close waits for the receiver.
	lastChance = 3 * time.Second
	// maxUnderWay announcements may wait for a slow receiver. Later ones are dropped.
	maxUnderWay = 4096
)

// Sender is an engine.Observer.
type Sender struct {
	settings *Settings
	log      *slog.Logger
	count    func(result string)
	client   *courier.Client

	room     chan struct{}
	underWay sync.WaitGroup
	mu       sync.RWMutex
	closed   bool
	life     context.Context
	giveUp   context.CancelFunc
}

// New makes a sender. count is told whether each announcement was sent, failed or was dropped.
func New(settings *Settings, log *slog.Logger, count func(result string)) *Sender {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, MaxConnsPerHost: 16, IdleConnTimeout: time.Minute}
	s := &Sender{settings: settings, log: log, count: count, client: courier.New(transport, attemptTime, patience), room: make(chan struct{}, maxUnderWay)}
	s.life, s.giveUp = context.WithCancel(context.Background())
	return s
}

// Observe starts to announce an approval that is new.
func (s *Sender) Observe(_ context.Context, seen *authority.Sighting) {
	if seen.Asked == nil {
		return
	}
	id, body := seen.Asked.ID, s.payload(seen)
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.closed {
		return
	}
	select {
	case s.room <- struct{}{}:
		s.underWay.Go(func() {
			s.send(id, body)
			<-s.room
		})
	default:
		s.count("dropped")
		s.log.Error("an approval was not announced", "approval", id, "error", "too many wait for the webhook's receiver")
	}
}

// Close gives what is under way a last chance.
func (s *Sender) Close() {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	defer time.AfterFunc(lastChance, s.giveUp).Stop()
	s.underWay.Wait()
	s.giveUp()
	s.client.CloseIdleConnections()
}

// payload leaves out the arguments: they are for those who hold a key, not for all in a chat room.
func (s *Sender) payload(seen *authority.Sighting) []byte {
	asked := seen.Asked
	data := map[string]any{
		"id": asked.ID, "run": asked.Run, "tenant": asked.Tenant, "grant": asked.Grant, "agent": asked.Agent, "path": asked.Path,
		"tool": asked.Tool, "reason": asked.Reason, "tainted": asked.Label.Tainted, "trace_id": seen.Origin.TraceID,
	}
	if s.settings.public != nil {
		data["url"] = s.settings.public.JoinPath("console", "approvals", asked.ID).String()
	}
	message := map[string]any{"type": "approval.requested", "timestamp": asked.AskedAt, "data": data}
	body, _ := json.Marshal(message, json.Deterministic(true), jsontext.AllowInvalidUTF8(true)) // These types always encode.
	return body
}

func (s *Sender) send(id string, body []byte) {
	if err := s.client.Post(s.life, s.settings.url, body, func() http.Header { return s.sign(id, body) }, judge); err != nil {
		s.count("failed")
		s.log.Error("an approval was not announced", "approval", id, "error", err)
	} else {
		s.count("sent")
	}
}

func (s *Sender) sign(id string, body []byte) http.Header {
	now, header := time.Now(), http.Header{"Content-Type": {"application/json"}}
	var signatures []string
	for _, signer := range s.settings.signers {
		signature, _ := signer.Sign(id, now, body) // An HMAC never fails.
		signatures = append(signatures, signature)
	}
	header.Set(standard.HeaderWebhookID, id)
	header.Set(standard.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	header.Set(standard.HeaderWebhookSignature, strings.Join(signatures, " "))
	return header
}

func judge(response *http.Response) error {
	err := fmt.Errorf("the receiver answered with status %d", response.StatusCode)
	switch response.StatusCode / 100 {
	case 2:
		return nil
	case 3:
		return backoff.Permanent(fmt.Errorf("%w, and redirects are not followed", err))
	}
	if response.StatusCode == http.StatusGone {
		return backoff.Permanent(err)
	}
	return err
}
