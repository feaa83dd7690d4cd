package install

import (
	"context"
	"crypto/sha256"
	_ "embed" // for the script
	"fmt"
	"io"

	"github.com/sow/sow/internal/base/quote"
	s3cache "github.com/sow/sow/internal/copy/cache"
)

//go:embed download.sh
var downloadSource string

// downloadOutcomes reads what download.sh says. Any other exit of curl, wget or timeout is a failed connection.
var downloadOutcomes = map[string]s3cache.Outcome{
	"fetched": s3cache.Fetched, "unchecked": s3cache.Unused, "tool": s3cache.NoTool,
	"exit 0": s3cache.Damaged, "exit 23": s3cache.Damaged, "exit 141": s3cache.Damaged,
	"exit 22": s3cache.Refused, "exit 8": s3cache.Refused,
	"exit 28": s3cache.Slow, "exit 124": s3cache.Slow,
}

// Download has the remote fetch an upload from the installer's cache, and check its SHA-256. It returns the line
// that then installs it, or "" if the upload is still to be sent. ask must pass a line to the shell function
// obey, by the remote's input and never in a command, and return what the script says. The script then obeys again.
func (i *Installer) Download(ctx context.Context, u *Upload, ask func(line string) (string, error)) (string, error) {
	if i.Cache == nil {
		return "", nil
	}
	objects := []s3cache.Object{agentObject(u.Data)}
	url := i.Cache.Offer(ctx, objects)[0].URL
	if url == "" {
		return "", nil
	}
	said, err := ask(fmt.Sprintf("l=%s n=%x s=%d; %s", quote.Shell(url), sha256.Sum256(u.Data), len(u.Data), Compact(downloadSource, " ")))
	if err != nil {
		return "", err
	}
	outcome, known := downloadOutcomes[said]
	if !known {
		outcome = s3cache.Unreachable
	}
	i.Cache.Report(ctx, objects, []s3cache.Outcome{outcome})
	if outcome != s3cache.Fetched {
		return "", nil
	}
	i.uploaded.Add(-int64(len(u.Data)))
	return u.Unpack(`cat "$a/.$k-0"`), nil
}

// Objects returns a platform's agent in each form that a remote may ask the cache for.
func (f Finder) Objects(ctx context.Context, platform string) ([]s3cache.Object, error) {
	p, err := f.find(ctx, platform)
	if err != nil {
		return nil, err
	}
	gzipped, err := p.gzipped()
	objects := []s3cache.Object{agentObject(gzipped)}
	if p.xz != nil {
		objects = append(objects, agentObject(p.xz))
	}
	return objects, err
}

func agentObject(packed []byte) s3cache.Object {
	return s3cache.Object{Name: fmt.Sprintf("%x.agent", sha256.Sum256(packed)), Write: func(_ context.Context, w io.Writer) error {
		_, err := w.Write(packed)
		return err
	}}
}
