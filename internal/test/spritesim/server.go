// Package spritesim simulates the Fly.io Sprites API on loopback, with real
// processes, checkpoints, sleep, and a switch for each fault that users of the
// service have reported.
//
// Each Sprite has its own /home/sprite and its own process table. The rest of
// the file system and the network are the host's, so a simulated Sprite is not
// a sandbox. The network policy is evaluated by [Server.Resolves], but not enforced.
//
// A Sprite's first process is the running executable itself, which this
// package takes over during initialisation. It runs on Linux only.
package spritesim

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/sow/sow/internal/base/fault"
)

// Options configures a Server. The zero value is a faultless service on a free port.
type Options struct {
	// Dir holds the Sprites and outlives the server. Empty means a temporary directory.
	Dir string
	// Listen is a loopback IP address and a port.
	Listen string
	// IdleAfter is how long an unused Sprite stays running. Zero means 30 s.
	IdleAfter time.Duration
	Faults    Faults
	Userland  Userland
}

// Server is a running simulator.
type Server struct {
	// URL and Token are the values for SPRITES_API_URL and SPRITES_TOKEN.
	URL, Token string

	dir       string
	temporary bool
	idleAfter time.Duration
	tools     map[string]string
	http      *http.Server
	routes    *http.ServeMux
	cancel    context.CancelFunc
	work      sync.WaitGroup

	mu       sync.Mutex
	closed   bool
	sprites  map[string]*sprite
	faults   Faults
	hook     Hook
	requests int
	execs    int
	restores int
}

// CodeUnsupported is the fault code of Start on a system that cannot run Sprites.
const CodeUnsupported = "simulator_unsupported"

// Start serves the API until Close.
func Start(opts Options) (_ *Server, err error) {
	address, err := netip.ParseAddrPort(cmp.Or(opts.Listen, "127.0.0.1:0"))
	if err != nil || !address.Addr().IsLoopback() {
		return nil, fault.New(fault.Usage, "bad_listen_address",
			fmt.Sprintf("%q is not a loopback IP address and port", opts.Listen),
			"listen on an address such as 127.0.0.1:8080: the simulator runs commands as you")
	}
	s := &Server{
		Token:     "sim-" + rand.Text(),
		temporary: opts.Dir == "",
		idleAfter: cmp.Or(opts.IdleAfter, 30*time.Second),
		sprites:   map[string]*sprite{},
		faults:    opts.Faults,
	}
	if s.tools, err = opts.Userland.tools(); err != nil {
		return nil, fault.New(fault.Failed, CodeUnsupported, "cannot give Sprites that userland",
			"choose uutils or busybox, and install Debian's rust-coreutils or busybox").Because(err)
	}
	if s.temporary {
		if opts.Dir, err = os.MkdirTemp("", "sprite-sim-"); err != nil {
			return nil, err
		}
		defer func() {
			if err != nil {
				_ = removeTree(opts.Dir)
			}
		}()
	}
	if s.dir, err = filepath.Abs(opts.Dir); err != nil {
		return nil, err
	}
	if err := s.probe(); err != nil {
		return nil, err
	}
	if err := s.load(); err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", address.String())
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	s.URL, s.cancel, s.routes = "http://"+listener.Addr().String(), cancel, s.newRoutes()
	s.http = &http.Server{
		Handler:     http.HandlerFunc(s.serve),
		BaseContext: func(net.Listener) context.Context { return ctx },
	}
	s.work.Go(func() { _ = s.http.Serve(listener) })
	return s, nil
}

// probe boots a throwaway machine, so that an unfit system is named at the start.
func (s *Server) probe() error {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return err
	}
	dir, err := os.MkdirTemp(s.dir, "probe-")
	if err != nil {
		return err
	}
	defer func() { _ = removeTree(dir) }()
	if err := disk(dir).format(); err != nil {
		return err
	}
	m, err := boot(disk(dir))
	if err != nil {
		return fault.New(fault.Failed, CodeUnsupported, "cannot run a simulated Sprite here",
			"run it on Linux, as root or with unprivileged user namespaces allowed").Because(err)
	}
	m.halt()
	return nil
}

// Close ends every process of every Sprite and stops serving.
func (s *Server) Close() error {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	s.cancel()
	err := s.http.Close()
	for _, sp := range s.all() {
		sp.retire()
	}
	s.work.Wait()
	if s.temporary {
		err = errors.Join(err, removeTree(s.dir))
	}
	return err
}

// Getenv is an environment that holds only this server's address and token.
func (s *Server) Getenv(key string) string {
	return map[string]string{"SPRITES_API_URL": s.URL, "SPRITES_TOKEN": s.Token}[key]
}

// Home returns the host directory that the named Sprite sees as /home/sprite.
func (s *Server) Home(name string) string { return s.disk(name).home() }

// Sleep pauses the named Sprite at once, dropping its connections. A warm
// Sprite keeps its processes and a cold one loses them.
func (s *Server) Sleep(name string, cold bool) {
	if sp := s.find(name); sp != nil {
		sp.sleep(cold)
	}
}

func (s *Server) newRoutes() *http.ServeMux {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/sprites", s.create)
	mux.HandleFunc("GET /v1/sprites", s.list)
	const one = " /v1/sprites/{name}"
	for pattern, handle := range map[string]spriteHandler{
		"GET" + one:                                s.get,
		"PUT" + one:                                s.update,
		"DELETE" + one:                             s.destroy,
		"GET" + one + "/policy/{kind}":             s.awake(getPolicy),
		"POST" + one + "/policy/{kind}":            s.awake(setPolicy),
		"GET" + one + "/exec":                      s.awake(s.exec),
		"POST" + one + "/checkpoint":               s.awake(s.checkpoint),
		"GET" + one + "/checkpoints":               s.awake(s.listCheckpoints),
		"DELETE" + one + "/checkpoints/{id}":       s.awake(deleteCheckpoint),
		"POST" + one + "/checkpoints/{id}/restore": s.awake(s.restore),
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if sp := s.find(r.PathValue("name")); sp != nil {
				handle(w, r, sp)
			} else {
				replyError(w, http.StatusNotFound, "sprite not found")
			}
		})
	}
	return mux
}

type spriteHandler func(http.ResponseWriter, *http.Request, *sprite)

// awake wakes the Sprite before it lets a request through.
func (s *Server) awake(next spriteHandler) spriteHandler {
	return func(w http.ResponseWriter, r *http.Request, sp *sprite) {
		if sp.wake(s.has(SlowWake)) {
			next(w, r, sp)
		} else {
			reply(w, http.StatusServiceUnavailable, problem{Error: "sprite_starting", RetryAfter: 1})
		}
	}
}

const maxURL = 40 << 10

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	if s.closed {
		s.mu.Unlock()
		panic(http.ErrAbortHandler)
	}
	s.work.Add(1)
	defer s.work.Done()
	s.requests++
	n, hook := s.requests, s.hook
	s.mu.Unlock()

	action := Pass
	if hook != nil {
		action = hook(Request{N: n, Method: r.Method, URL: r.URL, Header: r.Header})
	}
	switch {
	case subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+s.Token)) != 1:
		replyError(w, http.StatusUnauthorized, "authentication failed")
	case len(r.RequestURI) > maxURL:
		replyError(w, http.StatusRequestURITooLong, "URI too long")
	case s.has(RateLimit) && n%rateLimitEvery == 0:
		w.Header().Set("Retry-After", "1")
		reply(w, http.StatusTooManyRequests, problem{Error: "concurrent_sprite_limit_exceeded", Message: "too many requests", RetryAfter: 1})
	default:
		action.apply(s.routes, w, r)
	}
}

type problem struct {
	Error      string `json:"error"`
	Message    string `json:"message,omitempty"`
	RetryAfter int    `json:"retry_after_seconds,omitempty"`
}

func reply[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

func replyError(w http.ResponseWriter, status int, text string) {
	reply(w, status, problem{Error: text})
}

// replyDone answers a request that has no result.
func replyDone(w http.ResponseWriter, err error) {
	if err != nil {
		replyError(w, http.StatusInternalServerError, err.Error())
		return
	}
	w.WriteHeader(http.StatusNoContent)
}

// decode reads the request's JSON body, or answers 400 and reports false.
func decode[T any](w http.ResponseWriter, r *http.Request, into *T) bool {
	err := json.NewDecoder(http.MaxBytesReader(w, r.Body, 1<<20)).Decode(into)
	if err != nil {
		replyError(w, http.StatusBadRequest, "invalid JSON: "+err.Error())
	}
	return err == nil
}
