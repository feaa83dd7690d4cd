# Follows locate.sh: runs the agent, or asks for it first. Each direction of the
# channel starts with bytes that only a clean one delivers; see probe in channel.go.
report
printf '\377\0\r\n\200.'
export SOW_STATE_DIR="$d" SOW_TOKEN= SOW_LINK
if [ "$x" ] && [ "$SOW_LINK" ]; then
	# ssh delivers input a round trip after the command. The agent spends that
	# time on loading the link, and then checks the greeting.
	SOW_TOKEN=$k
else
	(LC_ALL=C; read -r l; [ "$l" = "$(printf '\377\r\200.')" ]) || fail mangled
	[ "$x" ] || obey
	say ok
fi
"$x" agent
s=$?
# A sound agent exits 0 or 1, or is killed. Any other may be damaged, and is installed again next time.
case $s in
0|1|129|130|137|141|143) ;;
*) case $x in "$a"/*) rm -f "$x";; *) true >"$a/.bad-$n"; esac
esac
exit $s
