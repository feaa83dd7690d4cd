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
)

func (v Verdict) String() string {
	return [...]string{"selected", "ignored", "excluded", "secret", "reserved", "partial"}[v]
}

// Reason is a verdict with the rule behind it.
type Reason struct {
	Verdict Verdict
	// Source is the ignore file's path, or words such as "exclude" or "git index".
	// It is empty if no rule applies.
	Source string
	// Line counts from 1 in an ignore file, and is 0 for other sources.
	Line    int
	Pattern string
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
	case r.Source == "":
		return verdict + ": no rule matches"
	case r.Source == trackedByGit.source:
		return verdict + ": tracked by git"
	case r.Line == 0:
		return fmt.Sprintf("%s by the %s pattern %s", verdict, r.Source, rule)
	}
	return fmt.Sprintf("%s by %s:%d: %s", verdict, quote.Name(r.Source), r.Line, rule)
}
