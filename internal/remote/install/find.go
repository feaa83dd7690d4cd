package install

import (
	"context"
	"debug/buildinfo"
	"debug/elf"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/sow/sow/internal/base/fault"
)

// HostPlatform is the platform that this program was built for.
const HostPlatform = runtime.GOOS + "/" + runtime.GOARCH

var selfIsAgent atomic.Bool

// UseSelf declares that this executable, run with the argument "agent", is the agent.
func UseSelf() { selfIsAgent.Store(true) }

// Finder knows the places that an agent can come from.
type Finder struct {
	// Embedded holds agents by platform, which come before all others.
	Embedded map[string]Packed

	executable  string
	selfIsAgent bool
	// checkout and version say where the executable's source was, or is published.
	checkout, version string
	cache             cache
}

// NewFinder returns the Finder of this executable. cacheDir keeps agents'
// hashes, compressed forms and builds between runs.
func NewFinder(cacheDir string) Finder {
	f := Finder{Embedded: embedded, selfIsAgent: selfIsAgent.Load(), checkout: builtFrom(), version: builtVersion()}
	if path, err := os.Executable(); err == nil {
		f.executable, _ = filepath.EvalSymlinks(path)
	}
	if dir, err := filepath.Abs(cacheDir); err == nil && cacheDir != "" {
		f.cache = cache(filepath.Join(dir, "bootstrap"))
	}
	return f
}

// Require fails unless there is an agent for platform, which it builds if it must.
func (f Finder) Require(ctx context.Context, platform string) error {
	_, err := f.find(ctx, platform)
	return err
}

// find returns the agent for platform, and builds it if it must.
func (f Finder) find(ctx context.Context, platform string) (*program, error) {
	if machineOf[platform] == "" {
		return nil, fault.New(fault.Usage, "unsupported_platform", fmt.Sprintf("sow has no agent for %.40q", platform),
			"choose one of "+strings.Join(slices.Sorted(maps.Keys(machineOf)), ", "))
	}
	if p := f.ready(platform); p != nil {
		return p, nil
	}
	err := f.build(ctx, platform)
	switch {
	case err == nil:
		return fileProgram(f.cache.path(f.buildName(platform)), f.cache)
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case f.selfFits(platform): // Dynamically linked, but most remotes have a libc that will do.
		return fileProgram(f.executable, f.cache)
	}
	return nil, fault.New(fault.Failed, "no_agent", "this sow has no agent for "+platform+", and cannot build one",
		"use a release of sow, or install Go, or put "+siblingName(platform)+" beside sow").Because(err)
}

// ready returns an agent for platform that needs no building, or nil.
func (f Finder) ready(platform string) *program {
	if packed, ok := f.Embedded[platform]; ok {
		return embeddedProgram(packed)
	}
	if f.executable == "" {
		return nil
	}
	var paths []string
	for _, name := range []string{siblingName(platform), "sow-agent"} {
		if path := filepath.Join(filepath.Dir(f.executable), name); f.trusted(path) && platformOf(path) == platform {
			paths = append(paths, path)
		}
	}
	if f.selfFits(platform) && !needsLoader(f.executable) {
		paths = append(paths, f.executable)
	}
	for _, path := range append(paths, f.cache.path(f.buildName(platform))) {
		if p, err := fileProgram(path, f.cache); err == nil && p.size > 0 {
			return p
		}
	}
	return nil
}

func (f Finder) selfFits(platform string) bool { return f.selfIsAgent && platform == HostPlatform }

// trusted reports whether path belongs to someone who could replace sow anyway,
// so that another user's file in a directory like /tmp is never run.
func (f Finder) trusted(path string) bool {
	uid, ok := owner(path)
	installer, _ := owner(f.executable)
	return ok && (uid == 0 || uid == os.Geteuid() || uid == installer)
}

func owner(path string) (uid int, ok bool) {
	info, err := os.Stat(path)
	if err != nil {
		return 0, false
	}
	return int(info.Sys().(*syscall.Stat_t).Uid), true
}

func siblingName(platform string) string {
	return "sow-agent-" + strings.ReplaceAll(platform, "/", "-")
}

// platformOf returns the platform of a Go executable, or "".
func platformOf(path string) string {
	info, err := buildinfo.ReadFile(path)
	if err != nil {
		return ""
	}
	settings := map[string]string{}
	for _, s := range info.Settings {
		settings[s.Key] = s.Value
	}
	return settings["GOOS"] + "/" + settings["GOARCH"]
}

// needsLoader reports whether path is a dynamically linked ELF executable.
func needsLoader(path string) bool {
	file, err := elf.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	return slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP })
}
