# Makes the guide's project in the current directory.
set -e
git init -qb main
echo 'import tax' >shop.py
echo '# Shop' >README.md
echo node_modules/ >.gitignore
git add . && git commit -qm 'Open the shop'
echo 'RATE = 0.19' >tax.py
git add . && git commit -qm 'Charge tax'
echo 'It sells socks.' >>README.md
echo KEY=dummy >.env
mkdir node_modules && touch node_modules/installed
