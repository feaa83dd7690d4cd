package ignore

import (
	"strings"
	"sync"
)

// secretNames are gitignore lines, matched in lower case. Only those that end
// in a slash match directories, and they come last so that they win.
const secretNames = `
.env* *.env .flaskenv .dev.vars
!.env*example* !.env*sample* !.env*template* !.env*.dist !.env*.tpl !.env*.tmpl !.env*.schema !.env.d.ts
!*example.env !*sample.env !*template.env
.env*.local

id_rsa* id_dsa* id_ecdsa* id_ed25519* ssh_host_*_key
!id_*.pub !id_*.[ch] !id_*.go !id_*.rs !id_*.py !id_*.js !id_*.ts !id_*.rb !id_*.java !id_*.md
*.pem *.key *.p8 *.p12 *.pfx *.ppk *.jks *.keystore *.kdbx secring.gpg

.netrc _netrc .npmrc .pypirc .git-credentials .pgpass .my.cnf .htpasswd .s3cfg .boto .dockercfg
.vault-token .vault_pass .vault_pass.txt .terraformrc credentials.tfrc.json *.tfstate *.tfstate.backup
kubeconfig *.kubeconfig credentials.json .credentials.json application_default_credentials.json
client_secret*.json service-account*.json service_account*.json serviceaccountkey.json *-firebase-adminsdk-*.json
**/.aws/credentials **/.kube/config **/.docker/config.json **/.cargo/credentials **/.cargo/credentials.toml
**/.gem/credentials **/.composer/auth.json **/.streamlit/secrets.toml **/.fly/config.yml **/.sprites/sprites.json
**/.config/gh/hosts.yml **/.config/git/credentials **/.config/rclone/rclone.conf **/.config/sops/age/keys.txt

.claude.json **/.codex/auth.json **/.gemini/oauth_creds.json **/.qwen/oauth_creds.json
**/.local/share/opencode/auth.json

.ssh/ .gnupg/ **/.aws/sso/ **/.aws/cli/ **/.config/gcloud/ **/.config/github-copilot/
`

var secretRules = sync.OnceValue(func() layer {
	return newLayer(secretSource, strings.Fields(secretNames), true)
})

// secretsAt returns the secret names as seen from an absolute path, which may
// itself be the first part of one, such as ~/.aws.
func secretsAt(root string) layer {
	l := secretRules()
	for name := range strings.SplitSeq(lower(root), "/") {
		l = l.enter(name)
	}
	return l
}

// withholds returns the secret's name that an entry has, or that it is a copy of. It takes the entry in lower case.
func (d *Dir) withholds(e entry) *rule {
	if d.secret != nil || d.secrets.empty() {
		return d.secret
	}
	return d.secrets.secretOrCopy(e)
}

func (l *layer) secretOrCopy(e entry) *rule {
	if r := l.secretNamed(e); r != nil {
		return r
	}
	if e.isDir && len(l.ready) == 0 && !strings.HasPrefix(e.name, ".") {
		return nil // each secret directory is hidden, or lies in a hidden one
	}
	if visible := unhidden(e.name); visible != "" && !e.isDir {
		if r := l.secretNamed(newEntry(visible, false)); r != nil {
			return r
		}
	}
	if stem, ext, ok := original(e.name); ok {
		return l.secretOrCopy(newEntry(stem+ext, e.isDir))
	}
	return nil
}

func (l *layer) secretNamed(e entry) *rule {
	if r := l.match(e).positive(); r != nil && r.dirOnly == e.isDir {
		return r
	}
	return nil
}

// secretsBelow returns the secret names as seen from a subdirectory. A copy, such as .aws.bak, counts as its original.
func (d *Dir) secretsBelow(lowered string) layer {
	if holdsCopies(lowered) {
		return d.secrets
	}
	if strings.HasPrefix(lowered, ".") {
		if stem, ext, ok := original(lowered); ok {
			return d.secretsBelow(stem + ext)
		}
	}
	return d.secrets.enter(lowered)
}

// IsSecretName reports whether a relative path, which ends in a slash if it is a
// directory, has a secret's name or lies in a directory that has one. It looks at no disk.
func IsSecretName(path string) bool {
	l := secretRules()
	for rest := lower(path); rest != ""; {
		name, below, isDir := strings.Cut(rest, "/")
		if l.secretOrCopy(newEntry(name, isDir)) != nil {
			return true
		}
		l, rest = l.enter(name), below
	}
	return false
}
