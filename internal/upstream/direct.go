package upstream

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http/httpguts"
)

// direct makes plain HTTP/1.1 requests to one address, each on its caller's goroutine.
type direct struct {
	dialer  *net.Dialer
	address string
	// header is the lines that every request has.
	header string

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

func (d *direct) carry(ctx context.Context, out *outgoing) (*http.Response, error) {
	s, err := d.socket(ctx)
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { s.Close() })
	response, err := s.exchange(out, d.header)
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

func (s *socket) exchange(out *outgoing, header string) (*http.Response, error) {
	s.write(out.method, " ", strings.ReplaceAll(out.url.RequestURI(), " ", "%20"), " HTTP/1.1\r\n", header)
	for _, f := range out.header {
		if !httpguts.ValidHeaderFieldValue(f.value) {
			return nil, errors.New("a header has a character that HTTP does not allow")
		}
		s.write(f.name, ": ", f.value, "\r\n")
	}
	if out.body != nil {
		s.write("Content-Length: ", strconv.Itoa(len(out.body)), "\r\n")
	}
	s.write("\r\n")
	_, _ = s.writer.Write(out.body)
	// A server may refuse a request and hang up before it is all written, so its answer is read even then.
	unwritten := s.writer.Flush()
	for s.allowance.N = maxHeaderSize; ; {
		response, err := http.ReadResponse(s.reader, nil)
		if err != nil {
			return nil, err
		}
		if response.StatusCode >= http.StatusOK {
			s.allowance.N, response.Close = 1<<62, response.Close || unwritten != nil
			return response, nil
		}
	}
}

// write leaves any error to the next Flush.
func (s *socket) write(texts ...string) {
	for _, text := range texts {
		_, _ = s.writer.WriteString(text)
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

// close closes the sockets in use too, once they fall idle.
func (d *direct) close() {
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
