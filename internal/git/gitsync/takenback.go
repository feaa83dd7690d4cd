package gitsync

import (
	"slices"

	"github.com/sow/sow/internal/base/quote"
)

const codeTakenBack = "git_taken_back"

// takenBack counts the agreed commits that the remote, at head, has taken off its branch and that this side keeps.
// held returns commits that the remote has: one that was restored has lost them, and one that was reset has not.
func (p pair) takenBack(head string, held func() []string) int {
	agreed := p.memory.head
	if head == "" || head == agreed || head == p.memory.sent || head == p.local.Head || agreed == "" {
		return 0
	}
	kept := p.mergeBase(p.local.Head, agreed)
	if kept == head || !p.contains(kept, head) || !slices.Contains(held(), agreed) {
		return 0
	}
	return p.countCommits([]string{kept}, head)
}

// askTakenBack is takenBack outside a push. It asks the remote only if that has gone back, and this side has made no commit.
func (p pair) askTakenBack(head string) Notes {
	if p.local.Head != p.memory.head {
		return nil
	}
	held := func() []string {
		return ask[report](p, verbInspect, &inspection{commits: []string{p.memory.head}}).commits
	}
	if commits := p.takenBack(head, held); commits > 0 {
		return Notes{p.staysBack(commits)}
	}
	return nil
}

func (p pair) describeTakenBack(commits int) string {
	return "the remote has taken back " + quote.Count(commits, "commit", "commits") + where(p.local.Path)
}

func (p pair) staysBack(commits int) Note {
	return Note{
		Code: codeTakenBack, Message: p.describeTakenBack(commits) + ", and both branches stay where they are",
		Next: "go back here too with `sow pull --switch`, or move the remote forward again with `sow push --switch`",
	}
}

// leavesBack reports that the remote's own reset stands, as it does unless this side has committed since, or switches.
func (p *Push) leavesBack(leg *pushLeg) bool {
	commits := leg.takenBack(leg.remote.Head, func() []string { return leg.report.commits })
	switch {
	case commits == 0:
		return false
	case p.options.Switch:
		// The switch is then a real one, which also replaces the files.
	case leg.contains(leg.memory.head, leg.local.Head):
		p.add(leg.staysBack(commits))
	default:
		p.note(codeTakenBack, leg.describeTakenBack(commits)+" that your new ones build on, so its branch moves forward again", "")
		return false
	}
	return true
}

// Restored is [Memory.Rewound] for a remote that a restore has left at now. Where its branch went back, the next push moves it.
func (m *Memory) Restored(now State) {
	m.Rewound()
	for _, r := range m.repos {
		if repo, _ := now.own(r.path); slices.Contains(r.earlier, repo.Head) {
			r.sent = repo.Head
		}
	}
}
