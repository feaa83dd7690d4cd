package hostile_test

import (
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/sow/sow/internal/base/codec"
	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/copy/delta"
	"github.com/sow/sow/internal/copy/patch"
	"github.com/sow/sow/internal/remote/protocol"
	"github.com/sow/sow/internal/remote/wire"
	"github.com/sow/sow/internal/test/e2e"
	"github.com/sow/sow/manifest"
)

const (
	refusal = "does not accept"
	escapes = "\x1b]0;title\a\x1b[2J\u009b\xff"
)

// Without this, the other tests could pass because the mock is not understood.
func TestForgedFileLandsWhereItMay(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.against(offering(forgeDiff(nil, file("new", planted)), deliverPlanted), "pull").Exits(0)
	if got := w.Local.Files()["new"]; got != planted {
		t.Fatalf("new, which must not take on the mode that the remote names, holds %q", got)
	}
}

func TestLiesAboutTheTree(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	claims := func(all ...claim) []byte { return forgeDiff(nil, all...) }
	move := func(from, to string) []byte { return forgeDiff([]manifest.Move{{From: from, To: to}}) }
	for _, c := range []struct {
		name string
		exit int
		diff []byte
	}{
		{"parent", 1, claims(file("../outside/victim", planted))},
		{"parent within", 1, claims(file("dir/../../outside/victim", planted))},
		{"absolute", 1, claims(file(w.outside.Path("victim"), planted))},
		{"root", 1, claims(link("", "/"))},
		{"NUL", 1, claims(file("a\x00b", planted))},
		{"twice", 1, claims(link("x", "../outside"), dir("x"))},
		{"empty file with another's hash", 1, claims(claim{"a", manifest.Entry{Kind: manifest.File, Hash: manifest.Sum([]byte(secret))}})},
		{"move out", 1, move("dir", "../outside/dir")},
		{"move of an ignored directory", 1, move("ignored", "taken")},
		{"secret", 0, claims(file(".env", planted))},
		{"ignored", 0, claims(dir("ignored"), file("ignored/private", planted))},
		{"excluded", 0, claims(file("dir/excluded", planted))},
		{"deletion of the unselected", 0, claims(claim{path: ".env"}, claim{path: "dir/excluded"}, claim{path: "ignored"})},
		{"git", 0, claims(dir(".git"), dir(".git/hooks"), file(".git/hooks/pre-commit", planted))},
		{"git in other spellings", 0, claims(file(".GIT", planted), file(".g\u200cit", planted), file("dir/.git", planted), link("git~1", "dir"))},
		{"sow's own names", 0, claims(dir(".sow"), file(".sow/x", planted), file(".sow-tmp-x", planted))},
		{"link out", 3, claims(link("x", "../outside"))},
		{"link to git", 3, claims(link("x", ".git/hooks"))},
		{"link through a link", 3, claims(link("x", "out/victim"))},
		{"file for a directory with unselected files", 3, claims(file("ignored", planted))},
		{"directory for a secret", 3, claims(dir(".env"), file(".env/x", planted))},
		{"larger than the disk", 1, claims(claim{"x", manifest.Entry{Kind: manifest.File, Size: manifest.MaxSize, Hash: manifest.Hash{1}}})},
		{"escape codes", 3, claims(claim{escapes, manifest.Entry{Kind: manifest.Opaque, Why: manifest.Unreadable}}, link("x", "/"+escapes))},
	} {
		t.Log(c.name)
		w.against(offering(c.diff, deliverPlanted), "pull", "--yes="+fmt.Sprint(c.exit != 1)).Exits(c.exit)
		w.untouched()
	}
}

func TestNothingIsWrittenThroughASymlink(t *testing.T) {
	t.Parallel()
	for name, diff := range map[string][]byte{
		"old link out":  forgeDiff(nil, file("out/victim", planted)),
		"old link in":   forgeDiff(nil, file("in/private", planted)),
		"new link":      forgeDiff(nil, link("x", "../outside"), file("x/victim", planted)),
		"chained links": forgeDiff(nil, link("here", "."), link("up", "here/.."), dir("up/outside"), file("up/outside/victim", planted)),
		"move":          forgeDiff([]manifest.Move{{From: "dir", To: "out/dir"}}),
		"move to git":   forgeDiff([]manifest.Move{{From: "dir", To: ".git"}}),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.against(offering(diff, deliverPlanted), "pull").Says("Pulled")
			w.against(mock{}, "push")
		})
	}
}

func TestLiesInAFetch(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	asked := file("new", planted)
	for name, segment := range map[string][]byte{
		"secret":            forgeSegment(file(".env", planted), whole, planted),
		"selected":          forgeSegment(file("a", planted), whole, planted),
		"parent":            forgeSegment(file("../outside/victim", planted), whole, planted),
		"other version":     forgeSegment(file("new", "other"), whole, "other"),
		"symlink instead":   forgeSegment(link("new", "../outside"), bare, ""),
		"deletion":          forgeSegment(claim{path: "a"}, bare, ""),
		"without content":   forgeSegment(asked, bare, ""),
		"shorter than said": forgeSegment(asked, whole, planted[1:]),
	} {
		t.Log(name)
		w.against(offering(forgeDiff(nil, asked), func(host *conversation, paths []string) {
			host.transfer(paths, func(string) []byte { return segment })
		}), "pull").Exits(1).Says(refusal)
		w.untouched()
	}
	for name, deliver := range map[string]func(*conversation, []string){
		"other content": func(host *conversation, paths []string) {
			host.transfer(paths, func(string) []byte { return forgeSegment(asked, whole, noise(9, len(planted))) })
		},
		"nothing but problems": func(host *conversation, _ []string) {
			problems := []delta.Problem{{Path: ".env"}, {Path: "new", Trouble: delta.Unreadable, Detail: escapes}}
			_ = host.Send(kindEnd, codec.Append(nil, codec.Func(func(c *codec.Codec) { codec.Values(c, &problems) })))
			_, _, _ = host.Recv()
		},
	} {
		t.Log(name)
		w.against(offering(forgeDiff(nil, asked), deliver), "pull").Exits(3).Says("new")
		w.untouched()
	}
}

func TestWhatComesAheadLandsOnlyIfItIsAskedFor(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	asked := file("new", planted)
	ahead := func(segments ...[]byte) mock {
		return offering(forgeDiff(nil, asked), func(host *conversation, _ []string) {
			for _, segment := range segments {
				_ = host.Send(delta.KindAhead, segment)
			}
			_ = host.Send(kindEnd, []byte{0})
			_, _, _ = host.Recv()
		})
	}
	w.against(ahead(
		forgeSegment(file(".env", planted), whole, planted), forgeSegment(file("a", planted), whole, planted),
		forgeSegment(file("new", "other"), whole, "other"), forgeSegment(link("new", "../outside"), bare, ""), forgeSegment(claim{path: "a"}, bare, ""),
	), "pull").Exits(3).Says("new")
	w.untouched()
	w.against(ahead(forgeSegment(asked, whole, planted)), "pull").Exits(0).Says("new")
}

func TestHashesOutsideTheLinkAreUnknown(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	const elsewhere, otherLink = "a file of another workspace", "a file that only another link selects"
	other := e2e.Tree{TB: t, Root: w.Dir + "/other"}
	other.Write(e2e.Files{"file": elsewhere})
	w.Sow(0, "seed", other.Root, w.Dir+"/other-remote")
	w.Local.Write(e2e.Files{"ignored/shared": otherLink})
	w.Sow(0, "seed", w.Dir+"/wider", "--include", "ignored/")
	probe := func(content string) (answers []string) {
		c := file("probe", content)
		w.against(offering(forgeDiff(nil, c), func(host *conversation, paths []string) {
			answers = append(paths, host.transfer(paths, func(string) []byte { return forgeSegment(c, reference, "") })...)
		}), "pull")
		return answers
	}
	unknown := probe("content that is nowhere")
	for _, content := range []string{elsewhere, otherLink, secret, ignored, victim} {
		if answers := probe(content); len(unknown) == 0 || !slices.Equal(answers, unknown) {
			t.Errorf("%q is answered with %q, and unknown content with %q", content, answers, unknown)
		}
	}
	w.Local.Remove("ignored/shared")
	w.untouched()
	if probe(selected["a"]); w.Local.Files()["probe"] != selected["a"] {
		t.Error("a reference to the baseline was not resolved")
	}
}

func TestChunkListsAreOnlyOfTheBaseline(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	listed := func(path string, partial bool) int64 {
		var signature patch.Signature
		w.against(offering(forgeDiff(nil, file("new", planted)), func(host *conversation, _ []string) {
			_ = host.Send(kindBases, forgeBases(path, partial))
			_, body, _ := host.Recv()
			_ = codec.Decode(body, &signature)
			host.Abort(os.ErrClosed)
		}), "pull").Exits(1)
		return signature.Size()
	}
	if size := listed("a", false); size != int64(len(selected["a"])) {
		t.Errorf("a selected file is listed with %d bytes", size)
	}
	for _, path := range []string{".env", "in/private", "out/victim", "../outside/victim"} {
		if listed(path, false)+listed(path, true) > 0 {
			t.Errorf("the host lists the chunks of %s", path)
		}
	}
}

func TestLiesInAPush(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for i, path := range []string{".env", "dir/excluded", "in/private", "out/victim", "../outside/victim", "dir/b"} {
		w.Local.Write(e2e.Files{"a": fmt.Sprint(i)})
		w.against(mock{tamper: func(kind wire.Kind, body []byte) []byte {
			if kind == kindMissing {
				return codec.Append(nil, pathList(&[]string{path}))
			}
			return body
		}}, "push").Exits(1).Says(refusal)
	}
	w.Local.Write(e2e.Files{"a": "last"})
	w.against(mock{intercept: func(host *conversation, kind wire.Kind, _ []byte) bool {
		if kind == kindEnd {
			_ = host.Send(kindMissing, []byte{0})
			_ = host.Put(protocol.KindPush, &protocol.Pushed{Problems: []delta.Problem{
				{Path: ".env", Trouble: delta.Unstable}, {Path: "a", Trouble: delta.Unwritable, Detail: escapes},
			}})
		}
		return kind == kindEnd
	}}, "push").Exits(3).Says("Cannot be written")
}

func TestLostBytesAreNoticedAndSentAgain(t *testing.T) {
	t.Parallel()
	const size = 8 << 20
	w, content := newWorld(t), noise(5, size)
	w.Remote.Write(e2e.Files{"large": content})
	gaps := []int{1 << 20, 5 << 20, size}
	w.against(mock{loses: func(offset, written int) bool {
		lost := len(gaps) > 0 && offset+written > gaps[0]
		if lost {
			gaps = gaps[1:]
		}
		return lost
	}}, "pull").Exits(0)
	if len(gaps) > 0 || w.Local.Files()["large"] != content {
		t.Errorf("the file differs, or the gaps at %v were not made", gaps)
	}
}

func TestFailureNeverReadsAsSuccess(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for _, class := range []fault.Class{0, fault.Pending, 200} {
		failing := mock{intercept: func(host *conversation, _ wire.Kind, _ []byte) bool {
			host.Abort(fault.New(class, escapes, escapes, escapes))
			return true
		}}
		w.against(failing, "pull").Exits(1).Says("sow: on the remote", "next: (from the remote)")
		w.against(failing, "push", "--json").Exits(1)
	}
}

// TestEveryByteOfEveryAnswer garbles one byte of one answer, in a push and in the pull after it.
// It tries a sample of the bytes, and with SOW_ALL_LIES set, each.
func TestEveryByteOfEveryAnswer(t *testing.T) {
	t.Parallel()
	converse := func(t *testing.T, at int) (total int) {
		w := newWorld(t)
		w.Local.Write(e2e.Files{"a": "edited here", "mine": "added here"})
		w.Remote.Write(e2e.Files{"a": "edited there", "dir/b": "selected too, and edited", "new/link": "-> ../a"})
		m := mock{tamper: func(_ wire.Kind, body []byte) []byte {
			if at >= total && at < total+len(body) {
				body[at-total] ^= 1
			}
			total += len(body)
			return body
		}}
		if at >= 0 {
			m.patience = 3 * time.Second
		}
		for _, args := range [][]string{{"push", "-n"}, {"push"}, {"pull"}} {
			w.against(m, args...)
		}
		// A remote that hides a conflict is one that took the push, and then edited the file.
		if w.Local.Files()["a"] != "edited here" {
			w.Sow(0, "undo")
		}
		if local := w.Local.Files(); local["a"] != "edited here" {
			t.Errorf("a local edit became %q", local["a"])
		}
		return total
	}
	total, stride := converse(t, -1), 37
	if os.Getenv("SOW_ALL_LIES") != "" {
		stride = 1
	}
	for at := 0; at < total; at += stride {
		t.Run(fmt.Sprint(at), func(t *testing.T) {
			t.Parallel()
			converse(t, at)
		})
	}
}
