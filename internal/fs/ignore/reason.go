package ignore

import (
	"fmt"

	"github.com/sow/sow/internal/base/quote"
)

// Verdict says whether a path is selected, and if not, what left it out.
type Verdict uint8

// The verdicts.
const (
	Selected Verdict = iota
	Ignored          // by git's ignore files
	Excluded         // by an exclude pattern or .sowignore
	Secret           // withheld, whether or not a rule also leaves it out
	Reserved         // see IsReserved
	Partial          // a directory that is left out, but holds tracked or included paths
	Foreign          // no part of the project, such as .hg, and released by nothing
	// Tracked is a secret in git's index. Only the version that a commit holds is selected.
	Tracked
	// Encrypted is a file that git encrypts. Only the version that a commit holds is selected, as it is stored.
	Encrypted
)

func (v Verdict) String() string {
	return [...]string{"selected", "ignored", "excluded", "secret", "reserved", "partial", "foreign", "tracked", "encrypted"}[v]
}

// Carried reports whether some version of the path travels.
func (v Verdict) Carried() bool { return v == Selected || v == Partial || v.CommittedOnly() }

// CommittedOnly reports a secret of which the committed version travels, and no other.
func (v Verdict) CommittedOnly() bool { return v == Tracked || v == Encrypted }

// Reason is a verdict with the rule behind it.
type Reason struct {
	Verdict Verdict
	// Source is the ignore file's path, or words such as "exclude" or "git index".
	// It is empty if no rule applies.
	Source string
	// Line counts from 1 in an ignore file, and is 0 for other sources.
	Line    int
	Pattern string
	// Lost means that Source no longer has the pattern.
	Lost bool
}

// Brief is String, but gives a secret in two words.
func (r Reason) Brief() string {
	switch r.Verdict {
	case Secret, Tracked:
		return "a secret"
	case Encrypted:
		return "encrypted here"
	default:
		return r.String()
	}
}

// String returns one line that is safe for a terminal.
func (r Reason) String() string {
	verdict, rule := r.Verdict.String(), quote.Name(r.Pattern)
	if r.Verdict == Partial {
		verdict = "partly selected"
	}
	switch {
	case r.Verdict == Reserved:
		return "never carried: the name belongs to git or sow"
	case r.Verdict == Secret:
		return "withheld as a secret: it is untracked and matches " + rule
	case r.Verdict == Tracked:
		return "a secret, of which only the committed version is carried: it matches " + rule
	case r.Verdict == Encrypted && r.Source == stagedCiphertext.source:
		return "a secret, which is carried only as committed and encrypted: git's index has it encrypted"
	case r.Verdict == Encrypted:
		return fmt.Sprintf("a secret, which is carried only as committed and encrypted: %s:%d: %s", quote.Name(r.Source), r.Line, rule)
	case r.Verdict == Foreign:
		return "never carried: " + r.Pattern
	case r.Source == builtSource:
		return "left out as built for one machine: " + r.Pattern
	case r.Source == "":
		return verdict + ": no rule matches"
	case r.Source == trackedByGit.source:
		return verdict + ": tracked by git"
	case r.Lost:
		return fmt.Sprintf("%s by a line that %s no longer has: %s", verdict, quote.Name(r.Source), rule)
	case r.Line == 0:
		return fmt.Sprintf("%s by the %s pattern %s", verdict, r.Source, rule)
	}
	return fmt.Sprintf("%s by %s:%d: %s", verdict, quote.Name(r.Source), r.Line, rule)
}
