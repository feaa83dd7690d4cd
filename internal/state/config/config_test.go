package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/link"
)

func load(t *testing.T, content string) (Config, error) {
	t.Helper()
	root := t.TempDir()
	if err := os.WriteFile(filepath.Join(root, FileName), []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
	return Load(root, "")
}

const everyKey = `exclude = ["*.psd"]
include = ["dist/"]
pull_include = ["results/"]
history = 50
access = "ro"
[setup]
command = """
npm ci
make"""
env = { WHERE = "$HOME", PORT = 80 }
[sprite]
ram_mb = 1024
cpus = 2
storage_gb = 10
region = "ord"
runtime = "dev"
labels = ["team"]
name_prefix = "ci"
scope = "agent"
checkpoint = true
keep_awake = true
max_run_after_disconnect = 0
request_timeout = "90s"
wake_timeout = "2m"
[sprite.network]
allow = ["example.com"]
deny = ["example.org"]
defaults = true
[sprite.privileges]
profile = "minimal"
devices = ["null"]
no_new_privileges = true
`

func TestEveryKeyHoweverSaved(t *testing.T) {
	want := Config{
		Exclude: []string{"*.psd"}, Include: []string{"dist/"}, PullInclude: []string{"results/"}, History: "50", Access: "ro",
		Setup: Setup{Command: "npm ci\nmake", Env: map[string]string{"WHERE": "$HOME", "PORT": "80"}},
		Sprite: link.SpriteSettings{
			RAMMB: 1024, CPUs: 2, StorageGB: 10, Region: "ord", Runtime: "dev", Labels: []string{"team"}, NamePrefix: "ci",
			Scope: "agent", Checkpoint: new(true), KeepAwake: new(true),
			MaxRunAfterDisconnect: new(time.Duration), RequestTimeout: 90 * time.Second, WakeTimeout: 2 * time.Minute,
			Network:    link.Network{Allow: []string{"example.com"}, Deny: []string{"example.org"}, Defaults: true},
			Privileges: link.Privileges{Profile: "minimal", Devices: []string{"null"}, NoNewPrivileges: true},
		},
	}
	utf16 := "\xff\xfe" + strings.Join(strings.Split(everyKey, ""), "\x00") + "\x00"
	for _, content := range []string{everyKey, utf16, strings.ReplaceAll(everyKey, "\n", "\r"),
		"\ufeff" + strings.ReplaceAll(everyKey, "\n", "\r\n"), strings.ReplaceAll(everyKey, "]\n", "] \t\n")} {
		got, err := load(t, content)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("error %v\n%s", err, diff)
		}
	}
}

func TestErrorsNameLineKeyAndFix(t *testing.T) {
	for _, c := range []struct{ content, code, message, next string }{
		{"\nexcludes = []", "config_unknown_key", `:2: unknown key "excludes"`, "is exclude"},
		{"[setup]\ncommand = 'a'\nexclude = []", "config_unknown_key", `:3: unknown key "setup.exclude"`, "is exclude"},
		{"[sprite]\n\n[sprite.netwrok]\nallow = []", "config_unknown_key", `:3: unknown key "sprite.netwrok"`, "is sprite.network"},
		{"\nsprite = { ram = 1 }", "config_unknown_key", `:2: unknown key "sprite.ram"`, "is sprite.ram_mb"},
		{"secret = ['.env']", "config_forbidden", ":1: secret is not allowed", "--secret"},
		{"[sprite]\napi-url = 'http://example.com'", "config_forbidden", ":2: sprite.api-url is not allowed", "SPRITES_API_URL"},
		{"exclude = 'a'", "config_value", "exclude must be a list", ""},
		{"include = ['[a']", "config_value", `"[a" can match nothing`, ""},
		{`exclude = ['private\notes']`, "config_value", "has a backslash between names", ""},
		{"exclude = [' private']", "config_value", "starts or ends with a blank", ""},
		{"\nhistory =\u00a01", "config_syntax", ":2: the line has a no-break space", "plain space"},
		{"history = -1", "config_value", "history must be", ""},
		{"access = 'RW'", "config_value", `"rw", "ro", "none"`, ""},
		{"setup = 'make'", "config_value", "setup must be a table", "[setup]"},
		{"[setup]\nenv = ['HOME']", "config_value", ":2: setup.env must be a table of literal", ""},
		{"[setup.env]\n'A;B' = 'c'", "config_value", "not a variable's name", ""},
		{"[sprite]\nwake_timeout = 30", "config_value", ":2: sprite.wake_timeout must be a time with its unit", ""},
		{"\naccess = ro", "config_syntax", "sow.toml:2: ", "TOML"},
		{strings.Repeat("\n", MaxFileSize+1), "config_too_large", "256 KiB", ".sowignore"},
	} {
		_, err := load(t, c.content)
		if !fault.Is(err, c.code) {
			t.Errorf("%.50q: error %v, want %s", c.content, err, c.code)
		} else if f := fault.From(err); f.Class != fault.Usage || !strings.Contains(f.Error(), c.message) || !strings.Contains(f.Next, c.next) {
			t.Errorf("%.50q: %v; %s", c.content, f, f.Next)
		}
	}
}

func TestOnlyTheDefaultFileMayBeMissing(t *testing.T) {
	root := t.TempDir()
	if got, err := Load(root, ""); err != nil || !cmp.Equal(got, Config{}) {
		t.Errorf("got %+v, %v", got, err)
	}
	if err := os.Symlink("gone.toml", filepath.Join(root, FileName)); err != nil {
		t.Fatal(err)
	}
	if _, err := Load(root, ""); !fault.Is(err, "config_unreadable") {
		t.Errorf("a dangling link: error %v", err)
	}
	if _, err := Load(root, filepath.Join(root, "other.toml")); !fault.Is(err, "config_unreadable") {
		t.Errorf("error %v", err)
	}
}
