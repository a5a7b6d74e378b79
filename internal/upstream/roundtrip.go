package upstream

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"sync"
	"time"

	"golang.org/x/net/http/httpguts"
)

const (
	maxIdle     = 128
	maxIdleTime = time.Minute
	dialTimeout = 10 * time.Second
	// maxHeaderSize bounds the header of a response.
	maxHeaderSize = 1 << 20
)

// newRoundTripper gives net/http's transport wherever TLS or a proxy is involved. For a server
// close by, that one's hand-overs between goroutines would cost more than all the rest of a call.
func newRoundTripper(address *url.URL) http.RoundTripper {
	dialer := &net.Dialer{Timeout: dialTimeout}
	if proxy, _ := http.ProxyFromEnvironment(&http.Request{URL: address}); proxy == nil && address.Scheme == "http" && canPeek {
		return &direct{dialer: dialer, address: net.JoinHostPort(address.Hostname(), portOf(address))}
	}
	return &http.Transport{
		Proxy: http.ProxyFromEnvironment, DialContext: dialer.DialContext, ForceAttemptHTTP2: true, TLSHandshakeTimeout: dialTimeout,
		MaxIdleConnsPerHost: maxIdle, IdleConnTimeout: maxIdleTime, MaxResponseHeaderBytes: maxHeaderSize,
	}
}

func portOf(address *url.URL) string {
	if port := address.Port(); port != "" {
		return port
	}
	return "80"
}

func checkHeader(header http.Header) error {
	for name, values := range header {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(values[0]) {
			return fmt.Errorf("has a header %q with a character that HTTP does not allow", name)
		}
	}
	return nil
}

func isCertificateError(err error) bool {
	_, is := errors.AsType[*tls.CertificateVerificationError](err)
	return is
}

// direct makes plain HTTP/1.1 requests to one address, each on its caller's goroutine.
type direct struct {
	dialer  *net.Dialer
	address string

	mu     sync.Mutex
	idle   []*socket
	closed bool
}

type socket struct {
	*net.TCPConn
	// allowance is what may still be read of a header.
	allowance io.LimitedReader
	reader    *bufio.Reader
	writer    *bufio.Writer
	idleSince time.Time
}

func (d *direct) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	s, err := d.socket(ctx)
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { s.Close() })
	response, err := s.exchange(request)
	if err != nil {
		stop()
		s.Close()
		return nil, err
	}
	response.Body = &body{Reader: response.Body, ended: response.Body == http.NoBody, release: func(ended bool) {
		if !stop() || !ended || response.Close || !d.keep(s) {
			s.Close()
		}
	}}
	return response, nil
}

func (s *socket) exchange(request *http.Request) (*http.Response, error) {
	// A server may refuse a request and hang up before it is all written, so its answer is read even then.
	unwritten := errors.Join(request.Write(s.writer), s.writer.Flush())
	for s.allowance.N = maxHeaderSize; ; {
		response, err := http.ReadResponse(s.reader, request)
		if err != nil {
			return nil, err
		}
		if response.StatusCode >= http.StatusOK {
			s.allowance.N, response.Close = 1<<62, response.Close || unwritten != nil
			return response, nil
		}
	}
}

// socket gives one that the server has not closed. After a write to a closed one, nobody could tell whether the call had run.
func (d *direct) socket(ctx context.Context) (*socket, error) {
	for s := d.take(); s != nil; s = d.take() {
		if time.Since(s.idleSince) < maxIdleTime && s.reader.Buffered() == 0 && isQuiet(s.TCPConn) {
			return s, nil
		}
		s.Close()
	}
	conn, err := d.dialer.DialContext(ctx, "tcp", d.address)
	if err != nil {
		return nil, err
	}
	s := &socket{TCPConn: conn.(*net.TCPConn), allowance: io.LimitedReader{R: conn}, writer: bufio.NewWriter(conn)}
	s.reader = bufio.NewReader(&s.allowance)
	return s, nil
}

func (d *direct) take() (s *socket) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if last := len(d.idle) - 1; last >= 0 {
		s, d.idle = d.idle[last], d.idle[:last]
	}
	return s
}

func (d *direct) keep(s *socket) (kept bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if kept = !d.closed && len(d.idle) < maxIdle; kept {
		s.idleSince, d.idle = time.Now(), append(d.idle, s)
	}
	return kept
}

// CloseIdleConnections also closes those in use, once they fall idle.
func (d *direct) CloseIdleConnections() {
	d.mu.Lock()
	d.closed = true
	d.mu.Unlock()
	for s := d.take(); s != nil; s = d.take() {
		s.Close()
	}
}

// body gives its socket back if it was read to the end.
type body struct {
	io.Reader
	ended   bool
	release func(ended bool)
}

func (b *body) Read(p []byte) (int, error) {
	n, err := b.Reader.Read(p)
	b.ended = b.ended || errors.Is(err, io.EOF)
	return n, err
}

func (b *body) Close() error {
	if release := b.release; release != nil {
		b.release = nil
		release(b.ended)
	}
	return nil
}
