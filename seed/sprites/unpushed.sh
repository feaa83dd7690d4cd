# Prints the work that only the clone in this directory has, a line each: "path NAME" or "git WHAT".
set -e
changed() { git -C "$1" -c core.quotePath=false status --porcelain "$2"; }
inspect() {
	ahead=$(git -C "$1" rev-list --count --exclude=refs/stash --all --not --remotes --tags)
	[ "$ahead" = 0 ] || echo "git commits that were not pushed$2"
	[ -z "$(git -C "$1" stash list)" ] || echo "git stashes$2"
	git -C "$1" worktree list --porcelain | sed -n 's/^worktree //p' | sed 1d | while IFS= read -r tree; do
		[ ! -d "$tree" ] || [ -z "$(changed "$tree" -unormal)" ] || echo "git uncommitted files in the worktree $tree"
	done
}
inspect . ""
find . -mindepth 2 -name .git -prune -print | head -n 100 | while IFS= read -r nested; do
	nested=${nested%/.git}
	inspect "$nested" " in ${nested#./}"
done
files=$(changed . -unormal)
ignored=$(changed . --ignored)
printf '%s\n' "$files" | sed -n '1,100s/^.../path /p'
printf '%s\n' "$ignored" | sed -n 's/^!! /ignored /p' | head -n 200
