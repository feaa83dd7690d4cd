package sprites

import (
	"context"
	_ "embed"
	"errors"
	"strings"

	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/fs/ignore"
	"github.com/sow/sow/link"
	"github.com/sow/sow/transport"
)

//go:embed unpushed.sh
var findUnpushed string

// noteUnpushed looks for work in the cloned lanes among those on the Sprite. No link leads there, so only git can tell.
func (s *site) noteUnpushed(ctx context.Context, seen remoteState) error {
	receipts, err := readReceipts(s.dir)
	if err != nil {
		return err
	}
	for _, r := range receipts {
		if r.Repo == "" || !strings.Contains(seen.lanes, r.ID) {
			continue
		}
		out, err := s.run(ctx, "cd "+quote.Shell(r.WorkPath)+" || exit\n"+findUnpushed, nil)
		_, failed := errors.AsType[*transport.ExitError](err)
		if err != nil && !failed {
			return err
		}
		work := parseUnpushed(out)
		work.Root = link.Path(r.WorkPath)
		// A lane whose clone did not finish has no work in it.
		if failed && r.State == link.LanePrepared {
			work.Unknown = "git fails there"
		}
		if work.Any() {
			dir := "~/sow-lane-" + r.ID
			work.Next = []string{"sow clone sprite://" + s.Name + r.WorkPath + " " + dir, "sow -C " + dir + " rescue"}
			s.discarded.Unpulled = append(s.discarded.Unpulled, work)
		}
	}
	return nil
}

func parseUnpushed(output string) link.Unpulled {
	work := link.Unpulled{Paths: []link.Path{}}
	for line := range strings.SplitSeq(output, "\n") {
		switch kind, text, _ := strings.Cut(line, " "); kind {
		case "path":
			work.Paths = append(work.Paths, link.Path(text))
		case "git":
			work.Git, work.GitWork = true, append(work.GitWork, text)
		case "ignored":
			if ignore.IsSecretName(text) {
				work.Withheld = append(work.Withheld, link.Path(text))
			}
		}
	}
	return work
}
