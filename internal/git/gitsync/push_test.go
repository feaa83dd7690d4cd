package gitsync

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/sow/sow/internal/test/testenv"
)

// commits is a script that adds n commits to main, each changing one of 50 files.
func commits(n int) string {
	return fmt.Sprintf(`awk -v from="$(git rev-parse -q --verify HEAD | sed 's/^/from /')" 'BEGIN { for (i = 1; i <= %d; i++)
		printf "commit refs/heads/main\ncommitter A <a@example.com> %%d +0000\ndata 0\n%%sM 644 inline f%%d\ndata <<E\n%%d\nE\n", 1e9+i,
			i == 1 && from ? from "\n" : "", i%%50, i }' |
		git fast-import --quiet && git reset -q --hard`, n)
}

const allObjects = "git cat-file --batch-all-objects --batch"

func TestSeedMatchesStatus(t *testing.T) {
	const mess = ` && commit gone 1 && commit moved 1 && commit uncached 1 && commit 'odd "name' 1 && git tag light && git tag -am v1 v1 && commit same 1
		echo 2 > a; git add a; echo 3 > a; echo 2 > b; echo n > new; git add new; echo i > intent; git add -N intent; echo u > untracked
		git rm -q gone; git mv moved there; git rm -q --cached uncached; chmod +x dir/c; ln -s a link; git add link`
	for name, start := range map[string]string{
		"sha1":        project,
		"sha256":      strings.Replace(project, "init .", "init . --object-format=sha256", 1),
		"detached":    project + " && git checkout -q --detach",
		"index v4":    project + " && git update-index --index-version 4",
		"split index": project + " && git config core.splitIndex true",
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, start+mess)
			w.push()
			w.idle()
			w.inStep()
			w.same("git log --format=%H && git describe && git tag && git config user.email")
			equal(t, "implied", strings.Join(w.implied.sorted(), ","), `new,odd "name,same,there`)
			w.here("git commit -qam all")
			w.push()
			w.inStep()
			w.there("commit a 4 && echo s > staged && git add staged && echo i > later && git add -N later")
			w.pull()
			w.inStep()
		})
	}
}

func TestNoChangeIsFree(t *testing.T) {
	w := serialWorld(t, project)
	w.push()
	w.same("touch -t 200101010000 a && git status --short")
	push, pull := w.dial(), w.dial()
	t.Setenv("PATH", "")
	p, err := push.Push(t.Context(), PushOptions{})
	must(t, err)
	must(t, p.Finish(nil))
	q, err := pull.Pull(t.Context(), PullOptions{})
	must(t, err)
	must(t, q.Finish())
	equal(t, "messages", w.messages, 0)
	equal(t, "HEAD, read without git", ReadState(t.Context(), w.local).Repos[0], push.Local.Repos[0])
}

func TestUnbornBranch(t *testing.T) {
	w := newWorld(t, "init . -b trunk && echo 1 > a && git add a && echo 1 > b")
	w.push()
	w.inStep()
	w.there("git commit -qm first")
	w.pull()
	w.inStep()
	_, err := Revert(t.Context(), w.local, &w.memory, w.undo)
	must(t, err)
	equal(t, "status", w.here("git status -sb"), "## No commits yet on trunk\nA  a\n?? b")
}

func TestWorktreeWithSubmodule(t *testing.T) {
	w := newWorld(t, `cd ..; init lib; (cd lib; commit l 1; commit l 2); init origin; (cd origin; commit a 1; git submodule -q add ../lib 'my lib'; git commit -qm sub; git tag -am v1 v1)
		git clone -q origin clone; cd clone; git config user.name L; git config user.email l@example.com
		git worktree add -q --track -b work '../lo: cal' origin/main; cd '../lo: cal'; git submodule -q update --init; commit b 1; commit b 2
		(cd ../origin; commit ahead 1); git fetch -q; echo dirty > 'my lib/l'`)
	w.push()
	w.inStep()
	w.same("git status -sb && git log --format=%H HEAD origin/HEAD && git describe && git submodule status | cut -d' ' -f1,2 && git -C 'my lib' log --format=%H")
	w.idle()
	w.there("cd 'my lib' && git commit -qam inner && cd .. && git commit -qam outer")
	w.pull()
	w.inStep()
	w.idle()
}

func TestOnlyTheIndexMakesASubmodule(t *testing.T) {
	w := newWorld(t, project+` && init nested && (cd nested && commit n 1) && printf '[submodule "n"]\npath = nested\n' > .gitmodules`)
	w.push()
	equal(t, "nested repository sent", exists(w.remote+"/nested/.git"), false)
}

func TestShallowAndPartialClones(t *testing.T) {
	for _, how := range []string{"--depth=2", "--filter=blob:none", "--filter=tree:0"} {
		t.Run(how, func(t *testing.T) {
			w := newWorld(t, `init ../o; (cd ../o; git config uploadpack.allowFilter true; commit a 1; commit a 2; commit a 3)
				git clone -q `+how+` "file://$PWD/../o" .; git config user.name L; git config user.email l@example.com; commit b 1; commit b 2; rm -rf ../o`)
			w.push()
			w.same("git status -sb && git log -3 --format=%H")
			w.there("git fsck && commit a 4")
			w.pull()
			w.here("commit a 5")
			w.push()
			w.same("git status -sb && git log -5 --format=%H")
			w.there("git fsck")
		})
	}
}

func TestSparseCheckout(t *testing.T) {
	w := newWorld(t, project+" && git sparse-checkout set --cone other")
	w.push()
	w.inStep()
}

func TestFilters(t *testing.T) {
	testenv.Need(t, "git-lfs")
	w := newWorld(t, `init . && git lfs install --local >&2 && git lfs track '*.bin' >&2 && git config core.autocrlf true
		printf 'a\r\nb\r\n' > crlf; echo big > x.bin; printf plain > plain; git add . && git commit -qm one`)
	w.push()
	w.inStep()
	equal(t, "claimed", w.implied["crlf"] || w.implied["x.bin"] || !w.implied["plain"], false)
	w.there("echo bigger > x.bin && git commit -qam two")
	w.pull()
	w.inStep()
}

func TestHistory(t *testing.T) {
	w := newWorld(t, "init . && "+commits(3000)+" && git tag -am old old HEAD~2000")
	count := func(w *world) string { return w.there("git fsck && git rev-list --count HEAD") }
	must(t, w.memory.SetHistory(5))
	w.push()
	equal(t, "commits", count(w), "5")
	w.here("for i in 1 2 3 4 5 6 7; do commit a x$i; done")
	w.push()
	equal(t, "commits", count(w), "12")
	w.here("git switch -qc old-work old")
	w.pushWith(PushOptions{Switch: true})
	w.inStep()
	equal(t, "commits", count(w), "5")
	w.same("git describe")
	must(t, w.memory.SetHistory(HistoryAll))
	w.push()
	equal(t, "commits", count(w), "1000")

	none := w.link("none")
	must(t, none.memory.SetHistory(HistoryNone))
	none.push()
	equal(t, "repository", exists(none.remote+"/.git"), false)
}

func TestDefaultHistory(t *testing.T) {
	const bulkyStart = "head -c 600000 /dev/urandom > big && git add big && git commit -qm big && git rm -q big && git commit -qm gone && "
	for name, c := range map[string]struct{ script, count, share string }{
		"the newest":       {bulkyStart + commits(400), "200", "200 of 402"},
		"a near tag":       {bulkyStart + commits(400) + " && git tag -am v1 v1 HEAD~9", "200", "200 of 402"},
		"down to a tag":    {bulkyStart + commits(400) + " && git tag -am v1 v1 HEAD~299", "300", "300 of 402"},
		"a tag too far":    {bulkyStart + commits(1100) + " && git tag -am v1 v1 HEAD~1000", "200", "200 of 1102"},
		"little more":      {commits(300), "300", ""},
		"a tiny long past": {commits(1100), "1100", ""},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "init . && "+c.script)
			notes := w.pushWith(PushOptions{}).Notes
			equal(t, "commits", w.there("git fsck --no-dangling && git rev-list --count HEAD"), c.count)
			if c.share == "" {
				w.noted(notes)
			} else {
				w.noted(notes, "git_history_short")
				equal(t, "note", notes[0].Message, "the remote got the newest "+c.share+" commits")
			}
			w.there("commit a 1")
			w.pull()
			w.here("commit b 1")
			w.push()
			w.inStep()
		})
	}
}

func TestMergeOfABranchFromBeforeTheCut(t *testing.T) {
	w := newWorld(t, "init . && head -c 600000 /dev/urandom > big && git add big && git commit -qm big && git rm -q big && git commit -qm gone && "+commits(300))
	w.push("git_history_short")
	w.here("git switch -qc old HEAD~250 && commit o 1 && git switch -q main && git merge -q --no-edit old")
	w.push()
	w.there("git switch -qc side HEAD^2 && commit s 1 && git switch -q main && git merge -q --no-edit side && git branch -qd side")
	w.pull()
	w.inStep()
}

func TestPushAfterAPrune(t *testing.T) {
	const prune = " && git reflog expire --expire=now --all && git gc -q --prune=now"
	w := seeded(t)
	w.here("echo 2 > a && git commit -qa --amend -m amended" + prune)
	w.push()
	w.inStep()
	w.here("git switch -q --orphan fresh && commit z 1 && git branch -qD main" + prune)
	w.pushWith(PushOptions{Switch: true})
	w.inStep()
}

func TestAStagedSecretStaysHome(t *testing.T) {
	w := newWorld(t, project+" && commit tracked.env KEY=")
	w.secret = set{".env": true, "tracked.env": true, "later.env": true}
	w.here("echo hunter2 | tee .env tracked.env > later.env && echo 2 > a && git rm -q b && git add .env tracked.env a && git add -N later.env")
	p, err := w.dial().Push(t.Context(), PushOptions{})
	must(t, err)
	must(t, p.Finish(func(string) bool { return true }))
	w.noted(p.Notes, "git_secret_staged")
	equal(t, "staged there", w.there("git diff --cached --name-status && git ls-files '*.env'"), "M\ta\nD\tb\ntracked.env")
	equal(t, "leaked", strings.Contains(w.there(allObjects), "hunter2"), false)

	staged := w.here("git ls-files -s '*.env'")
	w.there("git checkout -q . && commit n 1")
	w.baseline = w.files(w.remote)
	delete(w.baseline, "n")
	w.pull()
	equal(t, "staged here", w.here("git ls-files -s '*.env'"), staged)
}

func TestWorktreesKeepTheirSideRefsApart(t *testing.T) {
	w := seeded(t)
	other := w.link("box")
	other.local = w.here("git worktree add -qb side ../second && cd ../second && pwd")
	other.push()
	for _, side := range []*world{w, other, w} {
		side.there("git switch -qC agent && commit n $(git rev-parse HEAD)$PWD")
		side.pullWith(PullOptions{})
	}
	equal(t, "first", w.here("git rev-parse sow/box/agent"), w.there("git rev-parse HEAD"))
	equal(t, "second", w.here("git rev-parse sow/box@second/agent"), other.there("git rev-parse HEAD"))
}

func TestShallowRemoteIsAdopted(t *testing.T) {
	w := newWorld(t, "init . && "+commits(20))
	w.memory.History = 3
	w.push()
	w.there("commit a 1")
	w.memory = Memory{}
	w.pull()
	w.inStep()

	behind := w.link("behind")
	behind.local, behind.remote = w.here("git clone -q --no-local . ../behind && cd ../behind && git reset -q --hard HEAD~9 && pwd"), w.remote
	behind.here("git remote remove origin && git reflog expire --expire=now --all && git gc -q --prune=now")
	_, err := behind.dial().Pull(t.Context(), PullOptions{})
	w.fails(err, "git_history_gap")

	blank := w.link("blank")
	blank.local, blank.remote = w.here("init ../blank && cd ../blank && pwd"), w.remote
	blank.pull()
	blank.inStep()
	blank.same("git log --format=%H")
}

func TestTargetOfAnotherUser(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("needs root")
	}
	w := newWorld(t, project)
	must(t, os.Chown(w.remote, 1000, 1000))
	w.push()
	equal(t, "not handed over", w.there("find .git ! -uid 1000"), "")
	w.there("export GIT_DIR=.git && commit .gitattributes '* filter=x' && git config filter.x.clean 'touch .git/ran; cat' && touch -t 200101010000 a")
	w.pull()
	w.inventory(InventoryOptions{})
	equal(t, "HEAD", w.here("git rev-parse HEAD"), w.there("GIT_DIR=.git git rev-parse HEAD"))
	equal(t, "the owner's filter ran", exists(w.remote+"/.git/ran"), false)
}

func TestHistoryLeavesOutWhatTheSelectionDoes(t *testing.T) {
	w := newWorld(t, project+" && commit key hunter2 && git rm -q key && git commit -qm gone && commit a 2")
	w.excluded["key"] = true
	leaked := func() bool { return strings.Contains(w.there("git fsck && "+allObjects), "\nhunter") }
	w.push("git_history_cut")
	w.inStep()
	equal(t, "commits", w.there("git rev-list --count HEAD"), "2")
	w.here("echo hunter3 > key && git add key")
	w.push("git_withheld")
	w.here("git commit -qm key")
	w.push("git_withheld")
	w.here("git rm -q key && git commit -qm gone")
	w.push("git_history_cut")
	w.inStep()
	equal(t, "leaked", leaked(), false)
	must(t, w.memory.SetHistory(HistoryAll))
	w.push()
	equal(t, "sent on request", leaked(), true)
	w.same("git log --format=%H")
}

func TestSnapshot(t *testing.T) {
	w := newWorld(t, project+" && echo 1 > dir/new")
	w.excluded["a"] = true
	w.push("git_snapshot")
	equal(t, "remote", w.there("git status -s && git rev-list --count HEAD && git ls-files"), "1\nb\ndir/c\ndir/new")
	w.there("commit b 2")
	w.idle()
	w.pull()
	equal(t, "status", w.here("git status -s"), " M b\n?? dir/new")
	_, err := w.dial().Review(t.Context(), "review")
	w.fails(err, "git_unavailable")
	w.here("git switch -qc other")
	w.pushRefused(PushOptions{}, "git_branch")
	w.pushWith(PushOptions{Switch: true})
	w.idle()

	override := w.link("override")
	override.excluded["a"] = true
	must(t, override.memory.SetHistory(HistoryAll))
	override.push()
	override.inStep()

	for history, want := range map[History]string{HistoryDefault: "1", 2: "3"} {
		sub := w.link("sub")
		sub.local += "/dir"
		must(t, sub.memory.SetHistory(history))
		sub.push("git_snapshot")
		equal(t, "remote", sub.there("git fsck --no-dangling && git status -s && git rev-list --count HEAD && git ls-files"), want+"\nc\nnew")
	}

	stray := w.link("stray")
	stray.local += "/stray"
	w.here("mkdir stray && echo 1 > stray/s")
	stray.push()
	equal(t, "repository", exists(stray.remote+"/.git"), false)
}

func TestPushResumes(t *testing.T) {
	for name, interrupt := range map[string]func(*world, *Push){
		"after objects": func(*world, *Push) {},
		"after files":   func(w *world, p *Push) { w.sendFiles(p) },
		"after the index": func(w *world, p *Push) {
			w.sendFiles(p)
			w.there("git read-tree " + incomingRef)
		},
		"after all": func(w *world, p *Push) { must(w, p.Finish(w.sendFiles(p))) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, project)
			for _, edit := range []string{"echo s > s && git add s", "commit a 2 && git rm -q b", "git commit -q --amend -m amended"} {
				w.here(edit)
				l := w.dial()
				stored := w.memory
				stored.repos = nil
				for _, r := range w.memory.repos {
					stored.repos = append(stored.repos, new(*r))
				}
				p, err := l.Push(t.Context(), PushOptions{})
				must(t, err)
				interrupt(w, p)
				w.memory = stored
				w.push()
				w.inStep()
			}
		})
	}
}

func TestPushKeepsTheRemotesWork(t *testing.T) {
	w := seeded(t)
	old := w.there("echo mine > own && git add own && git rev-parse HEAD")
	w.here("git commit -q --amend -m amended")
	w.push()
	w.same("git rev-parse HEAD")
	equal(t, "remote", w.there("git status -s && git rev-parse "+backupPrefix+old), "A  own\n"+old)

	w.there("echo theirs > a")
	w.here("commit a 2")
	w.push("git_not_moved")
	w.there("git add a && echo 2 > a")
	w.here(w.printed(w.push("git_not_moved").Notes[0].Next)[0])
	w.push()
	w.same("git rev-parse HEAD")

	tip := w.there("commit b 2 && git rev-parse HEAD")
	w.push()
	w.here("echo 3 > a && git commit -qa --amend -m again")
	w.push("git_diverged")
	w.pushRefused(PushOptions{Switch: true}, "git_not_carried")
	equal(t, "remote", w.there("git rev-parse HEAD && cat a"), tip+"\n2")
}

func TestURLs(t *testing.T) {
	for _, c := range []struct{ url, clean, public string }{
		{"https://token@h.invalid/r?key=1#x", "https://h.invalid/r", "https://h.invalid/r"},
		{"https://u:p/a@ss@h.invalid:8/r", "https://h.invalid:8/r", "https://h.invalid:8/r"},
		{"https://t@h.invalid/@scope/r", "https://h.invalid/@scope/r", "https://h.invalid/@scope/r"},
		{"ssh://git:p@h.invalid:22/r", "ssh://git@h.invalid:22/r", "https://h.invalid/r"},
		{"git@h.invalid:o/r.git", "git@h.invalid:o/r.git", "https://h.invalid/o/r.git"},
		{"git:p@h.invalid:r", "git@h.invalid:r", "https://h.invalid/r"},
		{"ext::run --password p", "", ""},
		{"/srv/a:b", "/srv/a:b", ""},
	} {
		equal(t, "clean", cleanURL(c.url), c.clean)
		equal(t, "public", publicURL(c.url), c.public)
	}
}

func TestLooseObjectsGoInSeveralPacks(t *testing.T) {
	w := newWorld(t, "init . && seq 2100 | split -l1 -a4 && git add . && git -c gc.auto=0 commit -qm many")
	p, err := w.dial().Push(t.Context(), PushOptions{})
	must(t, err)
	must(t, p.Finish(func(string) bool { return true }))
	equal(t, "packs", w.there("git fsck --no-dangling && ls .git/objects/pack | grep -c idx"), "3")
	equal(t, "implied", p.Implied("xaaaa"), true)
}

func TestFailuresLeaveTheChannelInStep(t *testing.T) {
	w := seeded(t)
	w.here("commit a 2")
	w.there("cp .git/config saved && echo '[' >> .git/config")
	l := w.dial()
	_, err := l.Push(t.Context(), PushOptions{})
	w.fails(err, "git_remote_failed")
	w.there("mv saved .git/config && touch .git/index.lock")
	p, err := l.Push(t.Context(), PushOptions{})
	must(t, err)
	applied := w.sendFiles(p)
	w.fails(p.Finish(applied), "git_remote_failed")
	w.there("rm .git/index.lock")
	w.push()
	w.inStep()
}

func TestADamagedPackOrIndexIsNotKept(t *testing.T) {
	w := newWorld(t, "init . && commit a 1")
	w.there("git init -q")
	here := newTask(t.Context()).openRepo(w.local, "")
	there := newTask(t.Context()).openRepo(w.remote, "")
	var sent bytes.Buffer
	must(t, here.packIndexed(t.Context(), &sent, route{scratchDir: t.TempDir()}, "HEAD\n", "--revs"))
	for _, at := range []int{100, sent.Len() - 100} {
		flipped := bytes.Clone(sent.Bytes())
		flipped[at] ^= 1
		for _, damaged := range [][]byte{flipped, flipped[:at]} {
			if there.addPack(bytes.NewReader(damaged)) == nil {
				t.Errorf("damage at %d went unnoticed", at)
			}
		}
	}
	equal(t, "left", w.there("find .git -name '*.pack' -o -name '*.idx'"), "")
	must(t, there.addPack(&sent))
	equal(t, "object", w.there("git cat-file -t "+w.here("git rev-parse HEAD")), "commit")
}

func TestASecretThatIsStagedDuringAPushStaysHome(t *testing.T) {
	w := seeded(t)
	w.here("echo new > fresh; git add fresh")
	l := w.dial()
	l.Secret = func(path string) bool {
		w.here("echo hunter2 > .env; git add -f .env")
		return path == ".env"
	}
	_, err := l.Push(t.Context(), PushOptions{})
	must(t, err)
	equal(t, "secret objects", w.there("git cat-file --batch-all-objects --batch | grep -ac hunter2 || true"), "0")
	equal(t, "the staged file", w.there("git cat-file -p "+w.here("git rev-parse :fresh")), "new")
}
