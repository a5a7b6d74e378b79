// Package wire has what the providers share below their SDKs.
package wire

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/vicar/vicar/internal/rawjson"
	"github.com/vicar/vicar/runner"
)

const (
	// Retries is how often an SDK repeats a request after a 429, a 5xx or a failed connection.
	Retries = 3
	// maxBody leaves room for a stream's framing around the longest output.
	maxBody = 128 << 20
)

// BaseURL reads a variable that may be empty.
func BaseURL(variable string) (string, error) {
	base := strings.TrimSpace(os.Getenv(variable))
	if parsed, err := url.Parse(base); base != "" && (err != nil || parsed.Host == "" || (parsed.Scheme != "http" && parsed.Scheme != "https")) {
		return "", fmt.Errorf("$%s must be a URL that starts with http:// or https://", variable)
	}
	return base, nil
}

// Read passes a response to readStream or, if the server ignored the wish for a stream, to readWhole with its body.
func Read(response *http.Response, readStream func(*http.Response) error, readWhole func(*http.Response, []byte) error) error {
	switch body, err := wholeBody(response); {
	case err != nil:
		return Interrupted(err)
	case body != nil:
		return readWhole(response, body)
	}
	return readStream(response)
}

// wholeBody gives nil for a stream, and leaves that response for an SDK to decode.
func wholeBody(response *http.Response) ([]byte, error) {
	body := bufio.NewReader(http.MaxBytesReader(nil, response.Body, maxBody))
	first, err := body.Peek(1)
	for err == nil && first[0] <= ' ' {
		_, _ = body.Discard(1) // It was just peeked at.
		first, err = body.Peek(1)
	}
	if err != nil {
		return nil, err
	}
	if first[0] == '{' {
		return io.ReadAll(body)
	}
	// The blank line ends a last event that the server left open.
	response.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(body, strings.NewReader("\n\n")), response.Body}
	return nil, nil
}

// Interrupted is the error of a response that did not reach its end. cause may be nil.
func Interrupted(cause error) error {
	return fmt.Errorf("%w: %w", runner.ErrInterrupted, cmp.Or(cause, io.ErrUnexpectedEOF))
}

// Failure words the error of a request. response is nil if none came.
func Failure(response *http.Response, err error) error {
	if response != nil && response.StatusCode >= http.StatusBadRequest {
		body, _ := io.ReadAll(io.LimitReader(response.Body, 64<<10))
		return fmt.Errorf("the server answered %s: %w", response.Status, Complaint(response, body))
	}
	// The URL may hold a password or a key.
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	}
	return err
}

// Complaint gives the message in a server's error, less the request's credentials, which some repeat.
func Complaint(response *http.Response, body []byte) error {
	message := strings.TrimSpace(string(body))
	if value, err := rawjson.ParseLenient(body); err == nil {
		if inner := value.Get("error"); inner.Exists() {
			value = inner
		}
		message = cmp.Or(value.Get("message").Text(), value.Text())
	}
	for _, header := range []string{"Authorization", "X-Api-Key"} {
		if key := strings.TrimPrefix(response.Request.Header.Get(header), "Bearer "); len(key) > 4 {
			message = strings.ReplaceAll(message, key, "[key]")
		}
	}
	return fmt.Errorf("%.500s", cmp.Or(message, "no reason given"))
}

// Text gathers a response's text, and passes each piece on.
type Text struct {
	strings.Builder
	On func(string)
}

// Add appends a piece.
func (t *Text) Add(piece string) {
	if t.WriteString(piece); t.On != nil && piece != "" {
		t.On(piece)
	}
}
