package registry

import "github.com/sow/sow/internal/base/codec"

// codeVersion2 codes the fields that version 2 of the link's record adds.
func (l *Link) codeVersion2(c *codec.Codec) {
	c.Strings(&l.Settings.Hold)
	c.Bool(&l.Settings.Fork)
	c.String(&l.Settings.Cache)
}
