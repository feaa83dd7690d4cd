# Makes ./project: 30 commits and a tag, an edit, an untracked file and an ignored one.
set -e
mkdir -p "$HOME"
git config --global user.name Test
git config --global user.email test@example.com
git init -qb main project
cd project
mkdir src build
seq 20 > src/main.c
echo build/ > .gitignore
for n in $(seq 30); do
	echo "$n" > "src/f$((n % 3))"
	git add .
	git commit -qm "change $n"
done
git tag v1 HEAD~20
sed -i.old '1s/.*/my edit/' src/main.c
rm src/main.c.old
echo 'my notes' > notes
echo output > build/output
