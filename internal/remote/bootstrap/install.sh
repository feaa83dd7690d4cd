# Installs agent $n, of $s bytes, from the next $z bytes of input, which are
# gzipped. It is sent as one line, for launch.sh to evaluate.
t=$a/.$k;
for c in gzip dd tee wc; do command -v $c >/dev/null || { e=$c; fail tool; }; done;
e=$(
	exec 2>&1;
	export LC_ALL=C;
	umask 077;
	# The agent's own input follows, so not one byte more may be read. head -c
	# reads ahead and dd may read short: ask dd for what is left until nothing is.
	r=$z;
	while [ $r -gt 0 ]; do
		b=$((r < 16384 ? r : 16384));
		dd bs=$b count=$((r / b)) 2>/dev/null | tee -a "$t.gz" || break;
		q=$r;
		r=$((z - $(wc -c <"$t.gz")));
		[ $r -lt $q ] || break;
	done | gzip -dc >"$t" &&
	[ $(wc -c <"$t") -eq $s ] && chmod 700 "$t" && mv -f "$t" "$a/sow-$n-$m"
) || {
	rm -f "$t" "$t.gz";
	case $e in *'No space'*|*'uota exc'*) fail space;; esac;
	fail upload;
};
# Keep the newest few, since hosts with other releases may share this account.
(
	cd "$a" || exit;
	rm -f "$t.gz" $(ls -t sow-* | tail -n +5);
	find . -name '.?*' -type f -mtime +0 -exec rm -f {} +
) </dev/null >/dev/null 2>&1 &
