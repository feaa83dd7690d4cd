package seed

import (
	"maps"
	"slices"

	"github.com/sow/sow/internal/base/quote"
)

// noteLostPatterns names what stays home although its .sowignore or sow.toml no longer says so, and how to send it.
func (p *pusher) noteLostPatterns() {
	hidden := p.selection.HiddenByLostPatterns(p.local)
	for _, file := range slices.Sorted(maps.Keys(hidden)) {
		p.Result.Note("patterns_lost",
			quote.Name(file)+" is gone or has lost lines, perhaps through git; what they hid stays here: "+quote.Some(hidden[file]),
			"to send that, edit the file yourself, as with `echo >> "+quote.Operand(file)+"`, then run `sow push`")
	}
}
