package main

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/seed"
)

// rememberedFlags returns settings as the flags that would give them.
func rememberedFlags(s seed.Settings) (flags []string) {
	add := func(flag string, values ...string) {
		for _, value := range values {
			if value != "" {
				flags = append(flags, "--"+flag+" "+quote.Word(value))
			}
		}
	}
	if s.Fork {
		flags = append(flags, "--fork")
	}
	if s.All {
		flags = append(flags, "--all")
	}
	add("exclude", s.Exclude...)
	add("include", s.Include...)
	add("pull-include", s.PullInclude...)
	add("hold", s.Hold...)
	for _, secret := range s.Secrets {
		add("secret", secret.Local+":"+secret.Remote)
	}
	add("config", s.Config)
	add("history", s.History)
	add("access", s.Access)
	add("rsh", s.RSH)
	add("remote-state", s.RemoteState)
	add("provider-cli", s.ProviderCLI)
	add("cache", s.Cache)
	add("setup", s.Setup)
	if awake := s.Sprite.KeepAwake; awake != nil && *awake {
		flags = append(flags, "--keep-awake")
	}
	return flags
}

// noteLinks prepares for [app.sayRemembered]. A link that cannot be read is the command's to report.
func (a *app) noteLinks() {
	if a.json || a.quiet || strings.HasPrefix(a.command, "link ") {
		return
	}
	links, _ := seed.Links(seed.LinkOptions{Dir: a.dir})
	a.before = map[string][]string{}
	for _, l := range links {
		a.before[l.Name] = rememberedFlags(l.Settings)
	}
}

// sayRemembered names the flags that links have kept from this command, since they now hold for every later one.
func (a *app) sayRemembered() {
	if a.before == nil {
		return
	}
	links, _ := seed.Links(seed.LinkOptions{Dir: a.dir})
	for _, l := range links {
		known, existed := a.before[l.Name]
		if !existed {
			// That a new link keeps its kind and its way there is no news.
			known = rememberedFlags(seed.Settings{Fork: true, RSH: l.Settings.RSH, RemoteState: l.Settings.RemoteState, Setup: l.Settings.Setup})
		}
		added := slices.DeleteFunc(rememberedFlags(l.Settings), func(flag string) bool { return slices.Contains(known, flag) })
		if flags := strings.Join(added, " "); flags != "" {
			_ = a.out.Flush()
			fmt.Fprintln(os.Stderr, quote.Text("The link "+l.Name+" remembers "+flags+". To drop that: `sow link edit "+l.Name+" --remove "+flags+"`"))
		}
	}
}
