package pullback

import (
	"crypto/sha256"
	"io"
	"strings"

	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/git/gitcmd"
	"github.com/sow/sow/manifest"
)

// keepPointedTo spares the local files for which the remote has just their LFS pointer, as a git without
// git-lfs checks them out. The baseline takes the pointer, so that the next push sends the file again.
// Until then such a file differs from the baseline, but is no edit: the remote's next change replaces it.
func (p *puller) keepPointedTo(steps []manifest.Step) {
	var kept []string
	for i, s := range steps {
		switch {
		case s.Action != manifest.Agree && p.pointsToLocal(s.New, s):
			steps[i].Action, kept = manifest.Agree, append(kept, s.Path)
		case s.Action == manifest.Clash && s.New.Kind != manifest.Dir && s.Old.Exec == s.Have.Exec && p.pointsToLocal(s.Old, s):
			steps[i].Action = manifest.Take
		}
	}
	if len(kept) > 0 {
		p.Result.Note("git_lfs_pointer", "the remote has only the LFS pointer of "+quote.Some(kept)+", so your version stays", "")
	}
}

// pointsToLocal reports whether version is the LFS pointer of the local file of s.
func (p *puller) pointsToLocal(version manifest.Entry, s manifest.Step) bool {
	if s.Have.Kind != manifest.File || version.Kind != manifest.File || version.Size >= gitcmd.MaxLFSPointer {
		return false
	}
	// The size of a pointer does not depend on its hash, and rules out most files unread.
	pointer := gitcmd.LFSPointer{OID: strings.Repeat("0", 2*sha256.Size), Size: s.Have.Size}
	if int64(len(pointer.Blob())) != version.Size {
		return false
	}
	cursor := p.Host.Tree.Root.Cursor()
	defer cursor.Close()
	file, _, err := cursor.Open(s.Path)
	if err != nil {
		return false
	}
	defer file.Discard()
	pointer, err = gitcmd.LFSPointerTo(io.NewSectionReader(file, 0, s.Have.Size))
	return err == nil && manifest.Sum(pointer.Blob()) == version.Hash
}
