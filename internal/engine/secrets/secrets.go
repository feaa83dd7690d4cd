// Package secrets sends the files that --secret names. They travel beside the
// sync, so no manifest or store has them, and the host keeps only their hashes.
package secrets

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/copy/delta"
	"github.com/sow/sow/internal/engine/report"
	"github.com/sow/sow/internal/remote/client"
	"github.com/sow/sow/internal/remote/protocol"
	"github.com/sow/sow/internal/state/journal"
	"github.com/sow/sow/internal/state/registry"
	"github.com/sow/sow/link"
	"github.com/sow/sow/manifest"
)

// Sender serves one operation.
type Sender struct {
	Link     *registry.Link
	Baseline *journal.Journal
	Remote   *client.Remote
	// places is nil until the remote has answered.
	places protocol.Places
}

func (v *Sender) list() []link.Secret { return v.Link.Settings.Secrets }

// Greet is [client.Remote.Ask], and if a greeting is due, learns about the secrets in the same round trip.
func (v *Sender) Greet(ctx context.Context) error {
	if asked, err := v.Remote.Ask(ctx); err != nil || !asked || len(v.list()) == 0 {
		return err
	}
	defer v.Remote.Interruptible(ctx)()
	return v.ask(func() error {
		_, err := v.Remote.Greet(ctx)
		return err
	})
}

// ask learns what the remote has. earlier takes the answers that come first.
func (v *Sender) ask(earlier func() error) error {
	if v.places != nil || len(v.list()) == 0 {
		return nil
	}
	var request protocol.Secrets
	for _, secret := range v.list() {
		request.Paths = append(request.Paths, secret.Remote)
	}
	err := v.Remote.Peer().Put(protocol.KindSecrets, &request)
	if err == nil && earlier != nil {
		err = earlier()
	}
	if err == nil {
		err = v.Remote.Peer().Get(protocol.KindSecrets, &v.places)
	}
	if err == nil && len(v.places) != len(request.Paths) {
		err = delta.Violation(fmt.Errorf("%d places for %d secrets", len(v.places), len(request.Paths)))
	}
	return err
}

// Guess adds to result the secrets that changed since they were sent, or with fresh, all. It does not ask the remote.
func (v *Sender) Guess(result *report.Draft, fresh bool) {
	for _, secret := range v.list() {
		var place protocol.Place
		if sent := v.sent(secret); len(sent) > 0 && !fresh {
			place.Hash = sent[len(sent)-1]
		}
		if _, due := v.decide(secret, place, result); due {
			recordSecret(secret, place, result)
		}
	}
}

// Preview adds to result what [Sender.Send] would do.
func (v *Sender) Preview(result *report.Draft) error {
	if err := v.ask(nil); err != nil {
		return err
	}
	for i, secret := range v.list() {
		if _, due := v.decide(secret, v.places[i], result); due {
			recordSecret(secret, v.places[i], result)
		}
	}
	return nil
}

// Send gives the remote the secrets that it lacks. It replaces only versions that it sent itself.
func (v *Sender) Send(result *report.Draft) error {
	if err := v.ask(nil); err != nil {
		return err
	}
	for i, secret := range v.list() {
		place := v.places[i]
		content, due := v.decide(secret, place, result)
		if hash := manifest.Sum(content); due || content != nil && hash == place.Hash {
			// First, so that a kill cannot leave a version there that reads as the remote's own.
			if err := v.remember(secret, hash); err != nil {
				return err
			}
		}
		if !due {
			continue
		}
		request := protocol.Write{Path: secret.Remote, Secret: true, Conditional: true, Old: place.Hash}
		if _, _, err := v.Remote.Peer().WriteFile(request, bytes.NewReader(content)); err != nil {
			e := fault.From(err)
			return &fault.Error{
				Class: fault.Failed, Code: "secret_not_sent", Message: "the files were pushed, but not the secret " + quote.Name(secret.Remote),
				Next: "fix the cause, then run `sow push`", Retryable: e.Retryable, Err: err,
			}
		}
		recordSecret(secret, place, result)
	}
	return nil
}

// decide returns a secret's content, and whether it is to be sent. If something keeps it back, result says what.
func (v *Sender) decide(secret link.Secret, place protocol.Place, result *report.Draft) (content []byte, due bool) {
	name, sent := quote.Name(secret.Remote), v.sent(secret)
	note := func(code, message, next string, pending bool) {
		result.Notes = append(result.Notes, link.Note{Code: code, Message: message, Next: next, Pending: pending})
	}
	content, err := readSecret(secret.Local)
	hash := manifest.Sum(content)
	remove := "-- rm -- " + quote.Shell(secret.Remote)
	if rest, ok := strings.CutPrefix(secret.Remote, "~/"); ok {
		remove = "--dir '~' -- rm -- " + quote.Shell(rest)
	}
	replace := "to replace it, run `sow exec --no-push " + remove + "`, then `sow push`"
	switch {
	case err != nil:
		drop := "sow link edit " + v.Link.Name + " --remove --secret " + quote.Word(secret.Local)
		note("secret_unreadable", "the secret "+name+" was not sent: "+err.Error(), "put the file back, or stop sending it with `"+drop+"`",
			place.Hash.IsZero() || !errors.Is(err, fs.ErrNotExist))
	case place.Obstacle != "":
		note("secret_blocked", "the secret "+name+" cannot be written on the remote: "+place.Obstacle, "clear that path, or give --secret another", true)
	case place.Hash == hash:
		due = place.Exposed
	case place.Hash.IsZero() || slices.Contains(sent, place.Hash) || place.Hash == v.Baseline.Tree.At(secret.Remote).Hash:
		due = true
	case len(sent) > 0 && sent[len(sent)-1] == hash:
		note("secret_edited", "the secret "+name+" was edited on the remote, and stays as it is there", replace, false)
	default:
		note("secret_conflict", "the secret "+name+" was not sent, since the remote has a version of its own", replace, true)
	}
	return content, due
}

// readSecret returns nil with an error, and only then.
func readSecret(path string) ([]byte, error) {
	const limit = 64 << 20
	if info, err := os.Stat(path); err == nil && (!info.Mode().IsRegular() || info.Size() > limit) {
		return nil, errors.New(quote.Name(path) + " is not a regular file of up to 64 MiB")
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return content, nil
}

func recordSecret(secret link.Secret, place protocol.Place, result *report.Draft) {
	if result.Seeded && !result.DryRun {
		result.Note("secret_sent", "sent the secret "+quote.Name(secret.Remote), "")
		return
	}
	action, count := link.Modified, &result.Modified
	if place.Hash.IsZero() {
		action, count = link.Added, &result.Added
	}
	*count++
	result.Changes = append(result.Changes, link.Change{Path: link.Path(secret.Remote), Action: action, Type: "secret"})
}

// sent returns the versions of a secret that the remote was given, oldest first. A restore may bring any of them back.
func (v *Sender) sent(secret link.Secret) (hashes []manifest.Hash) {
	for _, sent := range v.Link.Sent {
		if sent.Remote == secret.Remote {
			hashes = append(hashes, sent.Hash)
		}
	}
	return hashes
}

func (v *Sender) remember(secret link.Secret, hash manifest.Hash) error {
	const versions = 256
	l, sent := v.Link, v.sent(secret)
	if len(sent) > 0 && sent[len(sent)-1] == hash {
		return nil
	}
	l.Sent = slices.DeleteFunc(l.Sent, func(old registry.SentSecret) bool {
		return old.Remote == secret.Remote && (old.Hash == hash || len(sent) >= versions && old.Hash == sent[0])
	})
	l.Sent = append(l.Sent, registry.SentSecret{Remote: secret.Remote, Hash: hash})
	return l.Save()
}

// Unlisted returns home less the secrets, which do not stay there.
func (v *Sender) Unlisted(home link.Home) link.Home {
	isSecret := func(path link.Path) bool {
		return slices.ContainsFunc(v.list(), func(s link.Secret) bool { return s.Local == filepath.Join(v.Link.Root, string(path)) })
	}
	home.Ignored, home.Withheld = slices.DeleteFunc(home.Ignored, isSecret), slices.DeleteFunc(home.Withheld, isSecret)
	return home
}
