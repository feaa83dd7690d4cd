package main

import (
	"fmt"
	"os/exec"
	"strings"

	"github.com/sow/sow/bench/trees"
)

// A tool is a set of shell scripts, each of which leaves its data on disk. They
// run in the environment that pair.command describes.
type tool struct {
	name string
	// family is the tool's name in -tools.
	family string
	needs  []string
	// rules say what the tool promises to carry.
	rules trees.Rules

	seed, push, pull string
	// adopt, if set, starts a pair from two equal trees, which is quicker than seed.
	adopt string
	// watch syncs both ways until interrupted, and prints a line with readyMark
	// once it is watching.
	watch string
	// release, if set, ends what seed or adopt left running. The meter cannot see
	// such a tool's CPU and memory.
	release string
	// steps names what is timed one by one, for a tool that tours and does not race.
	steps []string
}

const readyMark = `"event":"ready"`

// flushRemote is for the tools that cannot flush in their own remote command.
const flushRemote = ` && $RSH $HOST sync -f $REMOTE`

const sowLink = ` --rsh "$RSH" --remote-state $STATE/remote --quiet`

var (
	sow         = newSow("sow", "$SOW seed $LOCAL $HOST:$REMOTE --all"+sowLink)
	sowIgnoring = newSow("sow", "$SOW seed $LOCAL $HOST:$REMOTE"+sowLink)
)

func newSow(name, seed string) *tool {
	return &tool{
		name: name, family: "sow", seed: seed,
		push:  "$SOW -C $LOCAL push --quiet",
		pull:  "$SOW -C $LOCAL pull --quiet",
		watch: "exec $SOW -C $LOCAL watch --json",
	}
}

var (
	rsync = newRsync("rsync", "true")
	// rsync's own reading of .gitignore differs from git's, so git makes its list.
	rsyncIgnoring = newRsync(`git -C $LOCAL ls-files -oi --exclude-standard --directory | sed 's,^,/,' | rsync --exclude-from=-`, "")
)

func newRsync(command, adopt string) *tool {
	const (
		update = ` --delete ${SLOW:+--no-inc-recursive}`
		send   = ` --rsync-path="f() { rsync \"\$@\" && sync -f $REMOTE; }; f" $LOCAL/ $HOST:$REMOTE`
	)
	// Comparing nanoseconds lets rsync see two edits within a second.
	command += ` -rlpt --modify-window=-1 -e "$RSH" ${SLOW:+-z}`
	return &tool{
		name: "rsync", family: "rsync", needs: []string{"rsync"}, adopt: adopt,
		seed: command + send,
		push: command + update + send,
		pull: command + update + ` $HOST:$REMOTE/ $LOCAL && sync -f $LOCAL`,
	}
}

var (
	tar         = newTar("tar", "", "")
	tarZstd     = newTar("tar+zstd", "zstd -q -T0 |", "zstd -qd |", "zstd")
	tarZstdLong = newTar("tar+zstd-long", "zstd -q -T0 --long |", "zstd -qd --long |", "zstd")
)

const (
	createTar  = "tar -b 256 -C $LOCAL -cf - ."
	extractTar = "tar -b 256 -B -C $REMOTE --no-same-owner -xpf -"
)

func newTar(name, compress, expand string, needs ...string) *tool {
	return &tool{
		name: name, family: name, needs: append(needs, "tar"),
		seed: fmt.Sprintf(`%s | %s $RSH $HOST "mkdir $REMOTE && %s %s && sync -f $REMOTE"`, createTar, compress, expand, extractTar),
	}
}

const unisonSync = `UNISON=$STATE/local unison $LOCAL ssh://$HOST/$REMOTE -batch -silent -log=false -sshargs "${RSH#ssh }" ` +
	`-servercmd "UNISON=$STATE/remote unison"`

var unison = &tool{
	name: "unison", family: "unison", needs: []string{"unison"},
	adopt: unisonSync,
	seed:  unisonSync + " -force $LOCAL" + flushRemote,
	push:  unisonSync + flushRemote,
	pull:  unisonSync + " && sync -f $LOCAL",
}

// Mutagen takes no ssh options, so it is given an ssh and an scp that add them.
// Each pair has its own daemon.
const (
	mutagenEnv = `export MUTAGEN_DATA_DIRECTORY=$SOCKETS/${STATE##*/} MUTAGEN_SSH_PATH=$STATE; `
	mutagenSSH = `printf '#!/bin/sh\nexec %s "$@"\n' "$RSH" >$STATE/ssh && ` +
		`printf '#!/bin/sh\nexec scp -O %s "$@"\n' "${RSH#ssh }" >$STATE/scp && chmod +x $STATE/ssh $STATE/scp && `
	mutagenCreate = `mutagen sync create --no-global-configuration --symlink-mode posix-raw $LOCAL $HOST:$REMOTE `
	mutagenFlush  = mutagenEnv + `mutagen sync flush manual`
	mutagenStart  = mutagenEnv + mutagenSSH + mutagenCreate + `--name manual --watch-mode no-watch && ` + mutagenFlush
)

var mutagen = &tool{
	name: "mutagen", family: "mutagen", needs: []string{"mutagen"},
	rules: trees.Rules{ExecutableOnly: true},
	adopt: mutagenStart,
	seed:  mutagenStart + flushRemote,
	push:  mutagenFlush + flushRemote,
	pull:  mutagenFlush + " && sync -f $LOCAL",
	watch: mutagenEnv + mutagenCreate + `--name live >&2 && mutagen sync flush live >&2 && ` +
		`trap 'mutagen sync terminate live; exit' INT && echo '` + readyMark + `' && while sleep 1; do :; done`,
	release: mutagenEnv + "mutagen daemon stop",
}

// The least that a command over ssh, or a look at a checkout, can cost.
var (
	bareSSH = &tool{name: "ssh", family: "ssh"}
	git     = &tool{name: "git", family: "git", needs: []string{"git"}, adopt: "git -C $LOCAL status"}
)

var installHints = map[string]string{
	"mutagen":  "put a release from https://github.com/mutagen-io/mutagen/releases on the PATH",
	noMonitor:  "put the git of conda-forge on the PATH",
	"weed":     "install seaweedfs from conda-forge",
	"xz":       "apt-get install xz-utils",
	"go":       "see https://go.dev/dl",
	"apt-get":  "run on Debian 12",
	"dpkg-deb": "run on Debian 12",
}

// missing names the programs that are not on the PATH, with how to install them.
func missing(programs []string) string {
	var absent []string
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			hint, ok := installHints[program]
			if !ok {
				hint = "apt-get install " + program
			}
			absent = append(absent, fmt.Sprintf("%s is missing (%s)", program, hint))
		}
	}
	return strings.Join(absent, "; ")
}
