package seed

import (
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/engine/report"
	"github.com/sow/sow/internal/engine/session"
	"github.com/sow/sow/internal/state/registry"
	"github.com/sow/sow/link"
	"github.com/sow/sow/transport"
)

// firstRun is a seed with all its steps: machine, files, setup,
// checkpoint, secrets. Each step looks at the remote to see whether it is due,
// so that a run can be killed anywhere.
type firstRun struct {
	// Snapshot is read again after each step that may change the link.
	session.Snapshot
	session *session.Session
	link    *Link
	options Options
	// checkpointer is set if a first-run checkpoint is wanted.
	checkpointer transport.Checkpointer
	// done has what the steps other than the copy did, and their notes.
	done report.Draft
}

func (f *firstRun) run(ctx context.Context) (*Result, error) {
	start := time.Now()
	var result *Result
	err := f.session.Use(ctx, func(ctx context.Context) (err error) {
		result, err = f.steps(ctx)
		return err
	})
	if result == nil {
		result = &report.New(f.link.Name(), f.link.Target()).Result
	}
	result.FirstRun, result.Notes = f.done.FirstRun, append(result.Notes, f.done.Notes...)
	result.Seconds = time.Since(start).Seconds()
	return result, err
}

func (f *firstRun) steps(ctx context.Context) (*Result, error) {
	if err := f.check(); err != nil {
		return nil, err
	}
	if !f.options.DryRun {
		unlock, err := f.session.LockFirstRun(ctx)
		if err != nil {
			return nil, err
		}
		defer unlock()
		if err := f.reload(); err != nil {
			return nil, err
		}
	}
	provision, err := f.provision(ctx)
	if provision.Release != nil {
		defer provision.Release()
	}
	if err != nil {
		return nil, err
	}
	if f.options.DryRun {
		return f.preview(ctx, provision.Missing)
	}
	return f.fill(ctx)
}

func (f *firstRun) reload() (err error) {
	f.Snapshot, err = f.session.Load()
	return err
}

func (f *firstRun) editLink(ctx context.Context, edit func(*registry.Link)) error {
	_, err := f.session.Do(ctx, session.Mode{}, func(_ context.Context, op *session.Operation) error {
		edit(op.Link)
		return op.Link.Save()
	})
	if err != nil {
		return err
	}
	return f.reload()
}

// check finds what is wrong with the request before anything is made.
func (f *firstRun) check() error {
	if err := f.reload(); err != nil {
		return err
	}
	if f.Target.Kind != transport.Sprite && !reflect.ValueOf(f.Link.Settings.Sprite).IsZero() {
		return fault.New(fault.Usage, "not_a_sprite",
			quote.Name(f.Link.Target)+" is not a Sprite, so it can have no Sprite's size, policy or checkpoint",
			"leave out the flags for Sprites, or seed sprite://NAME")
	}
	if f.Link.Stored() {
		return nil
	}
	_, err := f.setup().Environment()
	return err
}

// fill takes the steps that follow once the target can be reached.
func (f *firstRun) fill(ctx context.Context) (*Result, error) {
	files := f.options
	files.holdSecrets = f.checkpointDue()
	files.defersHistory = f.setup().Command != ""
	result, err := run(ctx, f.session, files, true)
	if err == nil {
		err = f.reload()
	}
	if err == nil && f.Link.Retired != 0 {
		err = f.editLink(ctx, func(l *registry.Link) { l.Retired = 0 })
	}
	if err != nil {
		return result, err
	}
	if result.Pending() {
		return result, f.postpone(ctx)
	}
	if err := f.runSetup(ctx, func() error { return f.sendOlderHistory(ctx, result) }); err != nil {
		return result, err
	}
	if err := f.seal(ctx); err != nil || !f.checkpointDue() {
		return result, err
	}
	if err := f.checkpoint(ctx); err != nil || len(f.Link.Settings.Secrets) == 0 {
		return result, err
	}
	secrets, err := run(ctx, f.session, f.options, true)
	if err == nil {
		addTo(result, secrets)
	}
	return result, err
}

// sendOlderHistory sends what the copy left for later, if anything, and counts that in result.
func (f *firstRun) sendOlderHistory(ctx context.Context, result *Result) error {
	if !f.Link.Git.OwesHistory() {
		return nil
	}
	pushed, err := run(ctx, f.session, Options{Yes: f.options.Yes, holdSecrets: f.checkpointDue(), silent: true}, false)
	if err == nil {
		addTo(result, pushed)
	}
	return err
}

// seal makes the top of a read-only copy read-only too. All below it arrived so.
func (f *firstRun) seal(ctx context.Context) error {
	if f.Settings.Access() != link.ReadOnly {
		return nil
	}
	sealed, err := Exec(ctx, f.link, ExecOptions{Args: []string{"chmod", "a-w", "."}})
	if err == nil && sealed.Exit != 0 {
		f.done.Note("top_writable", "the files are read-only, but the directory that holds them cannot be made so",
			"seed a directory that the remote user owns")
	}
	return err
}

// postpone says which steps have to wait for a complete copy.
func (f *firstRun) postpone(ctx context.Context) error {
	const next = "settle the paths above, then run the same command again"
	due, err := f.setupDue(ctx)
	if due {
		f.done.Setup = link.SetupSkipped
		f.done.Note("setup_waits", "the setup command waits until the copy is complete", next)
	}
	if f.checkpointDue() {
		f.done.Note("checkpoint_waits", "the checkpoint, and any secrets, wait until the copy is complete", next)
	}
	return err
}

// addTo counts a later push as part of result.
func addTo(result, later *Result) {
	result.Added, result.Modified, result.Deleted = result.Added+later.Added, result.Modified+later.Modified, result.Deleted+later.Deleted
	result.Bytes, result.Sent, result.Received = result.Bytes+later.Bytes, result.Sent+later.Sent, result.Received+later.Received
	if !result.Seeded {
		result.Changes = append(result.Changes, later.Changes...)
	}
	result.Problems, result.Notes = union(result.Problems, later.Problems), union(result.Notes, later.Notes)
}

func union[T comparable](list, more []T) []T {
	return append(list, slices.DeleteFunc(more, func(item T) bool { return slices.Contains(list, item) })...)
}

// preview reports the steps that are due. For a new link it asks the remote nothing.
func (f *firstRun) preview(ctx context.Context, machineMissing bool) (result *Result, err error) {
	if machineMissing {
		result, err = f.session.Do(ctx, session.Mode{}, func(ctx context.Context, op *session.Operation) error {
			op.Result.DryRun = true
			return (&pusher{Operation: op, Options: f.options}).previewFirst(ctx)
		})
	} else {
		result, err = run(ctx, f.session, f.options, true)
	}
	if err != nil {
		return result, err
	}
	due := f.setup().Command != ""
	if !result.Seeded {
		due, err = f.setupDue(ctx)
	}
	if due {
		f.done.Note("would_run_setup", "would run the setup command: "+f.setup().Command, "")
	}
	if f.checkpointDue() {
		f.done.Note("would_checkpoint", "would take the first-run checkpoint, unless there is one", "")
	}
	f.noteIgnoredSetup()
	return result, err
}
