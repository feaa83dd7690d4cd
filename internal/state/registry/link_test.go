package registry

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/link"
)

func workspace(t *testing.T, names ...string) Workspace {
	w, err := At(t.TempDir(), t.TempDir())
	for i := 0; i < len(names) && err == nil; i++ {
		var l *Link
		if l, err = w.New(names[i], nil, names[i]+":ws", nil); err == nil {
			if strings.HasPrefix(l.Name, "old") {
				l.Retired = int64(i + 1)
			}
			err = l.Save()
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	return w
}

func TestALinkSurvivesItsStorage(t *testing.T) {
	w := workspace(t)
	l, err := w.New("box", nil, "box:ws", nil)
	if err != nil {
		t.Fatal(err)
	}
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
		if _, err := w.New(name, nil, "other:ws", nil); !fault.Is(err, code) {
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
