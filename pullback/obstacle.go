package pullback

import (
	"context"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/manifest"
)

// inTheWay is the error for a remote version that would replace have, which sow does not carry.
func inTheWay(path string, have manifest.Entry) error {
	if isBusy(have) {
		return inUse(path, "here")
	}
	return fault.New(fault.Refused, "in_the_way", "a local file that sow does not carry is at "+quote.Name(path)+"; nothing was changed",
		"move it away, then run `sow pull`")
}

// inTheWayThere is the error for a conflict that no side can win, since sow can neither save nor copy what the remote has.
func inTheWayThere(path string, have manifest.Entry) error {
	if isBusy(have) {
		return inUse(path, "on the remote")
	}
	return fault.New(fault.Refused, "in_the_way",
		"the remote has something at "+quote.Name(path)+" that sow cannot carry; nothing was changed",
		"move it aside with `sow exec --no-push -- mv -n "+quote.Operand(path)+" "+quote.Operand(path+".moved")+"`, then run `sow push`")
}

func isBusy(e manifest.Entry) bool { return e.Kind == manifest.Opaque && e.Why == manifest.Busy }

// inUseHere reports whether the local file at path is a database in use, be it selected or not.
func (p *puller) inUseHere(ctx context.Context, path string) bool {
	local, err := p.Host.Tree.Peek(ctx, p.Baseline.Tree, []string{path})
	return err == nil && isBusy(local.At(path))
}

func inUse(path, where string) error {
	return fault.New(fault.Refused, "in_the_way", "the database "+quote.Name(path)+" is in use "+where+"; nothing was changed", fault.CloseDatabase)
}
