package rpc

import (
	"github.com/sow/sow/pullback"
	"github.com/sow/sow/seed"
	"github.com/sow/sow/seed/sprites"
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
	onLink("clone", "Fills an empty local directory from a project that exists only on the remote.", pullback.Clone),
	onLink("pull_branch", "Puts the remote's work on a local git branch, and changes no file.", pullBranch, "branch"),
	onOpenLink("exec", "Pushes, runs a command in the remote workspace, and pulls if asked.", exec, "args").custom(),
	onLink("watch", "Pushes and pulls as files change, until it is cancelled.", watchLink, "report").custom(),

	onLink("status", "Reports what push and pull would do.", pullback.Status),
	onLink("diff", "Shows what push and pull would do to the content of files.", pullback.Diff),
	onLink("why", "Names the rule that decides whether a path is carried.", why, "path"),
	onLink("resolve", "Settles conflicts and held paths.", pullback.Resolve, "side", "paths"),
	onLink("undo", "Takes back the last pull or resolve that changed something.", pullback.Undo),
	onLink("restore", "Puts back the versions that sow last displaced, on either side, as local edits.", pullback.Restore, "paths"),
	onLink("reset", "Makes the remote's files match these. With no paths, it needs yes if that discards work.", seed.Reset),
	onLink("unpulled", "Names the work that would be lost with the remote.", withNoOptions(pullback.Unpulled)),
	onLink("rescue", "Saves the remote's work that no pull brings home.", pullback.Rescue),
	onLink("log", "Lists the operations that changed something, newest first.", log),
	onLink("pack", "Writes the files that a seed would send as a .tar.zst.", pack, "output"),
	onLink("cache_push", "Uploads to the link's cache what seeds of its workspace will need.", seed.CachePush),
	onLink("cache_status", "Says what the cache holds, and what it lacks of the workspace.", withNoOptions(seed.CacheStatus)),
	onLink("cache_prune", "Removes the cache's objects that no seed has used lately.", seed.CachePrune),

	onLink("read_to", "Copies a remote file to an output. After an error, discard what came.", readTo, "path", "output"),
	onLink("hash", "Returns the size and the hash of a remote file.", hash, "path"),
	onLink("write", "Replaces a remote file whole, or makes it and its parents.", write, "path", "content"),
	onLink("download", "Saves a remote file as a local one, which is replaced only once it is verified.", download, "path", "to"),
	onLink("stat", "Describes a remote path.", stat, "path"),
	onLink("list_dir", "Describes what a remote directory holds, by name.", listDir, "path"),
	onLink("mkdir", "Makes a remote directory, and its parents.", mkdir, "path"),
	onLink("remove", "Deletes a remote file, symlink or directory.", remove, "path"),
	onLink("rename", "Moves a remote path, and makes the parents of its new name.", rename, "path", "new_path"),

	onSprite("checkpoint", "Saves the Sprite's whole disk as it is, with any secrets on it.", (*sprites.Sprite).Checkpoint),
	onSprite("checkpoints", "Lists the Sprite's checkpoints, oldest first.", (*sprites.Sprite).Checkpoints),
	onLink("restore_checkpoint", "Replaces the Sprite's whole disk with a checkpoint.", restoreCheckpoint, "id"),
	onSprite("destroy", "Deletes the Sprite, with its disk and its checkpoints.", (*sprites.Sprite).Destroy),

	onServer("exec_ephemeral", "Creates a Sprite, seeds it, runs a command, pulls, and destroys it if all came home.",
		(*server).execEphemeral, "dir", "args"),
	unlinked("list_sprites", "Lists the Sprites that this installation made, and wakes none.", listSprites),
	unlinked("destroy_sprite", "Deletes the Sprite of that name, with its disk and its checkpoints.", destroySprite, "name"),
	onLanes("bake_lane", "Makes the clean baseline that every lane of a Sprite starts from.", lanes.Bake, "dir", "name"),
	onLanes("prepare_lane", "Restores a Sprite's baseline, and fills it for the task on a card.", lanes.prepare, "dir", "name", "card"),
	onLanes("reset_lane", "Restores a Sprite's baseline, which discards its lane.", lanes.Reset, "dir", "name"),
	onLanes("lane_status", "Checks that a Sprite is the one that was baked here, and lists its receipts.", lanes.status, "dir", "name"),

	unlinked("list_links", "Lists a workspace's links, and connects to none.", listLinks, "dir"),
	unlinked("edit_link", "Changes what a link remembers.", editLink, "dir"),
	unlinked("rename_link", "Gives a link another name.", renameLink, "dir", "to"),
	unlinked("forget_link", "Drops a link, its baseline and its undo data. The files on both sides stay.", forgetLink, "dir"),
	unlinked("move_links", "Gives a workspace that was moved the links of its old path.", moveLinks, "dir", "from"),
	unlinked("gc", "Trims sow's state on this machine.", seed.GC),
	unlinked("doctor", "Checks this machine and the remotes, and says how to fix what is wrong.", diagnose, "dir"),
	unlinked("install_agent", "Writes sow's agent into a directory, for an image, so that seeds need not send it.", installAgent, "dir"),
}
