package guard

import (
	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/link"
)

// Ends names the two ends of a link, for messages.
type Ends struct{ Root, Target string }

// SeedCommand returns the command that seeds the link.
func (e Ends) SeedCommand() string {
	return "sow seed " + quote.Word(e.Root) + " " + quote.Word(e.Target)
}

// Refusal returns the error for an action that refuses, and nil for any other.
func (e Ends) Refusal(a Action) error {
	target := quote.Name(e.Target)
	adopt := "keep what is there with `" + e.SeedCommand() + " --adopt`, which loses nothing and reports files that differ as conflicts"
	const fetch = ", or fetch its work with `sow pull --adopt`"
	switch a {
	case RefuseUnfinished:
		return fault.New(fault.Refused, link.CodeSeedIncomplete,
			"the first copy to "+target+" did not finish, so what is missing there is no deletion", "finish it with `sow push`")
	case RefuseMissing:
		return refuse(link.CodeRemoteMissing, target+" is missing or empty, and not the workspace that was seeded",
			"seed it again with `"+e.SeedCommand()+"`")
	case RefuseOccupied:
		return refuse(link.CodeTargetNotEmpty, target+" is not empty", "choose an empty directory, or "+adopt)
	case RefuseForeign:
		return refuse(link.CodeRemoteUnknown, target+" is in a state that this link has no record of", adopt+fetch)
	case RefuseReplaced:
		return refuse(link.CodeRemoteReplaced, target+" is not the workspace that was seeded", "empty it and seed again, or "+adopt+fetch)
	default:
		return nil
	}
}

// Emptied returns the error for a remote that has lost all its files.
func (e Ends) Emptied() error {
	return refuse(link.CodeRemoteEmptied, quote.Name(e.Target)+" has been emptied",
		"fill it again with `"+e.SeedCommand()+"`, or delete the local files too with `sow pull --yes`")
}

func refuse(code, why, next string) error {
	return fault.New(fault.Refused, code, why+"; nothing was changed", next)
}
