package webhook

import (
	"bytes"
	"encoding/base64"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	standard "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/vicar/vicar/internal/authority"
	"github.com/vicar/vicar/internal/engine"
	"github.com/vicar/vicar/internal/policy"
	"github.com/vicar/vicar/journal/memory"
)

var secrets = []string{
	"whsec_" + base64.StdEncoding.EncodeToString(bytes.Repeat([]byte{1}, 32)), base64.StdEncoding.EncodeToString(bytes.Repeat([]byte{2}, 24)),
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// rig is two replicas that announce to one receiver.
type rig struct {
	*testing.T
	engines [2]*engine.Engine
	senders [2]*Sender
	token   string
	results chan string
	log     bytes.Buffer
}

func newRig(t *testing.T, receive http.HandlerFunc) *rig {
	r, store, server := &rig{T: t, results: make(chan string, 10)}, memory.New(), httptest.NewServer(receive)
	t.Cleanup(server.Close)
	env := map[string]string{
		"VICAR_WEBHOOK_URL": server.URL + "/SECRET", "VICAR_WEBHOOK_SECRET": strings.Join(secrets, " ") + "\n", "VICAR_PUBLIC_URL": "https://vicar.example/",
	}
	p := must(policy.Parse("vicar.yaml", []byte("tools: {pay: }\nagents: {clerk: {allow: {pay: }, ask: [pay]}}")))
	log := slog.New(slog.NewTextHandler(&r.log, nil))
	for i := range r.engines {
		r.engines[i] = must(engine.Open(engine.Config{Policy: p, Store: store}))
		t.Cleanup(r.engines[i].Close)
		r.senders[i] = New(must(ReadSettings(func(name string) string { return env[name] })), log, func(result string) { r.results <- result })
		r.engines[i].Attach(r.senders[i])
	}
	r.token = must(r.engines[0].Start(t.Context(), &authority.StartRequest{Agent: "clerk"})).Token
	return r
}

func (r *rig) ask(replica int) string {
	return must(r.engines[replica].Call(r.Context(), r.token, &authority.CallRequest{Tool: "pay", Args: jsontext.Value(`{"to":"SECRET"}`)})).Approval
}

func (r *rig) close() {
	for _, sender := range r.senders {
		sender.Close()
	}
}

func TestAnApprovalIsAnnouncedOnceAndSigned(t *testing.T) {
	bodies := make(chan string, 10)
	r := newRig(t, func(_ http.ResponseWriter, request *http.Request) {
		body := must(io.ReadAll(request.Body))
		for _, secret := range secrets {
			if err := must(standard.NewWebhook(secret)).Verify(body, request.Header); err != nil {
				t.Error(err)
			}
		}
		bodies <- string(body)
	})
	id := r.ask(0)
	r.ask(1)
	// The same call, now tainted, is recorded again under the same approval.
	must(r.engines[1].Read(t.Context(), r.token, []authority.Input{{Source: "mail", Text: "x"}}))
	r.ask(1)
	body := <-bodies
	if r.close(); len(bodies) != 0 || strings.Contains(body, "SECRET") || !strings.Contains(body, `"url":"https://vicar.example/console/approvals/`+id+`"`) {
		t.Errorf("the receiver got %s, and %d more", body, len(bodies))
	}
}

func TestItRetriesWithoutHoldingUpTheDecision(t *testing.T) {
	var attempts atomic.Int32
	decided, ids := make(chan struct{}), make(chan string, 10)
	r := newRig(t, func(w http.ResponseWriter, request *http.Request) {
		<-decided
		if ids <- request.Header.Get("Webhook-Id"); attempts.Add(1) < 3 {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	id := r.ask(0)
	close(decided)
	if result := <-r.results; result != "sent" || len(ids) != 3 || <-ids != id || <-ids != id {
		t.Errorf("it was %s after %d attempts", result, attempts.Load())
	}
	r.close()
}

func TestItFollowsNoRedirect(t *testing.T) {
	var requests atomic.Int32
	r := newRig(t, func(w http.ResponseWriter, request *http.Request) {
		requests.Add(1)
		w.Header().Set("Retry-After", "1")
		http.Redirect(w, request, "/elsewhere", http.StatusTemporaryRedirect)
	})
	r.ask(0)
	result := <-r.results
	if r.close(); result != "failed" || requests.Load() != 1 || !strings.Contains(r.log.String(), "redirects are not followed") {
		t.Errorf("it %s after %d requests, with the log %s", result, requests.Load(), &r.log)
	}
}

func TestCloseGivesUpAndKeepsTheURLOutOfTheLog(t *testing.T) {
	r := newRig(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	id := r.ask(0)
	if r.close(); <-r.results != "failed" || !strings.Contains(r.log.String(), id) || strings.Contains(r.log.String(), "SECRET") {
		t.Errorf("the log is %s", &r.log)
	}
}

func TestBadSettings(t *testing.T) {
	for _, test := range [][3]string{
		{"SECRET.example/hook", secrets[0], "VICAR_WEBHOOK_URL"}, {"https://h.example", "", "VICAR_WEBHOOK_SECRET"},
		{"https://h.example", "SECRET!", "VICAR_WEBHOOK_SECRET"}, {"https://h.example", "whsec_c2hvcnQ=", "VICAR_WEBHOOK_SECRET"},
	} {
		env := map[string]string{"VICAR_WEBHOOK_URL": test[0], "VICAR_WEBHOOK_SECRET": test[1]}
		_, err := ReadSettings(func(name string) string { return env[name] })
		if err == nil || !strings.Contains(err.Error(), test[2]) || strings.Contains(err.Error(), "SECRET.") || strings.Contains(err.Error(), "SECRET!") {
			t.Errorf("%v: %v", test, err)
		}
	}
}
