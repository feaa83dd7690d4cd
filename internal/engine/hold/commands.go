package hold

import (
	"os"
	"slices"
	"strings"

	"github.com/sow/sow/internal/git/gitcmd"
)

// gitCommands lists the settings whose values git runs, as SECTION.VARIABLE. Any subsection may stand between the two.
var gitCommands = strings.Fields(`
	hook.command filter.clean filter.smudge filter.process merge.driver
	diff.command diff.textconv diff.external interactive.difffilter difftool.cmd difftool.path mergetool.cmd mergetool.path
	core.pager core.editor sequence.editor trailer.cmd trailer.command gpg.program gpg.defaultkeycommand
	core.sshcommand core.gitproxy core.askpass credential.helper remote.uploadpack remote.receivepack
	core.fsmonitor core.alternaterefscommand gc.recentobjectshook uploadpack.packobjectshook tar.command
	browser.cmd browser.path man.cmd man.path guitool.cmd instaweb.httpd imap.tunnel
	sendemail.tocmd sendemail.cccmd sendemail.headercmd sendemail.sendmailcmd sendemail.smtpserver
	lfs.path lfs.args lfs.clean lfs.smudge`)

// gitCommandVariables stand in for some of those settings in the environment.
var gitCommandVariables = strings.Fields(`GIT_EXTERNAL_DIFF GIT_PAGER PAGER GIT_EDITOR GIT_SEQUENCE_EDITOR VISUAL EDITOR
	GIT_SSH GIT_SSH_COMMAND GIT_PROXY_COMMAND GIT_ASKPASS SSH_ASKPASS`)

// learnCommands holds the files that the commands in git's settings name.
func (p *Policy) learnCommands(repo gitcmd.Repo, config gitcmd.Config) {
	for key, value := range config.All() {
		// A subsection is left out of the reason: it may be a URL with a password.
		section, _, _ := strings.Cut(key, ".")
		name := section + "." + key[strings.LastIndexByte(key, '.')+1:]
		guard := p.guardCommand
		if section == "alias" {
			guard = p.guardAlias
		}
		if isCommand(section, name, value) {
			guard(repo.Top, value, "git can run it, by the setting "+name)
		}
	}
	for _, variable := range gitCommandVariables {
		p.guardCommand(repo.Top, os.Getenv(variable), "git can run it, by the variable "+variable)
	}
}

// isCommand reports whether git runs the value of a setting.
func isCommand(section, name, value string) bool {
	if section == "alias" || name == "submodule.update" {
		return strings.HasPrefix(value, "!")
	}
	return section == "pager" || slices.Contains(gitCommands, name)
}
