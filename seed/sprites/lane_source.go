package sprites

import (
	"fmt"
	"io"
	"net/url"
	"os"
	"regexp"
	"strings"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
)

// maxCard is the size of the largest card.
const maxCard = 1 << 20

var (
	ownerAndName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9-]*/\.?[A-Za-z0-9_-][A-Za-z0-9._-]*$`)
	// badBranch matches what git check-ref-format --branch rejects.
	badBranch = regexp.MustCompile(`^[-/.]|[/.]$|\.\.|//|/\.|@\{|\.lock(/|$)|[\x00-\x20\x7f~^:?*\[\\]|^@$`)
)

// ReadCard reads a task from a file, and refuses one that is no card before it has read it all.
func ReadCard(path string) ([]byte, error) {
	var card []byte
	f, err := os.Open(path)
	if err == nil {
		defer func() { _ = f.Close() }()
		card, err = io.ReadAll(io.LimitReader(f, maxCard+1))
	}
	if err != nil {
		return nil, fault.New(fault.Usage, "bad_card", "cannot read the card", "give --card a readable file").Because(err)
	}
	return card, checkCard(card)
}

func checkCard(card []byte) error {
	if len(card) == 0 || len(card) > maxCard {
		return fault.New(fault.Usage, "bad_card", fmt.Sprintf("the card is empty or larger than %d MiB", maxCard>>20),
			"describe the task in the card, and keep bulk data in the workspace")
	}
	return nil
}

// cloneURL never quotes a rejected repo, which may hold a token.
func cloneURL(repo string) (string, error) {
	if ownerAndName.MatchString(repo) {
		return "https://github.com/" + strings.TrimSuffix(repo, ".git") + ".git", nil
	}
	u, err := url.Parse(repo)
	if err != nil || u.Scheme != "https" || u.Hostname() == "" || u.User != nil ||
		strings.Trim(u.Path, "/") == "" || strings.ContainsAny(repo, "?# ") {
		return "", fault.New(fault.Usage, "bad_repo",
			"the repository is neither owner/name nor an HTTPS URL without credentials, query or fragment",
			"name a public repository; for a private one leave out --repo, and the local workspace is copied")
	}
	return u.String(), nil
}

// cloneScript clones with no environment but PATH, no configuration and no prompt.
func cloneScript(address, branch, dir string) string {
	script := `exec env -i PATH="$PATH" GIT_CONFIG_NOSYSTEM=1 GIT_CONFIG_GLOBAL=/dev/null HOME=/dev/null` +
		` GIT_TERMINAL_PROMPT=0 GIT_ALLOW_PROTOCOL=https git clone --quiet`
	if branch != "" {
		script += " --branch " + quote.Shell(branch)
	}
	return script + " -- " + quote.Shell(address) + " " + quote.Shell(dir)
}
