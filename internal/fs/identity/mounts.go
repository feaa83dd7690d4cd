package identity

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"

	"github.com/sow/sow/internal/base/codec"
	"github.com/sow/sow/manifest"
)

// Mount is a volume, or a single file, that is mounted inside a workspace.
type Mount struct {
	// Path is relative to the workspace.
	Path string
	// File is the top directory of a volume. It is zero for a single file.
	File
}

// Code implements codec.Value.
func (m *Mount) Code(c *codec.Codec) {
	c.String(&m.Path)
	c.Require(manifest.ValidPath(m.Path))
	m.File.Code(c)
}

// MaxMounts bounds the mounts that are followed in one workspace.
const MaxMounts = 4096

// Mounts returns what is mounted below root, sorted. A system that does not say has none.
func Mounts(root string) []Mount {
	root, err := filepath.EvalSymlinks(root)
	if err != nil {
		return nil
	}
	infos, _ := mountinfo.GetMounts(mountinfo.PrefixFilter(root))
	var mounts []Mount
	for _, info := range infos {
		if path, below := strings.CutPrefix(info.Mountpoint, root+"/"); below && manifest.ValidPath(path) {
			mounts = append(mounts, Mount{Path: path, File: At(info.Mountpoint)})
		}
	}
	slices.SortFunc(mounts, func(a, b Mount) int { return manifest.ComparePaths(a.Path, b.Path) })
	mounts = slices.Compact(mounts)
	return mounts[:min(len(mounts), MaxMounts)]
}
