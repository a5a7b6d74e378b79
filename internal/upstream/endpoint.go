package upstream

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/vicar/vicar/internal/mcpwire"
	"github.com/vicar/vicar/internal/rawjson"
)

var errRedirect = errors.New("redirected to another origin or method, which vicar does not follow")

// endpoint is the transport to a server over Streamable HTTP.
type endpoint struct {
	conn    *connection
	url     *url.URL
	client  *http.Client
	header  http.Header
	session atomic.Pointer[string]
}

func newEndpoint(conn *connection) (transport, error) {
	settings := conn.client.settings
	address, err := url.Parse(settings.URL)
	if err != nil || address.Host == "" || (address.Scheme != "http" && address.Scheme != "https") {
		return nil, errors.New("has a url that is not an http or https address")
	}
	e := &endpoint{conn: conn, url: address, header: http.Header{}}
	e.client = &http.Client{Transport: newRoundTripper(address), CheckRedirect: sameOrigin}
	e.header.Set("Content-Type", "application/json")
	e.header.Set("Accept", "application/json, text/event-stream")
	e.header.Set("User-Agent", "vicar")
	for name, value := range settings.Headers {
		e.header.Set(name, strings.TrimSpace(value))
	}
	return e, checkHeader(e.header)
}

func sameOrigin(next *http.Request, earlier []*http.Request) error {
	first := earlier[0]
	if len(earlier) > 5 || next.Method != first.Method || next.URL.Scheme != first.URL.Scheme || next.URL.Host != first.URL.Host {
		return errRedirect
	}
	return nil
}

func (e *endpoint) close() {
	if e.session.Load() != nil {
		ctx, cancel := context.WithTimeout(context.Background(), courtesyTimeout)
		defer cancel()
		if response, err := e.request(ctx, http.MethodDelete, nil, nil); err == nil {
			response.Body.Close()
		}
	}
	e.client.CloseIdleConnections()
}

// request makes one HTTP request. If the server refuses an OAuth token, it tries once more with a new one.
func (e *endpoint) request(ctx context.Context, method string, extra http.Header, body []byte) (*http.Response, error) {
	for retried := false; ; retried = true {
		request := e.newRequest(ctx, method, extra, body)
		token, err := e.conn.client.oauth.authorize(ctx, request.Header)
		if err != nil {
			return nil, unsent{err}
		}
		response, err := e.client.Do(request)
		if err != nil {
			return nil, explainHTTP(err)
		}
		if response.StatusCode != http.StatusUnauthorized || token == nil || retried {
			return response, nil
		}
		response.Body.Close()
		e.conn.client.oauth.discard(token)
	}
}

func (e *endpoint) newRequest(ctx context.Context, method string, extra http.Header, body []byte) *http.Request {
	request := &http.Request{Method: method, URL: e.url, Host: e.header.Get("Host"), Header: make(http.Header, len(e.header)+len(extra)+3)}
	maps.Copy(request.Header, e.header)
	maps.Copy(request.Header, extra)
	if revision := e.conn.speaks(); revision != "" {
		request.Header[mcpwire.HeaderRevision] = []string{revision}
	}
	if session := e.session.Load(); session != nil {
		request.Header[mcpwire.HeaderSession] = []string{*session}
	}
	if body != nil {
		request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
		request.Body, _ = request.GetBody()
		request.ContentLength = int64(len(body))
	}
	return request.WithContext(ctx)
}

// explainHTTP leaves out the address, which may hold a credential, and whatever the server wrote.
func explainHTTP(err error) error {
	failure, isNetwork := errors.AsType[*net.OpError](err)
	switch {
	case errors.Is(err, errRedirect):
		return errRedirect
	case isNetwork && (failure.Op == "dial" || failure.Op == "proxyconnect"):
		return unsent{fmt.Errorf("cannot be reached: %w", failure.Err)}
	case isCertificateError(err):
		return unsent{errors.New("has a TLS certificate that this machine does not trust")}
	case errors.Is(err, rawjson.ErrTooLarge), errors.Is(err, rawjson.ErrTooDeep):
		return fmt.Errorf("sent a message that is %w", err)
	}
	return errors.New("broke off before it had answered")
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
	response, err := e.request(stream, http.MethodPost, c.mirrored(), body) //nolint:bodyclose // read closes it.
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

// mirrored gives the headers in which a modern request repeats its body.
func (c *call) mirrored() http.Header {
	if !c.conn.modern() {
		return nil
	}
	header := http.Header{mcpwire.HeaderMethod: {c.Method}}
	if mcpwire.NameKey(c.Method) != "" {
		header[mcpwire.HeaderName] = []string{mcpwire.EncodeHeader(c.Name)}
	}
	maps.Copy(header, c.Header)
	return header
}
