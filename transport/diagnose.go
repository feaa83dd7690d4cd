package transport

import (
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"slices"
	"strings"
	"syscall"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
)

// symptom is a way in which a client program says that it never ran the
// script. In message and next, {name} is the host, container or pod, {client}
// the program, and {ssh} the command that logs in.
type symptom struct {
	signs         []string
	code          string
	message, next string
	retryable     bool
}

var sshSymptoms = []symptom{
	{signs: []string{"Host key verification failed"}, code: "host_key",
		message: "ssh does not trust the host key of {name}",
		next:    "run `{ssh}` and check the key that it shows"},
	{signs: []string{"Permission denied (", "Too many authentication failures"}, code: "no_access",
		message: "{name} refused the login",
		next:    "check the user name and key until `{ssh}` logs in; `ssh-copy-id` installs a key"},
	{signs: []string{"Could not resolve hostname"}, code: "unknown_host",
		message: "the host {name} is not known",
		next:    "check its spelling, your network and ~/.ssh/config; start a local directory with ./"},
	{signs: []string{"ssh: connect to host", "kex_exchange_identification", "banner exchange",
		"stdio forwarding failed", "Connection closed by", "Connection reset by"},
		code: "unreachable", retryable: true,
		message: "cannot connect to {name}",
		next:    "check that it is up and that `{ssh}` logs in, then run the same command again"},
	{signs: []string{"bad configuration options", "Bad owner or permissions", "Can't open user config file"}, code: "ssh_config",
		message: "ssh rejects its configuration",
		next:    "fix the file that it names"},
}

var noShell = symptom{signs: []string{"executable file not found", "executable file `sh` not found"}, code: "no_shell",
	message: "{name} has no sh",
	next:    "use an image that has sh and gzip; busybox is enough"}

var containerSymptoms = []symptom{
	{signs: []string{"No such container", "no such container"}, code: "no_container",
		message: "there is no container {name}",
		next:    "find its name with `{client} ps --all`"},
	{signs: []string{" is not running", " is paused", "only create exec sessions on running containers"}, code: "not_running",
		message: "the container {name} is not running",
		next:    "start it with `{client} start {name}`, or unpause it"},
	{signs: []string{"permission denied while trying to connect"}, code: "no_access",
		message: "this user may not use {client}",
		next:    "get access to its socket, until `{client} ps` works"},
	{signs: []string{"Cannot connect to the Docker daemon", "failed to connect to the docker API",
		"Cannot connect to Podman", "error during connect"},
		code: "unreachable", retryable: true,
		message: "cannot reach the {client} engine",
		next:    "start it, check that `{client} ps` works, then run the same command again"},
	noShell,
}

var podSymptoms = []symptom{
	{signs: []string{"Error from server (NotFound)"}, code: "no_container",
		message: "there is no pod {name}",
		next:    "find it with `kubectl get pods --all-namespaces`, and write k8s://NAMESPACE:POD/PATH"},
	{signs: []string{"container not found", "cannot exec into a container in a completed pod", "does not have a host assigned"},
		code:    "not_running",
		message: "the pod {name} is not running",
		next:    "see why with `kubectl describe pod {name}`"},
	{signs: []string{"Error from server (Forbidden)", "You must be logged in to the server"}, code: "no_access",
		message: "the cluster refused to run a command in {name}",
		next:    "log in, and check `kubectl auth can-i create pods --subresource=exec`"},
	{signs: []string{"Unable to connect to the server", "The connection to the server"}, code: "unreachable", retryable: true,
		message: "cannot reach the cluster",
		next:    "check `kubectl cluster-info`, then run the same command again"},
	noShell,
}

// sshFailed is the status with which ssh reports its own errors.
const sshFailed = 255

// diagnose tells the client's own failures from the script's.
func (c client) diagnose(exit *ExitError) error {
	var symptoms []symptom
	switch kind := c.target.Kind; {
	case kind == SSH && exit.Code == sshFailed:
		symptoms = sshSymptoms
	case kind == Docker || kind == Podman:
		symptoms = containerSymptoms
	case kind == Kubernetes:
		symptoms = podSymptoms
	}
	lines := strings.Split(exit.Stderr, "\n")
	for _, s := range symptoms {
		for _, line := range lines {
			if slices.ContainsFunc(s.signs, func(sign string) bool { return strings.Contains(line, sign) }) {
				return c.describe(s).Because(errors.New(strings.TrimSpace(line)))
			}
		}
	}
	return exit
}

func (c client) describe(s symptom) *Error {
	login := []string{"ssh"}
	for _, word := range sshDestination(c.target) {
		login = append(login, quote.Shell(word))
	}
	fill := strings.NewReplacer("{name}", c.target.Host, "{client}", c.program, "{ssh}", strings.Join(login, " "))
	e := fault.New(fault.Failed, s.code, fill.Replace(s.message), fill.Replace(s.next))
	e.Retryable = s.retryable
	return e
}

func (c client) cannotStart(err error) error {
	switch {
	case errors.Is(err, exec.ErrNotFound), errors.Is(err, fs.ErrNotExist):
		return fault.New(fault.Failed, "missing_program",
			fmt.Sprintf("this target needs %s, which is not installed", quote.Name(c.program)), "install it, or put it on PATH")
	case errors.Is(err, syscall.E2BIG):
		return fault.New(fault.Usage, "bad_command", "the command is too long", "send large data on standard input")
	}
	return fault.From(err)
}
