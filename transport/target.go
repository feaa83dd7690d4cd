package transport

import (
	"cmp"
	"fmt"
	"net/netip"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/sow/sow/internal/base/fault"
)

// Kind is a way to reach a target. Its value is the scheme of the target's URL.
type Kind string

// The kinds of target.
const (
	Local      Kind = "local"
	SSH        Kind = "ssh"
	Docker     Kind = "docker"
	Podman     Kind = "podman"
	Kubernetes Kind = "k8s"
	Sprite     Kind = "sprite"
	// Custom is a place that only the caller's own [Transport] reaches. Its host is just a label.
	Custom Kind = "sandbox"
)

// Target is a directory and the place where it is.
type Target struct {
	Kind Kind
	// User is the account on an ssh host or in a Docker or Podman container.
	// Empty means the default.
	User string
	// Host names the ssh host (IPv6 without brackets), container, pod or Sprite.
	Host string
	// Port is the ssh port, or 0 for the default.
	Port int
	// Namespace is the pod's namespace, or empty for the current one.
	Namespace string
	// Path is absolute for Local. Elsewhere it may also start with "~/" or be
	// relative, which both mean the remote home. It is empty only for a Sprite.
	Path string
}

const (
	maxTarget   = 4096
	targetForms = "write the target as ./DIR, [USER@]HOST:PATH, ssh://[USER@]HOST[:PORT]/PATH, " +
		"docker://CONTAINER/PATH, podman://CONTAINER/PATH, k8s://[NAMESPACE:]POD/PATH or sprite://NAME"
)

var (
	urlPattern  = regexp.MustCompile(`(?s)^([A-Za-z][A-Za-z0-9+.-]*)://([^/]*)(.*)$`)
	scpPattern  = regexp.MustCompile(`(?s)^((?:[^/:]*@)?(?:\[[^/\]]*\]|[^/:\[]*)):(.*)$`)
	scpPassword = regexp.MustCompile(`^[^/:@\[]*:[^/]*@[^/]*:`)
	// Names reach other programs' command lines, and shells by way of ProxyCommand.
	namePattern = regexp.MustCompile(`^[\pL\pN_][\pL\pN_.+-]*$`)
	userPattern = regexp.MustCompile(`^[\pL\pN_][\pL\pN_.+=,@\\-]*$`)
)

// ParseTarget reads a target in one of these forms:
//
//	/path  ./path  ../path
//	[user@]host:path
//	ssh://[user@]host[:port]/path
//	docker://[user@]container/path
//	podman://[user@]container/path
//	k8s://[namespace:]pod/path
//	sprite://name[/path]
//	sandbox://label/path
//
// An IPv6 address goes in brackets. A URL's path is absolute unless it starts
// with /~/, and is taken as written, with no percent-decoding. Errors are
// *Error values, and never repeat text that may hold a password.
func ParseTarget(s string) (Target, error) {
	s = strings.TrimSpace(s)
	switch {
	case s == "":
		return Target{}, badTarget("the target is empty", targetForms)
	case len(s) > maxTarget:
		return Target{}, badTarget(fmt.Sprintf("the target is longer than %d bytes", maxTarget), "choose a shorter path")
	case !utf8.ValidString(s) || strings.ContainsFunc(s, unicode.IsControl):
		return Target{}, badTarget("the target holds a control character or invalid UTF-8", targetForms)
	}
	if first, _, _ := strings.Cut(s, "/"); first == "" || first == "." || first == ".." {
		path, err := filepath.Abs(s)
		return Target{Kind: Local, Path: path}, fault.Typed(err)
	}
	if m := urlPattern.FindStringSubmatch(s); m != nil {
		return parseURL(Kind(strings.ToLower(m[1])), m[2], m[3])
	}
	if m := scpPattern.FindStringSubmatch(s); m != nil {
		if scpPassword.MatchString(s) {
			return Target{}, passwordInTarget()
		}
		t := Target{Kind: SSH, Path: m[2]}
		t.User, t.Host = cutUser(m[1])
		t.Host = unbracket(t.Host)
		return t.checked()
	}
	return Target{}, badTarget("the target is neither a local path nor a remote one",
		"start a local directory with ./ or /, or "+targetForms)
}

func parseURL(kind Kind, authority, path string) (Target, error) {
	t := Target{Kind: kind, Path: path}
	if path == "/~" || strings.HasPrefix(path, "/~/") {
		t.Path = path[1:]
	}
	if t.User, t.Host = cutUser(authority); strings.Contains(t.User, ":") {
		return Target{}, passwordInTarget()
	}
	switch kind {
	case SSH:
		if i := strings.LastIndexByte(t.Host, ':'); i > strings.LastIndexByte(t.Host, ']') {
			port, err := strconv.ParseUint(t.Host[i+1:], 10, 16)
			if err != nil || port == 0 {
				return Target{}, badTarget("the target's port is not a number from 1 to 65535",
					"write ssh://HOST:PORT/PATH, or HOST:PATH with no scheme; IPv6 addresses go in brackets")
			}
			t.Host, t.Port = t.Host[:i], int(port)
		}
		t.Host = unbracket(t.Host)
	case Kubernetes:
		if namespace, pod, ok := strings.Cut(t.Host, ":"); ok {
			t.Namespace, t.Host = namespace, pod
		}
	case Docker, Podman, Custom:
	case Sprite:
		if t.Path == "/" {
			t.Path = ""
		}
	default:
		return Target{}, badTarget(fmt.Sprintf("sow has no %.40s:// targets", kind), targetForms)
	}
	return t.checked()
}

func cutUser(authority string) (user, host string) {
	i := strings.LastIndexByte(authority, '@')
	return authority[:max(i, 0)], authority[i+1:]
}

func unbracket(host string) string {
	if strings.HasPrefix(host, "[") && strings.HasSuffix(host, "]") {
		return host[1 : len(host)-1]
	}
	return host
}

func (t Target) checked() (Target, error) {
	if err := t.checkPlace(); err != nil {
		return Target{}, err
	}
	if t.Path == "" && t.Kind != Sprite {
		t.Path = "~/workspace"
		return Target{}, badTarget("the target names no directory", "add one, as in "+t.String())
	}
	if first, _, _ := strings.Cut(t.Path, "/"); len(first) > 1 && first[0] == '~' {
		return Target{}, badTarget("the target's path starts with another user's ~",
			"write the full path, or ~/ for the login's own home")
	}
	return t, nil
}

// checkPlace refuses names that another program could take for options or syntax.
func (t Target) checkPlace() error {
	const plain = "start it with a letter or a digit, and use no spaces or shell syntax; "
	switch {
	case t.Host == "":
		return badTarget("the target names no host, container, pod or Sprite", targetForms)
	case !namePattern.MatchString(t.Host) && (t.Kind != SSH || !isIPv6(t.Host)):
		return badTarget("the target's host, container, pod or Sprite name is not valid", plain+targetForms)
	case t.Namespace != "" && !namePattern.MatchString(t.Namespace):
		return badTarget("the target's namespace is not valid", plain+targetForms)
	case t.User != "" && (t.Kind == Kubernetes || t.Kind == Sprite):
		return badTarget(fmt.Sprintf("a %s:// target takes no user", t.Kind), "remove the part up to the @")
	case t.User != "" && !userPattern.MatchString(t.User):
		return badTarget("the target's user name is not valid", plain+targetForms)
	}
	return nil
}

func isIPv6(host string) bool {
	addr, err := netip.ParseAddr(host)
	return err == nil && addr.Is6() && namePattern.MatchString(cmp.Or(addr.Zone(), "0"))
}

// String returns a form from which ParseTarget gives t back.
func (t Target) String() string {
	if t.Kind == Local {
		if strings.TrimSpace(t.Path) != t.Path {
			return t.Path + "/" // ParseTarget would trim the name's own spaces.
		}
		return t.Path
	}
	place := t.Host
	if strings.Contains(place, ":") {
		place = "[" + place + "]"
	}
	if t.Namespace != "" {
		place = t.Namespace + ":" + place
	}
	if t.User != "" {
		place = t.User + "@" + place
	}
	if t.Port != 0 {
		place += ":" + strconv.Itoa(t.Port)
	} else if short := place + ":" + t.Path; t.Kind == SSH && !urlPattern.MatchString(short) {
		return short
	}
	switch {
	case t.Path == "" || t.Path[0] == '/':
	case t.Path == "~" || strings.HasPrefix(t.Path, "~/"):
		place += "/"
	default:
		place += "/~/"
	}
	return string(t.Kind) + "://" + place + t.Path
}

func badTarget(message, next string) error {
	return fault.New(fault.Usage, "bad_target", message, next)
}

func passwordInTarget() error {
	return badTarget("the target holds a password, which would show in process lists and saved state",
		"remove it, and log in with a key or at ssh's own prompt")
}
