package session

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/sow/sow/internal/engine/host"
	"github.com/sow/sow/internal/engine/ledger"
	"github.com/sow/sow/internal/engine/report"
	"github.com/sow/sow/internal/engine/secrets"
	"github.com/sow/sow/internal/fs/tree"
	"github.com/sow/sow/internal/git/gitsync"
	"github.com/sow/sow/internal/remote/client"
	"github.com/sow/sow/internal/remote/protocol"
	"github.com/sow/sow/internal/state/journal"
	"github.com/sow/sow/internal/state/undo"
	"github.com/sow/sow/link"
	"github.com/sow/sow/manifest"
	"github.com/sow/sow/transport"
)

// Operation has the parts that one sync works with. They are its own until it returns.
type Operation struct {
	Snapshot
	Mode
	Host     *host.Host
	Remote   *client.Remote
	Ledger   *ledger.Ledger
	Baseline *journal.Journal
	Undo     *undo.Log
	Secrets  *secrets.Sender
	Progress *report.Progress
	Result   *report.Draft
	// Automatic means that a watch runs the operation, and no person. It goes by what events have told of both sides.
	Automatic bool
	// Clashes is nil unless the operation is automatic.
	Clashes Clashes
	// FollowsEvents means that the link stays open, and keeps both sides' scans current by events.
	FollowsEvents bool
}

// Selection returns the link's selection, to be asked about single paths.
func (op *Operation) Selection(ctx context.Context) (*tree.Selection, error) {
	if err := op.Host.Tree.NotePatterns(ctx, op.Settings.FileName(), op.Settings.FilePatterns()); err != nil {
		return nil, err
	}
	selection, err := op.Host.Tree.Selection(ctx, op.Settings.Rules())
	selection.Base = op.Baseline.Tree
	return selection, err
}

// Scan returns the local tree, under the link's selection.
func (op *Operation) Scan(ctx context.Context) (*manifest.Node, error) {
	return op.Scanner(tree.ScanOptions{})(ctx)
}

// Scanner returns [Operation.Scan] as a function that may run beside the operation's other work.
// It fills in those of the options that follow from the link.
func (op *Operation) Scanner(options tree.ScanOptions) func(context.Context) (*manifest.Node, error) {
	options.Rules, options.Base = op.Settings.Rules(), op.Baseline.Tree
	options.FollowEvents = op.FollowsEvents && !options.Lazy
	return func(ctx context.Context) (*manifest.Node, error) {
		if op.Automatic {
			return op.Host.ScanDebounced(ctx, options)
		}
		return op.FanOut.Scan(ctx, op.Host, op.Link.ID, options)
	}
}

// ScanOptions adjust a scan of the remote.
type ScanOptions struct {
	// Named are paths to report although the rules leave them out.
	Named []string
	// Fetching means that all edited files are to be fetched next.
	Fetching bool
}

// ScanRemote asks for the remote's tree, in the round trip of the greeting if the baseline can be trusted yet.
func (op *Operation) ScanRemote(ctx context.Context, selection *tree.Selection, o ScanOptions) (*client.Scan, error) {
	request := protocol.Scan{
		Rules: op.Settings.Rules(), Named: o.Named, Wanted: op.Settings.PullInclude(),
		Ahead: o.Fetching, FollowEvents: op.FollowsEvents,
	}
	request.Rules.Inherited = selection.Inherited()
	scan := op.Remote.Scan(request)
	if op.Ledger.Interrupted() || !op.Link.Stored() {
		_, err := op.Remote.Ask(ctx)
		return scan, err
	}
	return scan, scan.Ask(ctx)
}

// RemoteTree returns the remote's tree, with the named paths although the rules leave them out. The ledger must be ready.
func (op *Operation) RemoteTree(ctx context.Context, selection *tree.Selection, named ...string) (*manifest.Node, error) {
	scan, err := op.ScanRemote(ctx, selection, ScanOptions{Named: named})
	if err != nil {
		return nil, err
	}
	return scan.Tree(ctx)
}

// LocalGit returns the link's git with only this side filled in, which needs no connection.
func (op *Operation) LocalGit(ctx context.Context, selection *tree.Selection) (*gitsync.Link, error) {
	history, err := op.Settings.History()
	if err == nil {
		err = op.Link.Git.SetHistory(history)
	}
	return &gitsync.Link{
		Root: op.Host.Root, Name: op.Link.Name, ScratchDir: op.Host.CacheDir(), Memory: &op.Link.Git, Local: gitsync.ReadState(ctx, op.Host.Root),
		Selected: func(path string) bool {
			return selection.Selects(path, false) || op.commitsStandIn(selection, path) || selection.IsStaging(path)
		},
		Secret:      selection.IsSecret,
		Overlaid:    func(path string) bool { return op.commitsStandIn(selection, path) },
		SameMachine: op.Target.Kind == transport.Local,
	}, err
}

// commitsStandIn reports one of the link's secrets whose commits hold something else, such as a template, which may travel.
func (op *Operation) commitsStandIn(selection *tree.Selection, path string) bool {
	isSent := slices.ContainsFunc(op.Link.Settings.Secrets, func(s link.Secret) bool { return s.Local == filepath.Join(op.Host.Root, path) })
	return isSent && selection.HasStandIn(path)
}

// Git returns the link's git, as it stands on both sides. The remote must have been greeted.
func (op *Operation) Git(ctx context.Context, selection *tree.Selection) (*gitsync.Link, error) {
	git, err := op.LocalGit(ctx, selection)
	if err != nil {
		return nil, err
	}
	git.Remote, git.Channel = op.Remote.Welcome.Git, op.Remote.Peer().Git()
	git.Fork = op.Link.Settings.Fork
	git.LocalAbsences, git.RemoteAbsences = byPath(git.Local.Absences(op.Host.Root, op.Baseline.Tree)), op.RemoteAbsences()
	return git, op.closeMerge(ctx, git)
}

// SelectedGit is [Operation.Git] under the selection as it is now.
func (op *Operation) SelectedGit(ctx context.Context) (*gitsync.Link, error) {
	selection, err := op.Selection(ctx)
	if err != nil {
		return nil, err
	}
	return op.Git(ctx, selection)
}

// KeepGit stores what git has learnt and done.
func (op *Operation) KeepGit(git *gitsync.Link) error {
	op.Remote.Welcome.Git = git.Remote
	return op.Link.Save()
}
