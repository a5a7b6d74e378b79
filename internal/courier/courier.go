// Package courier posts a message until it is taken. It follows no redirect,
// and its errors never hold the URL, which may itself be a credential.
package courier

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// Client is safe for concurrent use.
type Client struct {
	http.Client
	patience time.Duration
}

// New makes a client that gives each attempt timeout, and all of a message's attempts patience.
func New(transport http.RoundTripper, timeout, patience time.Duration) *Client {
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Client{http.Client{Transport: transport, Timeout: timeout, CheckRedirect: stay}, patience}
}

// Post tries, at growing intervals, until judge gives nil or a backoff.Permanent error.
// header is called for each attempt.
func (c *Client) Post(ctx context.Context, address string, body []byte, header func() http.Header, judge func(*http.Response) error) error {
	var last error
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		wait, err := c.attempt(ctx, address, body, header(), judge)
		if last = err; err != nil && wait > 0 {
			err = errors.Join(err, backoff.RetryAfter(wait))
		}
		return struct{}{}, err
	}, backoff.WithMaxElapsedTime(c.patience))
	if err != nil {
		return last
	}
	return nil
}

// attempt also gives the seconds that the receiver asks to be left alone for.
func (c *Client) attempt(ctx context.Context, address string, body []byte, header http.Header, judge func(*http.Response) error) (int, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return 0, backoff.Permanent(errors.New("the URL is not well formed"))
	}
	request.Header = header
	response, err := c.Do(request)
	if failure, is := errors.AsType[*url.Error](err); is {
		return 0, failure.Err
	} else if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	wait, _ := strconv.Atoi(response.Header.Get("Retry-After"))
	return min(wait, 60), judge(response)
}
