# Installs agent $n, of $s bytes, as $x. The function packed prints it, and the
# program $u unpacks it. Both need the programs $ts. This is sent as one line.
t=$a/.$k.$$ x=$a/sow-$n-$m;
for c in $u wc $ts; do command -v $c >/dev/null || { e=$c; fail tool; }; done;
e=$(
	exec 2>&1;
	export LC_ALL=C;
	umask 077;
	packed | $u -dc >"$t" && [ $(wc -c <"$t") -eq $s ] && chmod 700 "$t" && mv -f "$t" "$x"
) || {
	rm -f "$t" "$a/.$k"-*;
	case $e in *'No space'*|*'uota exc'*) fail space;; esac;
	fail upload;
};
# Keep the newest few, since hosts with other releases may share this account.
(
	cd "$a" || exit;
	rm -f ".$k"-* $(ls -t sow-* | tail -n +5);
	find . -name '.?*' -type f -mtime +0 -exec rm -f {} +
) </dev/null >/dev/null 2>&1 &
