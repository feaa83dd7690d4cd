# Runs the agent, or asks for it. Comments and indentation are not sent.
# $o is --remote-state. The client's first line holds a token, which starts
# each line meant for it, and the hash of the agent that it expects.
# If $n names one that is here, it starts without waiting for that line, which
# ssh delivers a round trip after the command, and loads the link $SOW_LINK.
# With $SOW_SCAN it goes on to scan.
k=
say() { printf '\n%s %s\n' "$k" "$*"; }
# Staying until the client leaves keeps its writes moving, and some transports
# lose the output of a command that ends at once.
fail() { set -f; say fail $1 $e; cat >/dev/null; exit 1; }
set -- $(uname -sm)
m=$2
has() { [ -O "$a" ] && [ -w "$a" ] && [ -s "$a/sow-$n-$m" ]; }
# Succeeds if $d is ours, and holds the agent or can take and run it.
usable() {
	case $d in /*) ;; *) d=$PWD/$d; esac
	a=$d/agents
	has && return
	[ "$k" ] || { read -r k n || exit; has && return; }
	e=$(
		exec 2>&1
		export LC_ALL=C
		umask 077
		t=$a/.$k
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
h=${HOME:-/dev/null}
case $o in
'')
	case $XDG_STATE_HOME in /*) d=$XDG_STATE_HOME;; *) d=$h/.local/state; esac
	d=${SOW_STATE_DIR:-$d/sow}
	usable || shared /var/tmp || shared /tmp || shared /dev/shm;;
/*) d=$o; usable;;
*) d=$h/$o; usable
esac || fail state
if [ ! -s "$a/sow-$n-$m" ]; then
	for f in "$a"/sow-*; do [ -s "$f" ] || rm -f "$f"; done
	say need "$1" "$m" $(cd "$a" && echo sow-*)
	# Skip what was sent ahead for the agent; then comes one line of orders.
	(LC_ALL=C; while read -r l; do [ "$l" = "$k" ] && exit; done; false) && read -r l || exit
	eval "$l"
fi
SOW_REPLY="run $1 $m"
[ -z "$k" ] || { say "$SOW_REPLY"; SOW_REPLY=; }
export SOW_STATE_DIR="$d" SOW_REPLY SOW_LINK SOW_SCAN
"$a/sow-$n-$m" agent
s=$?
# A sound agent exits 0 or 1, or is killed. Any other may be damaged, and is installed again next time.
case $s in 0|1|129|130|137|141|143) ;; *) rm -f "$a/sow-$n-$m"; esac
exit $s
