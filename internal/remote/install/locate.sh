# Chooses the state directory $d, with $a for its agents, and looks for the
# agent. $x is then its path, or empty. Comments and indentation are not sent.
# $k starts each line meant for the host, $o is --remote-state, and $ns lists
# the hashes of the agents that would do.
say() { printf '\n%s %s\n' "$k" "$*"; }
# Staying until the host leaves keeps its writes moving, and some transports
# lose the output of a command that ends at once.
fail() { set -f; say fail $1 $e; cat >/dev/null; exit 1; }
set -- $(uname -sm)
y=$1 m=$2
# Succeeds if directory $1 holds the agent.
holds() {
	for n in $ns; do x=$1/sow-$n-$m; [ -s "$x" ] && return; done
	x=
	false
}
# Succeeds if $d is ours, and holds the agent or can take and run it.
usable() {
	case $d in /*) ;; *) d=$PWD/$d; esac
	a=$d/agents
	[ -O "$a" ] && [ -w "$a" ] && holds "$a" && return
	e=$(
		exec 2>&1
		export LC_ALL=C
		umask 077
		t=$a/.$k.$$
		mkdir -p "$a" || exit
		[ -O "$a" ] || { echo "$a is another user's"; exit 1; }
		trap 'rm -f "$t"' 0
		echo '#!/bin/sh' | cat >"$t" && chmod 700 "$t" && "$t"
	) && return
	case $e in *'No space'*|*'uota exc'*) fail space; esac
	false
}
shared() {
	d=$1/sow-$(id -u)
	mkdir -m 700 "$d" 2>/dev/null
	[ ! -L "$d" ] && [ -O "$d" ] && chmod 700 "$d" && usable
}
h=${HOME:-/dev/null} x=
case $o in
'')
	case $XDG_STATE_HOME in /*) d=$XDG_STATE_HOME;; *) d=$h/.local/state; esac
	d=${SOW_STATE_DIR:-$d/sow}
	usable || shared /var/tmp || shared /tmp || shared /dev/shm;;
/*) d=$o; usable;;
*) d=$h/$o; usable
esac || fail state
# An image may hold the agent, which is used unless it has been found damaged.
p=$d:$PATH:/usr/local/bin:
while [ -z "$x" ] && [ "$p" ]; do
	case $p in /*) holds "${p%%:*}" && [ -x "$x" ] && [ ! -e "$a/.bad-$n" ] || x=; esac
	p=${p#*:}
done
# Says whether the agent is here, and if not, whether a release's xz can be unpacked.
report() {
	[ "$x" ] && { say run "$y" "$m"; return; }
	case $m in x86_64) f=x86;; *) f=arm64; esac
	say need "$y" "$m" $(xz --$f --lzma2=preset=0 </dev/null >/dev/null 2>&1 && echo xz)
}
# Skips input up to the host's line of orders, and runs it.
obey() {
	l=$(LC_ALL=C; while read -r l; do case $l in "$k":*) printf %s "${l#*:}"; exit; esac; done; false) || exit
	eval "$l"
}
