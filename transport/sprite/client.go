// Package sprite is a client for Fly.io Sprites: their lifecycle, policies and
// checkpoints over REST, and commands over WebSocket as a transport.Transport.
//
// The token and the address come from [Options], or else from SPRITES_TOKEN or
// SPRITE_TOKEN and SPRITES_API_URL, never from a file. With no token, every operation goes
// through the logged-in sprite CLI. Errors are *transport.Error.
//
// The package was written from Fly's documentation and SDKs and is tested
// against a simulator. SOW_TEST_LIVE_SPRITES=1 runs its transport suite against
// a real account.
package sprite

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sow/sow/internal/base/fault"
)

// Defaults for Options.
const (
	DefaultRequestTimeout        = 120 * time.Second
	DefaultWakeTimeout           = 120 * time.Second
	DefaultMaxRunAfterDisconnect = 10 * time.Second
)

// Home is the home directory of a Sprite's user.
const Home = "/home/sprite"

const defaultURL = "https://api.sprites.dev"

// Options configures a Client. Zero values choose the defaults.
type Options struct {
	// RequestTimeout bounds one request, and each silence in a progress stream.
	RequestTimeout time.Duration
	// WakeTimeout bounds the retries while a Sprite wakes or a rate limit lasts.
	WakeTimeout time.Duration
	// MaxRunAfterDisconnect is how long a command outlives its connection. Nil
	// means the default, and zero no limit. The CLI has no such setting.
	MaxRunAfterDisconnect *time.Duration
	// CLI is the absolute path of the sprite program, for use with no token.
	// Empty means the one on PATH.
	CLI string
	// Token and APIURL, if set, replace SPRITES_TOKEN and SPRITES_API_URL.
	Token, APIURL string
	// Getenv reads the environment. Nil means os.Getenv.
	Getenv func(key string) string
}

// Client talks to one Sprites organization. It is safe for concurrent use.
type Client struct {
	opts   Options
	maxRun time.Duration
	base   string
	token  string
	cli    string
	header http.Header
	http   *http.Client
	// tag marks this client's commands in the list of sessions.
	tag string
	// sessions has the key of each command that runs over a socket, and cliCommands counts those that the CLI runs.
	sessions    sync.Map
	cliCommands atomic.Int32
}

// New returns a client. It does not touch the network.
func New(opts Options) (*Client, error) {
	maxRun := *cmp.Or(opts.MaxRunAfterDisconnect, new(DefaultMaxRunAfterDisconnect))
	if min(opts.RequestTimeout, opts.WakeTimeout, maxRun) < 0 {
		return nil, fault.New(fault.Usage, "bad_timeout", "a Sprites timeout is negative", "give a positive duration, such as 120s")
	}
	opts.RequestTimeout = cmp.Or(opts.RequestTimeout, DefaultRequestTimeout)
	opts.WakeTimeout = cmp.Or(opts.WakeTimeout, DefaultWakeTimeout)
	if opts.Getenv == nil {
		opts.Getenv = os.Getenv
	}
	env := func(key string) string { return strings.TrimSpace(opts.Getenv(key)) }
	base, err := parseBase(cmp.Or(strings.TrimSpace(opts.APIURL), env("SPRITES_API_URL"), defaultURL))
	if err != nil {
		return nil, err
	}
	if err := checkCLIPath(opts.CLI); err != nil {
		return nil, err
	}
	c := &Client{
		opts: opts, maxRun: maxRun, base: base, tag: "sow-" + rand.Text(),
		token:  cmp.Or(strings.TrimSpace(opts.Token), env("SPRITES_TOKEN"), env("SPRITE_TOKEN")),
		header: http.Header{"User-Agent": {"sow"}},
		http:   &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }},
	}
	if agent := env("FLY_INVOKED_BY"); agent != "" && headerSafe(agent) {
		c.header.Set("Fly-Client-Interactive", "false")
		c.header.Set("Fly-Client-Agent", agent)
		c.header.Set("Fly-Client-Agent-Source", "env:FLY_INVOKED_BY")
	}
	switch {
	case c.token == "":
		if c.cli, err = findCLI(opts.CLI); err != nil {
			return nil, err
		}
		c.http.Transport = cliRoundTripper{c}
	case !headerSafe(c.token):
		return nil, fault.New(fault.Usage, CodeUnauthorized, "the Sprites token holds a line break or another character that no token has",
			"copy the token into SPRITES_TOKEN again")
	default:
		c.header.Set("Authorization", "Bearer "+c.token)
		// An idle connection can keep a Sprite awake, and billed.
		c.http.Transport = &http.Transport{Proxy: http.ProxyFromEnvironment, IdleConnTimeout: 2 * time.Second}
	}
	return c, nil
}

// CLI returns the path of the sprite program in use, or "" if the client has a token.
func (c *Client) CLI() string { return c.cli }

func headerSafe(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r < ' ' || r > '~' })
}

// parseBase never quotes the address, which may hold a password.
func parseBase(address string) (string, error) {
	bad := func(why string) error {
		return fault.New(fault.Usage, "bad_api_url", "SPRITES_API_URL "+why, "unset it, or set it to an address such as "+defaultURL)
	}
	u, err := url.Parse(address)
	if err != nil || u.Hostname() == "" || u.Scheme != "https" && u.Scheme != "http" {
		return "", bad("is not an http or https URL")
	}
	if u.User != nil || strings.ContainsAny(address, "?#") {
		return "", bad("must not have credentials, a query or a fragment")
	}
	if ip, _ := netip.ParseAddr(u.Hostname()); u.Scheme == "http" && !ip.IsLoopback() && u.Hostname() != "localhost" {
		return "", bad("would send the token unencrypted: plain http is for loopback only")
	}
	return strings.TrimRight(u.String(), "/"), nil
}

// MaxNameLength is the length of the longest Sprite name.
const MaxNameLength = 55

var validName = regexp.MustCompile(`^[a-z0-9][a-z0-9-]+[a-z0-9]$`)

// ValidateName reports whether the service would accept name.
func ValidateName(name string) error {
	if len(name) <= MaxNameLength && validName.MatchString(name) {
		return nil
	}
	return fault.New(fault.Usage, "bad_sprite_name", fmt.Sprintf("%.80q is not a Sprite name", name),
		"use 3 to 55 lowercase letters, digits and hyphens, with no hyphen at either end")
}
