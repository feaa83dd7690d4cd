# Prints where this account keeps credentials, one place a line, never a value.
cd "$HOME" || exit
config=${XDG_CONFIG_HOME:-.config}

for file in .netrc .git-credentials "$config/git/credentials" "$config/hub" \
	.claude/.credentials.json .codex/auth.json .gemini/oauth_creds.json \
	.local/share/opencode/auth.json .local/share/amp/secrets.json "$config/cursor/auth.json" \
	"$config/github-copilot/hosts.json" "$config/github-copilot/apps.json"; do
	[ -s "$file" ] && echo "$file"
done

holding() {
	pattern=$1
	shift
	grep -RlsiE -e "$pattern" -- "$@"
}

names='(GH|GITHUB|GH_ENTERPRISE|GITHUB_ENTERPRISE|GITLAB|CLAUDE_CODE_OAUTH|ANTHROPIC_AUTH)_TOKEN'
names="$names|(ANTHROPIC|OPENAI|CODEX|GEMINI|GOOGLE|CURSOR|OPENROUTER|AMP)_API_KEY|SSH_AUTH_SOCK|(GIT|SSH)_ASKPASS"
login='://[^/@[:space:]]+@'

holding 'oauth_token|user:' "${GH_CONFIG_DIR:-$config/gh}/hosts.yml"
holding 'PRIVATE KEY-----|^PuTTY-User-Key-File' .ssh
holding '"(oauthAccount|primaryApiKey)"' .claude.json
holding "($names)\"?[=:] ?\"?[^\"[:space:]]|proxy.*$login|proxy[-_](user|password)" \
	.profile .bashrc .bash_profile .zshrc .zshenv .zprofile "$config/fish/config.fish" \
	.curlrc .wgetrc .npmrc .claude/settings.json .gemini/.env

env | grep -iE "^($names)=.|^[a-z]+_proxy=.*@" | sed 's/=.*//; s/^/$/'

git config --global --includes --list 2>/dev/null |
	grep -iE "^(credential\.(.*\.)?helper|http\.(.*\.)?(extraheader|cookiefile|sslkey)|core\.askpass)=.|https?$login|proxy=.*@" |
	sed 's/\..*//; s/^/git config section /' | sort -u
