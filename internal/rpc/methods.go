package rpc

import (
	"github.com/sow/sow/pullback"
	"github.com/sow/sow/seed"
)

// Methods is all that the server offers. A row ends with the params that are
// required. After a change here, or to a type that a row uses, run `go generate ./internal/rpc`.
var Methods = []Method{
	onServer("hello", "Returns the versions of the protocol and of sow.", (*server).hello).custom(),
	onServer("open", "Opens a link, or prepares a new one, which exists once it is seeded.", (*server).open).custom(),
	onServer("close", "Ends a link's requests and its connection.", (*server).close, "link").custom(),

	onLink("seed", "Makes the first copy, and runs the setup. Called again, it resumes, or pushes.", seed.Seed),
	onLink("push", "Sends local changes. A path that the remote changed too is a conflict, and stays.", seed.Push),
	onLink("pull", "Brings the remote's changes home. Conflicts and held paths are in the result.", pullback.Pull),
	onLink("pull_branch", "Puts the remote's work on a local git branch, and changes no file.", pullBranch, "branch"),
	onOpenLink("exec", "Pushes, runs a command in the remote workspace, and pulls if asked.", exec, "args").custom(),
	onLink("watch", "Pushes and pulls as files change, until it is cancelled.", watchLink, "report").custom(),

	onLink("status", "Reports what push and pull would do.", pullback.Status),
	onLink("diff", "Shows what push and pull would do to the content of files.", pullback.Diff),
	onLink("why", "Names the rule that decides whether a path is carried.", why, "path"),
	onLink("resolve", "Settles conflicts and held paths.", pullback.Resolve, "side", "paths"),
	onLink("undo", "Takes back the last pull or resolve that changed something.", pullback.Undo),
	onLink("log", "Lists the operations that changed something, newest first.", log),
	onLink("pack", "Writes the files that a seed would send as a .tar.zst.", pack, "output"),

	onLink("read_to", "Copies a remote file to an output. After an error, discard what came.", readTo, "path", "output"),
	onLink("hash", "Returns the size and the hash of a remote file.", hash, "path"),
	onLink("write", "Replaces a remote file whole, or makes it and its parents.", write, "path", "content"),

	unlinked("list_links", "Lists a workspace's links, and connects to none.", listLinks, "dir"),
	unlinked("edit_link", "Changes what a link remembers.", editLink, "dir"),
	unlinked("forget_link", "Drops a link, its baseline and its undo data. The files on both sides stay.", forgetLink, "dir"),
	unlinked("gc", "Trims sow's state on this machine.", seed.GC),
}
