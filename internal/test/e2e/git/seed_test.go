package git_test

import (
	"fmt"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/sow/sow/internal/test/e2e"
	"github.com/sow/sow/internal/test/testenv"
	"github.com/sow/sow/link"
)

const (
	upstream = "git init -q ../up; (cd ../up; commit a 1; git tag -am v1 v1; commit b 1; commit dir/c 1; commit a 2; git config uploadpack.allowFilter true); "
	mess     = "echo staged > a; git add a; echo more >> a; git rm -q b; echo new > new; echo soon > soon; git add -N soon; "
)

func TestEveryKindOfCheckoutMakesARoundTrip(t *testing.T) {
	for name, script := range map[string]string{
		"staged and unstaged": project + mess,
		"clone":               upstream + "git clone -q ../up .; commit unpushed 1",
		"shallow":             upstream + "git clone -q --depth 1 file://$PWD/../up .",
		"partial":             upstream + "git clone -q --filter=blob:none file://$PWD/../up .",
		"detached":            project + "git checkout -q --detach HEAD~",
		"unborn":              "git init -qb trunk; echo 1 > a; git add a; echo 1 > b",
		"empty":               "git init -q",
		"linked worktree":     upstream + "git -C ../up worktree add -qb work $PWD; " + mess,
		"sha256":              "git init -q --object-format=sha256; commit a 1",
		"crlf":                "git init -q; git config core.autocrlf true; commit a 1; commit .gitattributes '* text'; rm a .gitattributes; git checkout -q .",
		"tracked and ignored": project + "commit .gitignore '*.log'; commit kept.log 1; commit .env 1",
		"edits git overlooks": project + "git update-index --assume-unchanged a; git update-index --skip-worktree b; echo 2 | tee a b",
		"links and modes":     project + "ln -s a link; chmod +x b; git add .; git commit -qm more",
	} {
		t.Run(name, func(t *testing.T) {
			w := seeded(t, script)
			w.inStep()
			w.there("commit theirs 1; echo loose > loose")
			w.Sow(0, "pull")
			w.inStep()
			w.here("commit ours 1")
			w.Sow(0, "push")
			w.inStep()
		})
	}
}

func TestLinkedWorktreeWithSubmoduleUnpushedCommitsAndTag(t *testing.T) {
	w := seeded(t, upstream+`git init -q ../lib; (cd ../lib; commit l 1); (cd ../up; git submodule -q add ../lib lib; git commit -qm lib)
		git clone -q ../up ../clone; git -C ../clone worktree add -qb work $PWD origin/main; git submodule -q update --init
		commit x 1; git tag -am v2 v2; commit x 2; echo dirty > lib/l`)
	w.same("git status; git log --format='%H %s'; git describe; git submodule status | cut -d'(' -f1; git -C lib status -s; git rev-parse origin/HEAD @{u}")
	w.inStep()
	w.there("(cd lib; commit l 2); git commit -qam bump")
	w.Sow(0, "pull")
	w.inStep()
	w.here("(cd lib; commit m 1); git commit -qam bump")
	w.Sow(0, "push")
	w.inStep()
}

func TestLFS(t *testing.T) {
	testenv.Need(t, "git-lfs")
	w := seeded(t, "git init -q; git lfs install --local >&2; git lfs track '*.bin' >&2; git add .; git commit -qm lfs; commit x.bin content")
	w.inStep()
	w.there("commit y.bin theirs")
	w.Sow(0, "pull")
	w.equal(w.here("cat y.bin; git status -s"), "theirs")
	w.inStep()
}

func TestCredentialsHooksAndStashesStayHome(t *testing.T) {
	w := checkout(t, project+`git remote add origin https://me:hunter2@example.invalid/p.git; git config credential.helper '!echo hunter2'
		git config http.extraHeader 'Authorization: hunter2'; git config user.name Me; git config user.email me@example.com
		echo hunter2 > a; git stash -q; git switch -qc private; commit p hunter2; git tag -am hunter2 secret; git switch -q main; echo 'echo hunter2' > .git/hooks/pre-commit`)
	out := w.seed(0)
	w.equal(w.there("git config remote.origin.url; git config user.name; ls .git/hooks"), "https://example.invalid/p.git\nMe")
	if all := w.there("git cat-file --batch-all-objects --batch; grep -r hunter2 . "+w.State+" || true") + out.Stdout + out.Stderr; strings.Contains(all, "hunter2") {
		t.Fatalf("the password left:\n%s", all)
	}
}

func TestHistoryNeverCarriesWhatIsLeftOut(t *testing.T) {
	const script = project + "commit dir/private hunter2; commit dir/c 2"
	for name, c := range map[string]struct {
		dir   string
		flags []string
	}{"excluded": {flags: []string{"--exclude", "private"}}, "subdirectory": {dir: "/app"}} {
		t.Run(name, func(t *testing.T) {
			w := checkout(t, script+"; commit app/a 1")
			w.Local.Root += c.dir
			w.seed(0, c.flags...).Says("one commit of the selected files")
			w.equal(w.there("git rev-list --count HEAD; git status -s; git cat-file --batch-all-objects --batch | grep -ac hunter2 || true"), "1\n0")
			head := w.here("git rev-parse HEAD")
			w.there("commit a theirs")
			w.Sow(0, "pull")
			w.equal(w.here("git rev-parse HEAD; git status -s"), head+"\n M a")
			w.Sow(2, "pull", "--branch", "review")
			w.here("git switch -qc other; commit a ours")
			w.follow(w.Sow(4, "push"), "push --switch")
			w.equal(w.there("cat a"), "ours")
			w.settled()
		})
	}
	t.Run("only in old commits", func(t *testing.T) {
		w := checkout(t, project+"commit .env hunter2; git rm -q .env; git commit -qm oops; commit a 2")
		out := w.seed(0).Says("stops short", ".env")
		w.equal(w.there("git cat-file --batch-all-objects --batch | grep -ac hunter2 || true"), "0")
		w.inStep()
		w.follow(out, "--history all")
		w.same("git log")
	})
	t.Run("committed later", func(t *testing.T) {
		w := seeded(t, project, "--exclude", "private")
		w.here("commit private hunter2; commit a 2")
		w.Sow(3, "push").Says("commits stay here")
		w.equal(w.there("cat a; git cat-file --batch-all-objects --batch | grep -ac hunter2 || true"), "2\n0")
	})
	t.Run("overridden", func(t *testing.T) {
		w := seeded(t, script, "--exclude", "private", "--history", "all")
		w.same("git log; git status -s")
		w.equal(w.there("ls dir"), "c")
	})
}

func TestHistoryFlag(t *testing.T) {
	w := checkout(t, project)
	w.seed(2, "--history", "some")
	w.seed(0, "--history", "none")
	w.equal(w.there("ls -A"), ".sow\na\nb\ndir")
	w.Sow(0, "push", "--history", "2")
	w.equal(w.there("git rev-list --count HEAD"), "2")
	w.inStep()
	w.Sow(0, "push", "--history", "all")
	w.same("git log")
	w.inStep()
}

func TestFilesSyncWithoutGit(t *testing.T) {
	// tools returns a PATH with all that the agent's installation needs, and no git.
	tools := func(w world) string {
		w.here("mkdir ../tools; for f in /bin/* /usr/bin/*; do case $f in */git*) ;; *) echo $f;; esac; done | xargs ln -sf -t ../tools")
		return w.Dir + "/tools"
	}
	t.Run("here", func(t *testing.T) {
		w := checkout(t, project)
		bare := w.withPath(w.Dir + "/nowhere")
		bare.seed(0).Says("git is not installed")
		w.there("echo 2 > a")
		bare.Sow(0, "pull")
		w.Remote.Is(w.Local.Files())
		w.Sow(0, "push")
		w.inStep()
	})
	t.Run("on the remote", func(t *testing.T) {
		w := checkout(t, project)
		w.seedThrough("env PATH=" + tools(w) + " " + e2e.ShellRSH).Says("git is not installed on the remote")
		w.there("test ! -e .git; echo 2 > a")
		w.Sow(0, "pull")
		w.Remote.Is(w.Local.Files())
	})
}

// agentInstalled seeds another workspace first, so that the next result counts no upload of the agent.
func (w world) agentInstalled() {
	w.Helper()
	w.here("mkdir ../first")
	w.Sow(0, "seed", "../first", "box:"+w.Dir+"/first-remote", "--rsh", e2e.ShellRSH, "--remote-state", w.Dir+"/remote-state")
}

func (w world) crossed(out e2e.Output, least, most int64) {
	w.Helper()
	if r := e2e.Result[link.Result](out); r.Sent+r.Received < least || r.Sent+r.Received > most {
		w.Fatalf("%d bytes sent and %d received, want %d to %d in all", r.Sent, r.Received, least, most)
	}
}

func TestContentCrossesOnce(t *testing.T) {
	const size = 4 << 20
	w := checkout(t, "git init -q")
	add := func(seed byte) {
		files := e2e.Files{fmt.Sprint("large", seed): noise(seed, size/2)}
		for i := range byte(64) {
			files[fmt.Sprint("small/", seed+i+1)] = noise(seed+i+1, size/128)
		}
		w.Local.Write(files)
		w.here("git add .; git commit -qm noise")
	}
	add(0)
	w.agentInstalled()
	w.crossed(w.seedThrough(e2e.ShellRSH, "--json"), size, size*21/20)
	add(100)
	w.crossed(w.Sow(0, "push", "--json"), size, size*21/20)
	w.inStep()
	w.Remote.Write(e2e.Files{"theirs": noise(200, size)})
	w.there("git add .; git commit -qm noise")
	w.crossed(w.Sow(0, "pull", "--json"), size, size*21/20)
	w.inStep()
}

func TestFromOrigin(t *testing.T) {
	const size = 1 << 20
	for name, public := range map[string]bool{"public": true, "gone": false} {
		t.Run(name, func(t *testing.T) {
			w := checkout(t, upstream)
			e2e.Tree{TB: t, Root: w.Dir + "/up"}.Write(e2e.Files{"large": noise(1, size)})
			git, err := exec.LookPath("git")
			e2e.Must(t, err)
			origin := httptest.NewServer(&cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + w.Dir, "GIT_HTTP_EXPORT_ALL=1"}})
			defer origin.Close()
			w.here("(cd ../up; git add .; git commit -qm large); git clone -q " + strings.Replace(origin.URL, "//", "//me:hunter2@", 1) + "/up .; commit unpushed 1; echo dirty > a")
			w.agentInstalled()
			if public {
				w.crossed(w.seedThrough(e2e.ShellRSH, "--from-origin", "--json"), 1, size/20)
			} else {
				origin.Close()
				w.crossed(w.seedThrough(e2e.ShellRSH, "--from-origin", "--json").Says("git_origin_failed"), size, size*21/20)
			}
			w.same("git log --format=%H; git describe; git status")
			w.equal(w.there("grep -rl hunter2 .git || true"), "")
			w.inStep()
		})
	}
}

func TestThousandsOfCommits(t *testing.T) {
	w := checkout(t, "git init -q")
	grow := func(side e2e.Tree, first, last int) {
		var stream strings.Builder
		for i := first; i < last; i++ {
			fmt.Fprintf(&stream, "commit refs/heads/main\ncommitter t <t@example.com> %d +0000\ndata <<E\n%d\nE\n", 1e9+i, i)
			if i == first && i > 0 {
				stream.WriteString("from refs/heads/main^0\n")
			}
			fmt.Fprintf(&stream, "M 644 inline d%d/f%d\ndata <<E\n%d\nE\n", i%7, i%50, i)
		}
		e2e.Must(t, os.WriteFile(w.Dir+"/stream", []byte(stream.String()), 0o600))
		w.in(side, "git fast-import --quiet < ../stream; git reset -q --hard")
	}
	grow(w.Local, 0, 5200)
	out := w.seed(0).Says("newest 200 of 5200 commits")
	grow(w.Remote, 5200, 6200)
	w.Sow(0, "pull")
	grow(w.Local, 6200, 7200)
	w.follow(out, "--history all")
	w.equal(w.there("git rev-list --count HEAD"), "7200")
	w.inStep()
}

func TestOlderHistoryTravelsWhileSetupRuns(t *testing.T) {
	const history = `git init -q; commit a 1; for i in $(seq 260); do
		printf 'commit refs/heads/main\ncommitter t <t@example.com> 1 +0000\ndata 0\n'
		[ $i = 1 ] && echo 'from refs/heads/main^0'
		printf 'M 644 inline a\ndata 4000\n'; head -c 4000 /dev/urandom
	done | git fast-import --quiet; git reset -q --hard`
	// The second pack waits for the setup command, and that waits for the pack.
	const setup = `git rev-list --count HEAD > ../first; until [ "$(git rev-list --count HEAD)" = 261 ]; do sleep 0.05; done`
	for name, flags := range map[string][]string{"mirror": nil, "fork": {"--fork"}} {
		t.Run(name, func(t *testing.T) {
			w := checkout(t, history)
			held := w.withGit(`case "$*" in *pack-objects*) [ -e ../remote/a ] && until [ -s ../first ]; do sleep 0.05; done;; esac`)
			held.seed(0, append(flags, "--history", "all", "--setup", setup, "--setup-timeout", "1m")...)
			w.equal(w.there("cat ../first; git rev-parse --is-shallow-repository"), "200\nfalse")
			w.inStep()
		})
	}
}

func TestSeedKilledInTheGitPhase(t *testing.T) {
	// With a directory for a target, sow itself is the parent of git on both sides.
	for _, step := range []string{"init", "pack-objects", "update-ref refs/sow/incoming", "config --local", "update-index", "update-ref -m sow refs/heads"} {
		t.Run(step, func(t *testing.T) {
			w := checkout(t, project+mess)
			w.withGit(`case "$*" in *" ` + step + `"*) kill -9 $PPID; exit 1;; esac`).seed(-1)
			before := w.Local.Files()
			e2e.Run(t, w.Command("pull"))
			w.Local.Is(before)
			w.seed(0)
			w.inStep()
		})
	}
}

func TestFirstPackIsBegunBeforeTheRemoteAnswers(t *testing.T) {
	w := checkout(t, project)
	begun := w.Dir + "/begun"
	rsh := `sh -c 'for i in $(seq 600); do test -e ` + begun + ` && shift && exec sh -c "$*"; sleep 0.1; done; exit 1' rsh`
	w.withGit(`case "$*" in *pack-objects*) echo pack >> ` + begun + `;; esac`).seedThrough(rsh)
	w.equal(w.here("cat "+begun), "pack")
	w.inStep()
}

func TestAFirstPackBringsItsIndex(t *testing.T) {
	for name, setup := range map[string]string{
		"loose": project, "packed": project + "git gc -q; git config pack.packSizeLimit 1m; git config pack.indexVersion 1",
		"SHA-256": "git init -q --object-format=sha256; commit a 1",
	} {
		t.Run(name, func(t *testing.T) {
			w := checkout(t, setup)
			before := w.here("find .git/objects | sort")
			w.withGit(`case "$*" in *index-pack*) exit 1;; esac`).seed(0)
			w.there("git fsck --strict --no-dangling; git verify-pack .git/objects/pack/*.idx")
			w.equal(w.here("find .git/objects | sort"), before)
			w.equal(w.here("find "+w.Dir+" -name 'tmp_*'"), "")
			w.inStep()
		})
	}
}

func TestAFirstPackThatCannotBeWrittenHereGoesBare(t *testing.T) {
	w := checkout(t, project)
	w.withGit(`case "$*" in *pack-objects*--non-empty*) echo 'no room' >&2; exit 1;; esac`).seed(0)
	w.inStep()
}

func TestRemoteGitFailsToStore(t *testing.T) {
	w := checkout(t, project)
	w.withGit(`case "$*" in *"update-ref refs/sow/incoming"*) echo 'no room' >&2; exit 1;; esac`).seed(1).Says("no room", "--history none")
	w.seed(0)
	w.inStep()
}

func TestNoChangeAsksGitOnlyForItsSettings(t *testing.T) {
	w := seeded(t, upstream+"git clone -q ../up .; commit .gitignore '*.log'; touch x.log; "+mess)
	w.there("commit theirs 1")
	w.Sow(0, "pull")
	w.here("git status; git branch spare; git gc -q")
	w.there("git status; git gc -q")
	counted := w.withGit(`echo "$*" >> ` + w.Dir + "/calls")
	// Git's answer is reused only if the files behind it are too old to change unseen.
	w.here("touch -t 200101010000 .git/config .git/HEAD")
	for _, command := range []string{"push", "pull", "status", "status --local"} {
		w.here(": > ../calls")
		counted.Sow(0, strings.Fields(command)...)
		w.equal(w.here("sed 's/.* config /config /' ../calls"), "config --list --show-origin -z")
	}
}

func TestOnAFastLinkALargeSeedTakesNoFileFromThePack(t *testing.T) {
	w := checkout(t, fmt.Sprintf("git init -q; yes | head -c %d > large; git add large; commit last 1", 33<<20))
	w.withGit(`case "$*" in *"cat-file --batch="*) echo read >> ` + w.Dir + `/reads;; esac`).seed(0)
	w.equal(w.here("touch ../reads; cat ../reads"), "")
	w.inStep()
}

func TestWhatTheRemoteDoesDuringAPushIsPulled(t *testing.T) {
	for step, when := range map[string]string{"while objects are stored": "update-ref refs/sow/incoming", "after its branch moved": "add --refresh"} {
		for name, c := range map[string]struct{ work, check, want string }{
			"commit": {"git commit -q --allow-empty -m theirs", "git log -1 --format=%s", "theirs"},
			"branch": {"git branch theirs", "git branch -r --list '*/theirs' | wc -l", "1"},
			"stage":  {"git update-index --chmod=+x a; chmod +x a", "git ls-files -s a | cut -c1-6", "100755"},
		} {
			if name != "branch" && when != "add --refresh" {
				continue // The move of the branch sees those itself.
			}
			t.Run(name+" "+step, func(t *testing.T) {
				w := seeded(t, "git init -q; commit a 1")
				w.here("commit b 1")
				w.withGit(`case "$*" in *" `+when+`"*) `+c.work+`;; esac`).Sow(0, "push")
				w.Sow(0, "pull")
				w.equal(w.here(c.check), c.want)
			})
		}
	}
}

func TestWhatIsDoneHereDuringAPullIsPushed(t *testing.T) {
	for name, c := range map[string]struct{ work, check, want string }{
		"tag":   {"git tag mine", "git tag", "mine"},
		"stage": {"git update-index --chmod=+x a; chmod +x a", "git ls-files -s a | cut -c1-6", "100755"},
	} {
		t.Run(name, func(t *testing.T) {
			w := seeded(t, "git init -q; commit a 1")
			w.there("commit b 1")
			w.withGit(`case "$*" in *" update-ref -m "*refs/heads/*) (`+c.work+`);; esac`).Sow(0, "pull")
			w.Sow(0, "push")
			w.equal(w.there(c.check), c.want)
		})
	}
}
