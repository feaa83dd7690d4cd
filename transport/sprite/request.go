package sprite

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/wait"
)

// Codes of the errors that callers may want to tell apart.
const (
	CodeNoCredentials = "sprite_no_credentials"
	CodeUnauthorized  = "sprite_unauthorized"
	CodeNotFound      = "sprite_not_found"
	CodeConflict      = "sprite_conflict"
	CodeRejected      = "sprite_rejected"
	CodeRateLimited   = "sprite_rate_limited"
	CodeUnavailable   = "sprite_unavailable"
	CodeUnreachable   = "sprite_unreachable"
	CodeTimeout       = "sprite_timeout"
	CodeDisconnected  = "sprite_disconnected"
	CodeBadReply      = "sprite_bad_reply"
	CodeCheckpoint    = "checkpoint_failed"
)

const (
	apiRoot         = "/v1"
	maxReply        = 8 << 20
	firstBackoff    = 100 * time.Millisecond
	maxBackoff      = 5 * time.Second
	networkAttempts = 3
	runAgain        = "run the same command again"
)

var errTimedOut = errors.New("timed out")

// request is one call of the API.
type request struct {
	method string
	// sprite is the Sprite addressed, if any, and path what follows its name.
	sprite, path string
	query        url.Values
	body         []byte
	// once marks a call that must not be repeated if it may have been carried out.
	once bool
	// action completes "cannot ...".
	action string
	// invalid, if set, is why the request is not to be sent.
	invalid error
}

func (c *Client) url(r request) string {
	address := c.base + apiRoot + "/sprites"
	if r.sprite != "" {
		address += "/" + r.sprite + r.path
	}
	if len(r.query) > 0 {
		address += "?" + r.query.Encode()
	}
	return address
}

// on returns a request that addresses the named Sprite.
func on(name, method, path, action string) request {
	return request{method: method, sprite: name, path: path, action: action + " Sprite " + name, invalid: ValidateName(name)}
}

// withBody returns r with a JSON body. The API's types always marshal.
func withBody[T any](r request, body T) request {
	r.body, _ = json.Marshal(body)
	return r
}

// fetch makes a call and decodes its JSON reply.
func fetch[T any](ctx context.Context, c *Client, r request) (reply T, err error) {
	err = c.call(ctx, r, func(body io.Reader, _ func()) error {
		if err := json.NewDecoder(body).Decode(&reply); err != nil {
			return badReply(r, err)
		}
		return nil
	})
	return reply, err
}

// send makes a call whose reply does not matter.
func (c *Client) send(ctx context.Context, r request) error {
	return c.call(ctx, r, func(io.Reader, func()) error { return nil })
}

// call gives a successful reply to read, which may call progress to restart the timeout.
func (c *Client) call(ctx context.Context, r request, read func(body io.Reader, progress func()) error) error {
	return c.retry(ctx, r, func(ctx context.Context, progress func()) (*http.Response, error) {
		req, err := http.NewRequestWithContext(ctx, r.method, c.url(r), bytes.NewReader(r.body))
		if err != nil {
			return nil, err
		}
		req.Header = c.header.Clone()
		if r.body != nil {
			req.Header.Set("Content-Type", "application/json")
		}
		resp, err := c.http.Do(req)
		if err != nil || resp.StatusCode/100 != 2 {
			return resp, err
		}
		defer func() { _ = resp.Body.Close() }()
		return nil, read(io.LimitReader(resp.Body, maxReply), progress)
	})
}

// attempt tries a request once. It returns the response only if that is a refusal.
type attempt func(ctx context.Context, progress func()) (refusal *http.Response, err error)

// failure is the outcome of a failed attempt.
type failure struct {
	err   *fault.Error
	retry bool
	// after is the pause that the service asked for.
	after time.Duration
}

func (c *Client) retry(ctx context.Context, r request, try attempt) error {
	if r.invalid != nil {
		return r.invalid
	}
	deadline := time.Now().Add(c.opts.WakeTimeout)
	unreachable := 0
	for backoff := firstBackoff; ; backoff = min(2*backoff, maxBackoff) {
		f := c.tryOnce(ctx, r, try)
		if f.err == nil {
			return nil
		}
		if ctx.Err() != nil {
			return fault.From(ctx.Err())
		}
		if f.err.Code == CodeUnreachable {
			unreachable++
		}
		pause := max(f.after, backoff)
		if !f.retry || unreachable == networkAttempts || pause > time.Until(deadline) {
			return f.err
		}
		if wait.Sleep(ctx, pause) != nil {
			return fault.From(ctx.Err())
		}
	}
}

func (c *Client) tryOnce(ctx context.Context, r request, try attempt) failure {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	timer := time.AfterFunc(c.opts.RequestTimeout, func() { cancel(errTimedOut) })
	defer timer.Stop()
	refusal, err := try(ctx, func() { timer.Reset(c.opts.RequestTimeout) })
	switch {
	case refusal != nil:
		return c.refused(r, refusal)
	case err == nil:
		return failure{}
	case errors.Is(context.Cause(ctx), errTimedOut):
		return failure{err: fault.Transient(CodeTimeout,
			fmt.Sprintf("cannot %s: no answer in %v", r.action, c.opts.RequestTimeout), runAgain+", or raise the request timeout")}
	}
	if typed, ok := errors.AsType[*fault.Error](err); ok {
		return failure{err: typed}
	}
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	op, ok := errors.AsType[*net.OpError](err)
	neverSent := ok && op.Op == "dial"
	return failure{retry: neverSent || !r.once, err: fault.Transient(CodeUnreachable,
		"cannot "+r.action, "check the network and SPRITES_API_URL, then "+runAgain).Because(err)}
}

func (c *Client) refused(r request, resp *http.Response) failure {
	defer func() { _ = resp.Body.Close() }()
	body, _ := io.ReadAll(io.LimitReader(resp.Body, 16<<10))
	var problem struct {
		Error, Message string
		RetryAfter     float64 `json:"retry_after_seconds"`
	}
	_ = json.Unmarshal(body, &problem)
	status := resp.StatusCode
	message := fmt.Sprintf("cannot %s: HTTP %d: %s", r.action, status,
		c.excerpt(cmp.Or(problem.Message, problem.Error, string(body), http.StatusText(status))))
	f := failure{after: max(retryAfter(resp.Header.Get("Retry-After")), seconds(problem.RetryAfter))}
	switch {
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		f.err = fault.New(fault.Failed, CodeUnauthorized, message,
			"set SPRITES_TOKEN to a token that covers this Sprite, or unset it and run `sprite login`")
	case status == http.StatusNotFound:
		f.err = fault.New(fault.Failed, CodeNotFound, message, "check the name with `sow sprite list` or `sow checkpoint list`")
	case status == http.StatusConflict:
		f.err = fault.New(fault.Failed, CodeConflict, message, "look at `sow sprite list` and `sow checkpoint list`, then choose another")
	case status == http.StatusTooManyRequests:
		f.retry = true
		pause := max(f.after, time.Second).Round(time.Second)
		f.err = fault.Transient(CodeRateLimited, message,
			fmt.Sprintf("wait %v or destroy Sprites that you no longer need, then %s", pause, runAgain))
	case status/100 == 5:
		f.retry = status == http.StatusServiceUnavailable ||
			!r.once && (status == http.StatusBadGateway || status == http.StatusGatewayTimeout)
		f.err = fault.Transient(CodeUnavailable, message, runAgain+"; for a Sprite that is slow to wake, raise the wake timeout")
	case status/100 == 4:
		f.err = fault.New(fault.Failed, CodeRejected, message, "correct the Sprite's settings, then "+runAgain)
	default:
		f.err = fault.New(fault.Failed, CodeBadReply, message,
			"set SPRITES_API_URL to the API's own address: redirects are not followed, so that the token goes nowhere else")
	}
	return f
}

// excerpt shortens the service's text for a message, and removes the token from it.
func (c *Client) excerpt(text string) string {
	if c.token != "" {
		text = strings.ReplaceAll(text, c.token, "[token]")
	}
	return fmt.Sprintf("%.300s", strings.TrimSpace(text))
}

func badReply(r request, cause error) error {
	return fault.Transient(CodeBadReply, "cannot "+r.action+": the reply makes no sense",
		"check SPRITES_API_URL, then "+runAgain).Because(cause)
}

func retryAfter(header string) time.Duration {
	if date, err := http.ParseTime(header); err == nil {
		return time.Until(date)
	}
	n, _ := strconv.Atoi(header)
	return seconds(float64(n))
}

func seconds(n float64) time.Duration {
	const day = 24 * 60 * 60
	return time.Duration(min(max(n, 0), day) * float64(time.Second))
}
