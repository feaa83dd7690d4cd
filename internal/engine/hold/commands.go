package hold

import (
	"os"
	"path"
	"strings"

	"github.com/sow/sow/internal/git/gitcmd"
)

// gitCommands lists the settings SECTION.NAME.VARIABLE whose commands git runs unasked.
var gitCommands = []struct{ section, variable string }{
	{"hook", "command"},
	{"filter", "clean"}, {"filter", "smudge"}, {"filter", "process"},
	{"diff", "command"}, {"diff", "textconv"},
	{"merge", "driver"},
}

// learnCommands holds the files that the commands in git's settings name.
func (p *Policy) learnCommands(repo gitcmd.Repo, config gitcmd.Config) {
	for _, key := range gitCommands {
		reason := "git can run it, by the setting " + key.section + ".NAME." + key.variable
		for _, command := range config.Named(key.section, key.variable) {
			p.guardCommand(repo.Top, command, reason)
		}
	}
}

// guardCommand holds the files that a shell command, run in the absolute directory dir, may name.
// A directory is passed over: it is what the command works on, as in `eslint src`.
func (p *Policy) guardCommand(dir, command, reason string) {
	for _, word := range commandWords(command) {
		// What stands before the slash may be a variable or a command that gives dir.
		candidates := []string{path.Join(dir, word)}
		first, rest, nested := strings.Cut(word, "/")
		switch {
		case !nested:
		case first == "":
			candidates = append(candidates, word)
		case first == "~" || first == "$HOME":
			candidates = []string{path.Join(os.Getenv("HOME"), rest)}
		case first[0] == '$':
			candidates = []string{path.Join(dir, rest)}
		}
		for _, abs := range candidates {
			info, err := os.Stat(abs)
			// A file that is not there yet may be the one that arrives.
			if err == nil && !info.IsDir() || err != nil && strings.ContainsAny(word, "/.") {
				p.guard(abs, reason)
			}
		}
	}
}

// commandWords returns what may be paths in a shell command: the words between its operators, and each quoted text whole.
func commandWords(command string) []string {
	const space = "\x00"
	words := strings.FieldsFunc(strings.ReplaceAll(command, `\ `, space), func(r rune) bool {
		return strings.ContainsRune(" \t\n;&|<>(){}`'\"=:,", r)
	})
	for i, word := range words {
		words[i] = strings.ReplaceAll(word, space, " ")
	}
	for _, mark := range []string{`"`, `'`} {
		for i, text := range strings.Split(command, mark) {
			if i%2 == 1 && text != "" {
				words = append(words, text)
			}
		}
	}
	return words
}

// startupFiles are run by a shell or a login, from the home directory.
const startupFiles = `
	.profile .bashrc .bash_profile .bash_login .bash_logout .bash_aliases .bashrc.d/
	.zshenv .zprofile .zshrc .zlogin .zlogout .oh-my-zsh/ .kshrc .mkshrc .cshrc .tcshrc .login .logout .xonshrc
	.config/fish/ .config/nushell/ .config/powershell/ .config/zsh/ .config/direnv/ .direnvrc
	.xprofile .xinitrc .xsession .xsessionrc .pam_environment .config/autostart/ .config/environment.d/ .config/systemd/`

// learnHome holds what the user's own start-up files lead to, as they do into a repository of dotfiles.
func (p *Policy) learnHome() {
	if home := os.Getenv("HOME"); path.IsAbs(home) {
		for name := range strings.FieldsSeq(startupFiles) {
			p.guard(path.Join(home, name), reasonStartup)
		}
	}
	for _, variable := range []string{"ENV", "BASH_ENV"} {
		if file := os.Getenv(variable); path.IsAbs(file) {
			p.guard(file, reasonStartup)
		}
	}
}
