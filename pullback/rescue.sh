# Prints a git bundle of all the work in this directory's repository, and changes none of its refs.
# The arguments are its other worktrees, and the input has the refs that keep work which no branch has.
# GIT_DIR is set if it has no working tree.
set -e
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export GIT_AUTHOR_NAME=sow GIT_AUTHOR_EMAIL=sow@sow.invalid GIT_COMMITTER_NAME=sow GIT_COMMITTER_EMAIL=sow@sow.invalid

# A scratch repository holds the bundle's refs, and borrows the objects.
common=$(cd "$(git rev-parse --git-common-dir)" && pwd)
hash=$(git rev-parse --show-object-format)
(unset GIT_DIR GIT_WORK_TREE && GIT_DEFAULT_HASH=$hash git init -q --bare --template= "$scratch/refs")
echo "$common/objects" >"$scratch/refs/objects/info/alternates"
[ ! -f "$common/shallow" ] || cp "$common/shallow" "$scratch/refs/shallow"

git for-each-ref --format='create refs/heads/branch/%(refname:lstrip=2) %(objectname)' refs/heads >"$scratch/list"
git for-each-ref --format='create %(refname) %(objectname)' refs/tags >>"$scratch/list"
sed 's|^refs/\(.*\)|&^{commit} \1|' | git cat-file --batch-check='create refs/heads/ref/%(rest) %(objectname)' >>"$scratch/list"
n=0
for stash in $(git stash list --format=%H); do
	echo "create refs/heads/stash/$n $stash" >>"$scratch/list"
	n=$((n + 1))
done

# Each worktree becomes two commits on its HEAD: what is staged, and then its files.
n=0
if [ -z "$GIT_DIR" ]; then
	set -- . "$@"
else
	n=1
	tip=$(git rev-parse -q --verify HEAD || git rev-list -1 --all)
	echo "create refs/heads/worktree/0 $tip" >>"$scratch/list"
fi
lfs=$(git config lfs.storage) || lfs=lfs
unset GIT_DIR GIT_WORK_TREE
for tree; do
	[ ! -d "$tree" ] || (
		cd "$tree"
		index=$(git rev-parse --git-path index)
		export GIT_INDEX_FILE="$scratch/index-$n"
		[ ! -f "$index" ] || cp -p "$index" "$GIT_INDEX_FILE"
		tip=$(git rev-parse -q --verify HEAD) || tip=
		# An index with conflicts has no tree.
		if staged=$(git write-tree 2>/dev/null); then
			tip=$(git commit-tree --no-gpg-sign ${tip:+-p "$tip"} -m "Staged in $PWD" "$staged")
		fi
		git add -A --ignore-errors --no-warn-embedded-repo 2>"$scratch/errors" || cat "$scratch/errors" >&2
		files=$(git write-tree)
		tip=$(git commit-tree --no-gpg-sign ${tip:+-p "$tip"} -m "Files in $PWD" "$files")
		echo "create refs/heads/worktree/$n $tip" >>"$scratch/list"
	)
	n=$((n + 1))
done

# Commits hold only pointers to LFS objects, so those become the files of one more branch.
if cd "$common" && cd "$lfs/objects" 2>/dev/null; then
	(
		export GIT_DIR="$scratch/refs" GIT_WORK_TREE=. GIT_INDEX_FILE="$scratch/index-lfs"
		mkdir "$GIT_DIR/info"
		echo '* -text -filter -ident' >"$GIT_DIR/info/attributes"
		git add -Af
		files=$(git write-tree)
		tip=$(git commit-tree --no-gpg-sign -m "LFS objects" "$files")
		echo "create refs/heads/lfs $tip" >>"$scratch/list"
	)
fi

cd "$scratch/refs"
git update-ref --stdin <"$scratch/list"
git symbolic-ref HEAD refs/heads/worktree/0
git bundle create - HEAD --all
