package settings

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/git/gitsync"
	"github.com/sow/sow/link"
)

func TestALinksOwnSettingsBeatTheFile(t *testing.T) {
	root := t.TempDir()
	file := "exclude = ['*.psd']\npull_include = ['results/']\nhistory = 50\naccess = 'ro'\n"
	if err := os.WriteFile(filepath.Join(root, "sow.toml"), []byte(file), 0o600); err != nil {
		t.Fatal(err)
	}
	own := link.Settings{Exclude: []string{"*.log"}, Secrets: []link.Secret{{Local: "/elsewhere/key", Remote: "key"}}}
	for access, want := range map[string]string{"": "none", link.ReadWrite: "50"} {
		own.Access = access
		e, err := Load(root, filepath.Join(root, "state"), own)
		if err != nil {
			t.Fatal(err)
		}
		got, err := e.History()
		if parsed, _ := gitsync.ParseHistory(want); err != nil || got != parsed {
			t.Errorf("with access %q the history is %v, %v; want %s", access, got, err, want)
		}
		// What is only pulled, secret or sow's own is never pushed.
		if got, want := e.Rules().Exclude, []string{"*.psd", "*.log", "results/", "/state", "/key"}; !slices.Equal(got, want) {
			t.Errorf("the excludes are %q, want %q", got, want)
		}
	}
}

func TestBadSettingsAreRefused(t *testing.T) {
	root := t.TempDir()
	if err := os.WriteFile(filepath.Join(root, "key"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for name, s := range map[string]link.Settings{
		"a pattern that matches nothing": {Exclude: []string{"[a"}},
		"an unknown history":             {History: "some"},
		"an unknown access":              {Access: "wo"},
		"a missing secret":               {Secrets: []link.Secret{{Local: "none"}}},
		"a secret that climbs":           {Secrets: []link.Secret{{Local: "key", Remote: "../key"}}},
		"a secret in git's directory":    {Secrets: []link.Secret{{Local: "key", Remote: ".git/config"}}},
		"a variable with no name":        {SetupEnv: []string{"=1"}},
	} {
		if _, err := Checked(root, s); err == nil || fault.From(err).Class != fault.Usage {
			t.Errorf("%s: %v", name, err)
		}
	}
}
