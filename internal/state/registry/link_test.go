package registry

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/sow/sow/internal/base/codec"
	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/link"
)

func workspace(t *testing.T, names ...string) Workspace {
	w, err := At(t.TempDir(), t.TempDir())
	for i := 0; i < len(names) && err == nil; i++ {
		l := w.New(names[i], names[i]+":ws")
		if strings.HasPrefix(l.Name, "old") {
			l.Retired = int64(i + 1)
		}
		err = l.Save()
	}
	if err != nil {
		t.Fatal(err)
	}
	return w
}

func TestALinkSurvivesItsStorage(t *testing.T) {
	w := workspace(t)
	l := w.New("box", "box:ws")
	l.Settings = link.Settings{
		All: true, Exclude: []string{"*.log"}, Secrets: []link.Secret{{Local: "/a", Remote: "b"}}, History: "all",
		Sprite: link.SpriteSettings{Checkpoint: new(false), MaxRunAfterDisconnect: new(time.Duration(0))},
	}
	if err := l.Save(); err != nil {
		t.Fatal(err)
	}
	got, err := w.Load("box")
	if err != nil || got.ID != l.ID || !got.Stored() {
		t.Fatalf("loaded %+v, %v", got, err)
	}
	if diff := cmp.Diff(l.Settings, got.Settings, cmpopts.EquateEmpty()); diff != "" {
		t.Error(diff)
	}
}

func TestNamesThatCannotBeUsedAreRefused(t *testing.T) {
	w := workspace(t, "box")
	for name, code := range map[string]string{"BOX": "name_taken", "../x": "bad_name", "a.lock": "bad_name", "a..b": "bad_name", "-a": "bad_name"} {
		if err := Taken(w.Names()).Check(name); !fault.Is(err, code) {
			t.Errorf("%q: got %v, want %s", name, err, code)
		}
	}
}

func TestWhichLinkACommandMeans(t *testing.T) {
	for _, row := range []struct {
		links        []string
		choice, want string
	}{
		{[]string{"a"}, "", "a"},
		{[]string{"a", "b"}, "", ""},
		{[]string{"a", "b"}, "b:ws", "b"},
		{[]string{"a", "old"}, "", "a"},
		{[]string{"a", "old"}, "old", "old"},
		{[]string{"old2", "old1"}, "", "old1"},
		{[]string{"a"}, "c", ""},
	} {
		if got, err := workspace(t, row.links...).ChooseCurrent(row.choice); got != row.want || (err == nil) != (row.want != "") {
			t.Errorf("%q of %v: got %q, %v; want %q", row.choice, row.links, got, err, row.want)
		}
	}
}

func TestDerivedNamesDiffer(t *testing.T) {
	taken := Taken([]string{"WS", "ws-3"})
	var got []string
	for _, hints := range [][]string{{"ws"}, {"ws"}, {"Ws"}, {"ws", "a b"}, {"ws-2"}, {"/"}} {
		got = append(got, taken.Derive(hints...))
	}
	if diff := cmp.Diff([]string{"ws-2", "ws-4", "Ws-5", "a-b", "ws-2-2", "remote"}, got); diff != "" {
		t.Error(diff)
	}
}

// Each link of a fan-out asks these, so they must not read all the others.
func TestWhetherThereAreSeveralLinksCostsTheSameForAnyNumber(t *testing.T) {
	cost := func(links int) float64 {
		w := workspace(t)
		for i := range links {
			if err := linkFormat.WriteCache(filepath.Join(w.LinkDir(fmt.Sprint("l", i)), linkFile), codec.Append(nil, new(Link))); err != nil {
				t.Fatal(err)
			}
		}
		return testing.AllocsPerRun(5, func() {
			if !w.SeveralCurrent() || !w.HasOther("l0") {
				t.Error("one link is reported")
			}
		})
	}
	if few, many := cost(70), cost(280); many > few*1.2 {
		t.Errorf("%v allocations for 70 links, and %v for 280", few, many)
	}
	if w := workspace(t, "a", "old1", "old2"); w.SeveralCurrent() || !w.HasOther("a") {
		t.Error("retired links are misjudged")
	}
	if workspace(t, "a").HasOther("a") {
		t.Error("the only link has another")
	}
}
