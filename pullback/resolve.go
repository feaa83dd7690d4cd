package pullback

import (
	"context"
	"slices"
	"strings"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/engine/decide"
	"github.com/sow/sow/manifest"
)

// Side is how a conflict or a held path is settled.
type Side string

// The ways to settle.
const (
	// Local keeps the local version, which the next push sends, unless it is withheld. The remote's is saved as undo data.
	Local Side = "local"
	// Remote takes the remote version that was last shown.
	Remote Side = "remote"
	// Merge writes both into the local file, with conflict markers.
	Merge Side = "merge"
)

// ResolveOptions say what to settle, and how.
type ResolveOptions struct {
	Side Side
	// Paths are relative to the workspace. A directory stands for all that waits below it.
	Paths  []string
	DryRun bool
}

// Resolve settles conflicts and held paths. [Undo] takes it back.
func Resolve(ctx context.Context, l *Link, o ResolveOptions) (*Result, error) {
	if len(o.Paths) == 0 || !slices.Contains([]Side{Local, Remote, Merge}, o.Side) {
		return nil, fault.New(fault.Usage, "usage", "resolve needs a side and a path", "run `sow resolve --local|--remote|--merge PATH`")
	}
	return run(ctx, l, Options{Paths: o.Paths, DryRun: o.DryRun}, func(p *puller, ctx context.Context) error { return p.resolve(ctx, o.Side) })
}

func (p *puller) resolve(ctx context.Context, side Side) error {
	// Naming a path chooses among what waits. It fetches nothing that is ignored, unless that was shown as waiting.
	asked := p.only
	p.named, p.only, p.settling = nil, nil, true
	for _, c := range p.pending.Shown {
		if (c.Old.IsLeaf() || c.New.IsLeaf()) && !p.selection.Selects(c.Path, false) && (len(asked) == 0 || decide.Within(c.Path, asked)) {
			p.named = append(p.named, c.Path)
		}
	}
	look := p.look
	if side == Local {
		// Nothing of the remote's is written, so this also serves a link that is never pulled.
		look = p.reach
	}
	if err := look(ctx); err != nil {
		return err
	}
	git, err := p.openGit(ctx)
	if err != nil {
		return err
	}
	verdict := git.Check()
	if verdict.Apart && !verdict.Busy {
		if err := p.measureApart(ctx, git); err != nil {
			return err
		}
	}
	local, err := p.Scan(ctx)
	if err != nil {
		return err
	}
	plan, err := p.planWithPush(ctx, local, asked)
	if err != nil {
		return err
	}
	p.Result.Problems = p.Result.Problems[:0]
	chosen, unmatched := plan.Choose(asked)
	if len(unmatched) > 0 {
		return nothingToResolve(local, unmatched[0])
	}
	if err := p.checkChosen(chosen, side); err != nil {
		return err
	}
	e, saved, err := p.resolution(ctx, plan, withUnselected(local, chosen), chosen, side)
	if err != nil {
		return err
	}
	if p.DryRun {
		p.Result.Record(e.writes, e.mergedPaths())
		return nil
	}
	operation, err := p.Undo.Start("resolve")
	if err != nil {
		return err
	}
	if err := p.previews.fetch(ctx, saved); err != nil {
		return err
	}
	operation.Saved = saved
	if err := p.apply(ctx, p.rebased(e), operation); err != nil {
		return err
	}
	if side != Remote {
		p.noteResolved(local, chosen, side, verdict.Apart)
	}
	return nil
}

// noteResolved says what becomes of the remote's versions that were passed over, and of the local ones.
func (p *puller) noteResolved(local *manifest.Node, chosen []decide.Case, side Side, apart bool) {
	var unsent, secrets []string
	for _, c := range chosen {
		verdict := p.selection.Why(c.Path, c.Have.Kind == manifest.Dir).Verdict
		withheld := local.At(c.Path).Why == manifest.Secret || side == Merge && verdict.CommittedOnly()
		if withheld || !verdict.Carried() {
			unsent = append(unsent, c.Path)
		}
		if withheld && c.Have.Kind == manifest.File {
			secrets = append(secrets, "--secret "+quote.Operand(c.Path))
		}
	}
	message := "your version stays"
	if slices.ContainsFunc(chosen, func(c decide.Case) bool { return c.New.Kind == manifest.File }) {
		message = "the remote's version is saved as undo data"
	}
	if len(unsent) > 0 {
		message += "; nothing changes there, since a push leaves out your " + quote.Some(unsent)
	}
	var steps []string
	if side == Merge {
		steps = append(steps, "edit out the <<<<<<< markers")
	}
	if !apart && len(unsent) < len(chosen) {
		steps = append(steps, "send the local version with `sow push`")
	}
	if !apart && len(secrets) > 0 {
		steps = append(steps, "if the remote is to have your secret, run `sow push "+strings.Join(secrets, " ")+"`")
	}
	p.Result.Note("resolved", message, strings.Join(steps, "; then "))
}

// planWithPush plans a pull that also sees what stands in a push's way at the asked paths, although the rules leave it out.
func (p *puller) planWithPush(ctx context.Context, local *manifest.Node, asked []string) (*plan, error) {
	var err error
	if p.remote, err = p.scan.Tree(ctx); err != nil {
		return nil, err
	}
	outgoing, err := p.Outgoing(local, p.selection, p.Result)
	if err != nil {
		return nil, err
	}
	refused, err := p.refusedCreations(ctx, outgoing)
	if err != nil {
		return nil, err
	}
	refused = slices.DeleteFunc(refused, func(path string) bool {
		return len(asked) > 0 && !decide.Within(path, asked) && !holdsAny(path, asked)
	})
	if len(refused) > 0 {
		p.named = append(p.named, refused...)
		if p.remote, err = p.RemoteTree(ctx, p.selection, p.named...); err != nil {
			return nil, err
		}
	}
	plan, err := p.plan(ctx)
	if err != nil {
		return nil, err
	}
	if stuck := plan.unexplained(refused); len(stuck) > 0 {
		return nil, inTheWayThere(stuck[0], p.remote.At(stuck[0]))
	}
	return plan, nil
}

// nothingToResolve explains that nothing waits at path, or with "", at all.
func nothingToResolve(local *manifest.Node, path string) error {
	if path == "" {
		return fault.New(fault.Failed, "nothing_to_resolve", "nothing is in conflict or held", "`sow pull` takes the remote's changes")
	}
	next := "`sow status` lists what is; `sow pull` takes the rest"
	if twin := twinOf(local, path); twin != "" {
		next = "if a push names it, the remote's disk cannot tell it from " + quote.Name(twin) + ": rename one of the two here, then run `sow push`"
	}
	return fault.New(fault.Failed, "nothing_to_resolve", quote.Name(path)+" is neither in conflict nor held", next)
}

// checkChosen refuses to settle a case in a way that is not safe.
func (p *puller) checkChosen(chosen []decide.Case, side Side) error {
	if side == Local {
		return nil
	}
	for _, c := range chosen {
		objection := c.Objection(p.pending.Shown)
		if objection == decide.InTheWay {
			return inTheWay(c.Path, c.Have)
		}
		if refuse, ok := objections[objection]; ok {
			return refuse(c.Path)
		}
		if side == Merge && c.Situation() == decide.Discarding {
			return fault.New(fault.Refused, "discarded",
				"a merge of "+quote.Name(c.Path)+" would drop your uncommitted work; nothing was changed",
				"settle it with --local or --remote")
		}
		if side == Merge && c.Held != "" {
			return fault.New(fault.Refused, "held", quote.Name(c.Path)+" is held: "+c.Held+"; nothing was changed",
				"settle it with --remote or --local")
		}
	}
	return nil
}

var objections = map[decide.Objection]func(path string) error{
	decide.NameClash:         hasTwin,
	decide.ChangedSinceShown: changedMeanwhile,
	decide.NotShown:          notShown,
}

func notShown(path string) error {
	return fault.New(fault.Refused, "not_shown", quote.Name(path)+" is held, and has not been shown yet; nothing was changed",
		"read it with `sow diff "+quote.Operand(path)+"`, then resolve it")
}

func changedMeanwhile(path string) error {
	return fault.New(fault.Refused, "changed_since_shown",
		"the remote's "+quote.Name(path)+" has changed since it was shown; nothing was changed",
		"read it again with `sow diff "+quote.Operand(path)+"`, then resolve it")
}
