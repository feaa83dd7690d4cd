package bootstrap

import (
	"fmt"
	"hash/crc32"
	"strings"
)

// visit is what one connection has learnt for the next. It is kept as one
// string: "PLATFORM[ via RSH-SUM][ over text]".
type visit struct {
	// platform is empty if the channel is untried.
	platform string
	// text means that the channel changes bytes.
	text bool
}

const overText = " over text"

func via(rsh string) string {
	if rsh == "" {
		return ""
	}
	return fmt.Sprintf(" via %08x", crc32.ChecksumIEEE([]byte(rsh)))
}

func (v visit) format(rsh string) string {
	switch {
	case v.platform == "":
		return ""
	case v.text:
		return v.platform + via(rsh) + overText
	}
	return v.platform + via(rsh)
}

// parseVisit reads what format returned. A visit through another rsh counts as none.
func parseVisit(saved, rsh string) visit {
	platform, _, _ := strings.Cut(saved, " ")
	v := visit{platform: platform, text: strings.HasSuffix(saved, overText)}
	if v.format(rsh) != saved {
		return visit{}
	}
	return v
}
