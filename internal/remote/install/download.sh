# Downloads the packed agent, of $s bytes, from the URL $l to $t, and says whether its SHA-256 is $n.
# Only the shell's own echo sees the URL. This is sent as one line.
t=$a/.$k-0;
has() { command -v "$1" >/dev/null; };
get() {
	if has curl; then
		echo "url = \"$l\"" | curl -q -gfs --connect-timeout 8 -m 20 -K -;
	else
		echo "$l" | timeout 20 wget --no-config --no-hsts --max-redirect=0 -q -T 8 -t 1 -O - -i -;
	fi;
	echo $? >"$t.exit";
};
if ! has sha256sum && ! has shasum || ! has head; then
	say unchecked;
elif ! has curl && ! wget --no-config --version >/dev/null 2>&1; then
	say tool;
else
	get 2>/dev/null | head -c $s >"$t";
	case $({ sha256sum || shasum -a 256; } <"$t" 2>/dev/null) in "$n"*) say fetched;; *) say exit $(cat "$t.exit");; esac;
fi;
obey
