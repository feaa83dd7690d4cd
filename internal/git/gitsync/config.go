package gitsync

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// The identity of sow's own commits, and of the remote's when the user has none.
const (
	neutralName  = "sow"
	neutralEmail = "sow@localhost"
)

// statusKeys are the settings that bear on what `git status` says. None names a command.
var statusKeys = []string{
	"core.autocrlf", "core.eol", "core.safecrlf", "core.filemode", "core.symlinks", "core.quotepath",
	"diff.renames", "diff.ignoresubmodules", "status.renames", "status.showuntrackedfiles",
}

// basicSettings returns the identity and the settings of statusKeys.
func (r *repo) basicSettings() []setting {
	settings := []setting{
		{"user.name", cmp.Or(r.config["user.name"], neutralName)},
		{"user.email", cmp.Or(r.config["user.email"], neutralEmail)},
	}
	for _, key := range statusKeys {
		// The remote's git has probed its own disk, and knows better what that can do.
		probed := key == "core.filemode" || key == "core.symlinks"
		if value, ok := r.config[key]; ok && (!probed || value == "false") {
			settings = append(settings, setting{key, value})
		}
	}
	return settings
}

// settings returns all the configuration that the remote gets.
func (r *repo) settings(branch string) []setting {
	settings := r.basicSettings()
	upstream := r.config["branch."+branch+".remote"]
	for _, name := range distinct("origin", upstream) {
		url := cleanURL(r.config["remote."+name+".url"])
		if url == "" || !validName(name) {
			continue
		}
		settings = append(settings, setting{"remote." + name + ".url", url},
			setting{"remote." + name + ".fetch", "+refs/heads/*:refs/remotes/" + name + "/*"})
		if merge := r.config["branch."+branch+".merge"]; name == upstream && merge != "" {
			settings = append(settings, setting{"branch." + branch + ".remote", name}, setting{"branch." + branch + ".merge", merge})
		}
	}
	for _, key := range slices.Sorted(maps.Keys(r.config)) {
		if url := cleanURL(r.config[key]); strings.HasPrefix(key, "submodule.") && strings.HasSuffix(key, ".url") && url != "" {
			settings = append(settings, setting{key, url})
		}
	}
	return settings
}

// cleanURL returns a remote's address without credentials, or "" for one that
// is given to a helper program, in a syntax of its own.
func cleanURL(url string) string {
	if helper, _, ok := strings.Cut(url, "::"); ok && !strings.ContainsAny(helper, "[/") {
		return ""
	}
	scheme, rest, hasScheme := strings.Cut(url, "://")
	if !hasScheme {
		if user, place, ok := strings.Cut(url, "@"); ok && strings.Contains(user, ":") && strings.Contains(place, ":") {
			user, _, _ = strings.Cut(user, ":")
			return user + "@" + place
		}
		return url
	}
	// Passwords are written with any character unescaped, so the last @ ends them, unless it starts a path element.
	login := ""
	if at := strings.LastIndexByte(rest, '@'); at >= 0 {
		authority, _, _ := strings.Cut(rest, "/")
		if at > 0 && rest[at-1] == '/' && !strings.Contains(authority, ":") {
			at = strings.LastIndexByte(authority, '@')
		}
		if at >= 0 && strings.Contains(scheme, "ssh") {
			user, _, _ := strings.Cut(rest[:at], ":")
			login = user + "@"
		}
		rest = rest[at+1:]
	}
	if query := strings.IndexAny(rest, "?#"); query >= 0 {
		rest = rest[:query]
	}
	return scheme + "://" + login + rest
}

// publicURL returns where anyone could fetch from a remote, or "". For an ssh address that is https on the same host.
func publicURL(url string) string {
	url = cleanURL(url)
	scheme, rest, hasScheme := strings.Cut(url, "://")
	var host, path string
	switch {
	case hasScheme && (scheme == "https" || scheme == "http" || scheme == "git"):
		return url
	case hasScheme && scheme == "ssh":
		host, path, _ = strings.Cut(rest, "/")
	case !hasScheme:
		host, path, _ = strings.Cut(url, ":")
	}
	if path == "" || strings.Contains(host, "/") {
		return ""
	}
	host, _, _ = strings.Cut(host[strings.LastIndexByte(host, '@')+1:], ":")
	return "https://" + host + "/" + strings.TrimPrefix(path, "/")
}
