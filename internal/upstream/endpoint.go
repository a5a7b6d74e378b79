package upstream

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/vicar/vicar/internal/mcpwire"
	"github.com/vicar/vicar/internal/rawjson"
)

const maxRedirects = 5

var errRedirect = errors.New("redirected to another origin or method, which vicar does not follow")

// endpoint is the transport to a server over Streamable HTTP.
type endpoint struct {
	conn    *connection
	url     *url.URL
	carrier carrier
	session atomic.Pointer[string]
}

func newEndpoint(conn *connection) (transport, error) {
	settings := conn.client.settings
	address, err := url.Parse(settings.URL)
	if err != nil || address.Host == "" || (address.Scheme != "http" && address.Scheme != "https") {
		return nil, errors.New("has a url that is not an http or https address")
	}
	header := http.Header{}
	if password, given := address.User.Password(); given || address.User.Username() != "" {
		(&http.Request{Header: header}).SetBasicAuth(address.User.Username(), password)
	}
	header.Set("Content-Type", "application/json")
	header.Set("Accept", "application/json, text/event-stream")
	header.Set("User-Agent", "vicar")
	for name, value := range settings.Headers {
		header.Set(name, strings.TrimSpace(value))
	}
	return &endpoint{conn: conn, url: address, carrier: newCarrier(address, header, conn.client.tls)}, checkHeader(header)
}

func (e *endpoint) close() {
	if e.session.Load() != nil {
		ctx, cancel := context.WithTimeout(context.Background(), courtesyTimeout)
		defer cancel()
		if response, err := e.request(ctx, http.MethodDelete, nil, nil); err == nil {
			response.Body.Close()
		}
	}
	e.carrier.close()
}

// request makes one HTTP request. It follows redirects within the origin, and
// if the server refuses an OAuth token, it tries once more with a new one.
func (e *endpoint) request(ctx context.Context, method string, header []field, body []byte) (*http.Response, error) {
	if revision := e.conn.speaks(); revision != "" {
		header = append(header, field{mcpwire.HeaderRevision, revision})
	}
	if session := e.session.Load(); session != nil {
		header = append(header, field{mcpwire.HeaderSession, *session})
	}
	oauth, address := e.conn.client.oauth, e.url
	for redirects, retried := 0, false; ; {
		out := &outgoing{method: method, url: address, header: header, body: body}
		token, err := oauth.authorize(ctx, out)
		if err != nil {
			return nil, unsent{err}
		}
		response, err := e.carrier.carry(ctx, out)
		switch {
		case err != nil:
			return nil, explainHTTP(err)
		case response.StatusCode == http.StatusUnauthorized && token != nil && !retried:
			oauth.discard(token)
			retried = true
		case response.StatusCode/100 == 3:
			if address, redirects = redirected(address, response), redirects+1; redirects > maxRedirects {
				address = nil
			}
		default:
			return response, nil
		}
		if response.Body.Close(); address == nil {
			return nil, errRedirect
		}
	}
}

// redirected gives where the very same request is to go instead, or nil if that is not within its origin.
func redirected(from *url.URL, response *http.Response) *url.URL {
	to, err := from.Parse(response.Header.Get("Location"))
	if err != nil || response.StatusCode < http.StatusTemporaryRedirect || !sameOrigin(from, to) {
		return nil
	}
	return to
}

func sameOrigin(a, b *url.URL) bool { return a.Scheme == b.Scheme && strings.EqualFold(a.Host, b.Host) }

// explainHTTP leaves out the address, which may hold a credential, and whatever the server wrote.
func explainHTTP(err error) error {
	failure, isNetwork := errors.AsType[*net.OpError](err)
	switch {
	case isNetwork && (failure.Op == "dial" || failure.Op == "proxyconnect"):
		return unsent{fmt.Errorf("cannot be reached: %w", failure.Err)}
	case isCertificateError(err):
		return unsent{errors.New("has a TLS certificate that this machine does not trust")}
	case errors.Is(err, rawjson.ErrTooLarge), errors.Is(err, rawjson.ErrTooDeep):
		return fmt.Errorf("sent a message that is %w", err)
	}
	return errBrokeOff
}

func (e *endpoint) send(ctx context.Context, body []byte) error {
	response, err := e.request(ctx, http.MethodPost, nil, body)
	if err == nil {
		response.Body.Close()
	}
	return err
}

func (e *endpoint) exchange(ctx context.Context, c *call, body []byte) (mcpwire.Message, error) {
	// The stream outlives the call by a moment, so that its end is read and its connection used again.
	stream, cancel := context.WithCancel(e.conn.life)
	defer context.AfterFunc(ctx, cancel)()
	response, err := e.request(stream, http.MethodPost, c.header(), body)
	var answer mcpwire.Message
	if err == nil {
		if session := response.Header.Get(mcpwire.HeaderSession); c.Method == "initialize" && session != "" {
			e.session.Store(&session)
		}
		answer, err = e.read(stream, cancel, c, response)
	}
	if err == nil {
		return answer, nil
	}
	if cancel(); ctx.Err() == nil {
		// It may come back with other tools.
		e.conn.client.forgetLists()
	}
	return answer, err
}

// header gives the request's own header, with the fields in which a modern request repeats its body.
func (c *call) header() []field {
	header := make([]field, 0, 4)
	for name, values := range c.Header {
		if c.conn.modern() || !strings.HasPrefix(name, mcpwire.HeaderParam) {
			header = append(header, field{name, values[0]})
		}
	}
	if c.conn.modern() {
		header = append(header, field{mcpwire.HeaderMethod, c.Method})
		if mcpwire.NameKey(c.Method) != "" {
			header = append(header, field{mcpwire.HeaderName, mcpwire.EncodeHeader(c.Name)})
		}
	}
	return header
}
