package pullback

import (
	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
)

func inTheWay(path string) error {
	return fault.New(fault.Refused, "in_the_way", "a local file that sow does not carry is at "+quote.Name(path)+"; nothing was changed",
		"move it away, then run `sow pull`")
}
