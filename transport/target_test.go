package transport

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/sow/sow/internal/base/fault"
)

var goodTargets = map[string]Target{
	"/srv/a:b/":                  {Kind: Local, Path: "/srv/a:b"},
	"/srv/space /":               {Kind: Local, Path: "/srv/space "},
	"box:ws":                     {Kind: SSH, Host: "box", Path: "ws"},
	" box:~/my ws\r\n":           {Kind: SSH, Host: "box", Path: "~/my ws"},
	"me@corp.example@box:/a@b:c": {Kind: SSH, User: "me@corp.example", Host: "box", Path: "/a@b:c"},
	"me@[fe80::1%eth0]:ws":       {Kind: SSH, User: "me", Host: "fe80::1%eth0", Path: "ws"},
	"ssh://me@box:2222/srv/100%": {Kind: SSH, User: "me", Host: "box", Port: 2222, Path: "/srv/100%"},
	"ssh://[::1]:22/~/ws":        {Kind: SSH, Host: "::1", Port: 22, Path: "~/ws"},
	"ssh://box//ws":              {Kind: SSH, Host: "box", Path: "//ws"},
	"docker://dev@box/ws":        {Kind: Docker, User: "dev", Host: "box", Path: "/ws"},
	"podman://box/~/ws":          {Kind: Podman, Host: "box", Path: "~/ws"},
	"k8s://pod/ws":               {Kind: Kubernetes, Host: "pod", Path: "/ws"},
	"k8s://team:pod/ws":          {Kind: Kubernetes, Namespace: "team", Host: "pod", Path: "/ws"},
	"sprite://my-agent":          {Kind: Sprite, Host: "my-agent"},
	"sprite://my-agent/":         {Kind: Sprite, Host: "my-agent"},
	"sprite://my-agent/srv":      {Kind: Sprite, Host: "my-agent", Path: "/srv"},
}

var badTargets = []string{
	"", "ws", "me@box", "box:", ":ws", "box:~other/ws", "box:a\nb", "a b:ws", "a;b:ws", "::1:ws",
	"-v:ws", "-l@box:ws", "ssh://-v/ws", "docker://--help/ws", "k8s://-n:pod/ws", "k8s://me@pod/ws",
	"ssh://box", "ssh://box:0/ws", "ssh://box:65536/ws", "ssh://box:ws/x", "docker://box", "sprite://", "ftp://box/ws",
	"ssh://me:hunter2@box/ws", "me:hunter2@box:ws", "https://me:hunter2@box/ws", "ssh://me:hunter2/x@box/ws", "sprite://hunter2@box",
	"/" + strings.Repeat("x", maxTarget),
}

func TestParseTarget(t *testing.T) {
	for text, want := range goodTargets {
		if got, err := ParseTarget(text); err != nil || got != want {
			t.Errorf("%q: got %#v, %v", text, got, err)
		}
	}
	dir := t.TempDir()
	t.Chdir(dir)
	if got, err := ParseTarget("./a:b"); err != nil || got != (Target{Kind: Local, Path: filepath.Join(dir, "a:b")}) {
		t.Errorf("relative path: got %#v, %v", got, err)
	}
}

func TestParseTargetRefuses(t *testing.T) {
	for _, text := range badTargets {
		got, err := ParseTarget(text)
		if err == nil {
			t.Errorf("%q: accepted as %#v", text, got)
			continue
		}
		if e := fault.From(err); e.Class != fault.Usage || e.Next == "" || strings.Contains(e.Error()+e.Next, "hunter2") {
			t.Errorf("%q: got %#v", text, e)
		}
	}
}

func FuzzParseTarget(f *testing.F) {
	for text := range goodTargets {
		f.Add(text)
	}
	for _, text := range badTargets {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		target, err := ParseTarget(text)
		if err != nil || len(target.String()) > maxTarget {
			return
		}
		if strings.HasPrefix(target.login(), "-") {
			t.Errorf("%q: %#v reads as an option", text, target)
		}
		if again, err := ParseTarget(target.String()); err != nil || again != target {
			t.Errorf("%q: %#v prints as %q, which gives %#v, %v", text, target, target, again, err)
		}
	})
}
