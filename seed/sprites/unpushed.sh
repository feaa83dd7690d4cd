# Prints the work that only the clone in this directory has, a line each: "path NAME" or "git WHAT".
set -e
changed() { git -C "$1" -c core.quotePath=false status --porcelain "$2"; }
inspect() {
	ahead=$(git -C "$1" rev-list --count --exclude=refs/stash --all --not --remotes --tags)
	# The tags that came with the clone are on older commits than it.
	cloned=$(git -C "$1" log -g --date=unix --format='%gd %gs' HEAD 2>/dev/null | sed -n 's/^HEAD@{\([0-9]*\)} clone: .*/\1/p')
	tagged=$(git -C "$1" rev-list --count --max-age="${cloned:-0}" --tags --not --remotes)
	[ "$ahead$tagged" = 00 ] || echo "git commits that were not pushed$2"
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
# Git keeps the repository of a submodule that is deinitialised or removed.
find . -path '*/.git/modules/*' -type d -name objects -prune -print | head -n 100 | while IFS= read -r module; do
	module=${module%/objects}
	tree=$(git config --file "$module/config" core.worktree) || tree=.
	[ ! -f "$module/HEAD" ] || [ -e "$module/$tree/.git" ] || (
		export GIT_DIR=. GIT_WORK_TREE=.
		inspect "$module" " in ${module#./}"
	)
done
files=$(changed . -unormal)
ignored=$(changed . --ignored)
printf '%s\n' "$files" | sed -n '1,100s/^.../path /p'
printf '%s\n' "$ignored" | sed -n 's/^!! /ignored /p' | head -n 200
