package pullback

import (
	"context"
	"slices"

	"github.com/sow/sow/internal/copy/delta"
	"github.com/sow/sow/internal/engine/session"
	"github.com/sow/sow/internal/remote/protocol"
	"github.com/sow/sow/manifest"
	"github.com/sow/sow/transport"
)

// fetch has the remote send the content of items, which are sorted, to the
// receiver's sink. It accepts nothing else, and returns the items that did not arrive.
func fetch(ctx context.Context, op *session.Operation, receiver delta.Receiver, items []delta.Item, resume bool) ([]delta.Problem, error) {
	request := protocol.Fetch{Paths: make([]string, len(items)), Resume: resume, Local: op.Target.Kind == transport.Local}
	for i, item := range items {
		request.Paths[i] = item.Path
	}
	position := func(path string) (int, bool) {
		return slices.BinarySearchFunc(request.Paths, path, manifest.ComparePaths)
	}
	receiver.Peer = op.Remote.Peer()
	receiver.Admit = func(offer delta.Item) (delta.Item, bool) {
		i, asked := position(offer.Path)
		if !asked || offer.New != items[i].New {
			return offer, false
		}
		return items[i], true
	}
	if err := op.Remote.Peer().Put(protocol.KindFetch, &request); err != nil {
		return nil, err
	}
	reported, err := receiver.Receive(ctx, nil)
	if err != nil {
		return nil, err
	}
	// What counts is what the sink has, not what the remote says that it sent.
	why := map[string]delta.Problem{}
	for _, problem := range reported {
		if problem.Trouble == delta.Unreadable || problem.Trouble == delta.Unwritable {
			why[problem.Path] = problem
		}
	}
	arrived := receiver.Sink.Taken()
	var problems []delta.Problem
	for _, item := range items {
		if problem, said := why[item.Path]; arrived[item.Path] {
			continue
		} else if said {
			problems = append(problems, problem)
		} else {
			problems = append(problems, delta.Problem{Path: item.Path, Trouble: delta.Unstable, Detail: "on the remote"})
		}
	}
	return problems, nil
}

func newReceiver(op *session.Operation, sink delta.Sink) delta.Receiver {
	return delta.Receiver{Root: op.Host.Tree.Root, Store: op.Host.Store, Base: op.Baseline.Tree, Sink: sink}
}
