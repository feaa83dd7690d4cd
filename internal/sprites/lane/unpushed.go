package lane

import (
	"context"
	"errors"
	"strings"

	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/transport"
)

// Unpushed is the work in a cloned lane that its origin lacks. No link leads there, so only git can tell.
type Unpushed struct {
	WorkPath string
	// Paths are uncommitted, as git prints them.
	Paths   []string
	Commits bool
	// Unknown means that git could not say.
	Unknown bool
}

// unpushed looks at the cloned lanes among those on the Sprite.
func (s *site) unpushed(ctx context.Context, seen remoteState) ([]Unpushed, error) {
	const script = ` && ahead=$(git rev-list -n 1 --all --not --remotes --tags) && changed=$(git -c core.quotePath=false status --porcelain) &&
echo "ahead $ahead" && printf '%s\n' "$changed" | head -n 100`
	receipts, err := readReceipts(s.dir)
	if err != nil {
		return nil, err
	}
	var all []Unpushed
	for _, r := range receipts {
		if r.Repo == "" || !strings.Contains(seen.lanes, r.ID) {
			continue
		}
		out, err := s.run(ctx, "cd "+quote.Shell(r.WorkPath)+script, nil)
		_, failed := errors.AsType[*transport.ExitError](err)
		if err != nil && !failed {
			return nil, err
		}
		lines := strings.Split(out, "\n")
		// A lane whose clone did not finish has no work in it.
		work := Unpushed{WorkPath: r.WorkPath, Commits: len(lines[0]) > len("ahead "), Unknown: failed && r.State == Prepared}
		for _, line := range lines[1:] {
			work.Paths = append(work.Paths, line[min(len(line), len("XY ")):])
		}
		if work.Commits || work.Unknown || len(work.Paths) > 0 {
			all = append(all, work)
		}
	}
	return all, nil
}
