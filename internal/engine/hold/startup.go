package hold

import (
	"os"
	"path"
	"strings"
)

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
