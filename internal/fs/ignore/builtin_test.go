package ignore_test

import (
	"os"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/fs/ignore"
	"github.com/sow/sow/internal/test/gittest"
)

func TestCopiesOfSecrets(t *testing.T) {
	gittest.Home(t)
	root := gittest.Tree(t, nil)
	expect(t, root, ignore.Options{}, verdicts{
		ignore.Secret: `#.env# .#server.key server.key~ server.key.~2~ .server.key.swp .server.key.un~ .npmrc.swo .npmrc~ .npmrc.bak
			.npmrc.bak2 .npmrc_old .npmrc-20270101T1200Z prod.env.bak prod.env.orig credentials.json.bak credentials.old.json
			credentials_BACKUP_4711.json terraform.tfstate.1700000000.backup tls.key___jb_tmp___ .tls.key.kate-swp .pgpass.save.1
			.ssh.bak/ .gnupg~/ .aws.old/credentials .aws/credentials.bak .kube/config.2027-01-01
			.ipynb_checkpoints/credentials-checkpoint.json .streamlit/.ipynb_checkpoints/secrets-checkpoint.toml .npmrc-e server.key-E
			credentials.sync-conflict-20270101-120000-ABCDEF7.json kubeconfig.sync-conflict-20270101-120000-ABCDEF7
			.sync-conflict-20270101-120000-ABCDEF7.netrc .syncthing.credentials.json.tmp .stversions/credentials~20270101-120000.json
			credentials_conflict-20270101-120000.json _BACKUP_4711.npmrc credentials_LOCAL_LCONFL_4711.json`,
		ignore.Selected: `main.go~ main.go.bak #notes# .main.go.swp libkey.so.1 .env.example.bak .env.example~ credentials_old.go
			credentials-schema.json key.1.txt ssh.bak/ ~ # (1) 1 .1 -.- ___
			model-checkpoint.json main.go-e -e .sync-conflict- a) .ipynb_checkpoints/a-checkpoint.ipynb`,
	})
	rules := open(t, root, ignore.Options{})
	for _, name := range []string{"credentials (1).json", "credentials copy 2.json", "credentials - Copy.json", "Copy of .netrc",
		".netrc copy", "server.key (conflicted copy 2027-01-01)", "credentials (conflicted copy 2027-01-01 093612).json",
		"credentials (Ann's conflicted copy 2027-01-01 (1)).json"} {
		if got := why(root, rules, name); got.Verdict != ignore.Secret {
			t.Errorf("%q is %v", name, got)
		}
	}
}

func TestCopiesOfEncryptedAndNamedSecrets(t *testing.T) {
	gittest.Home(t)
	root := gittest.Tree(t, map[string]string{
		".gitattributes": "/Creds.yml filter=git-crypt\nvault/** filter=git-crypt\nvault/.keep !filter\n*.bin filter=lfs\n",
		"Creds-2.yml":    "",
	})
	gittest.Git(t, root, "init")
	gittest.Git(t, root, "add", ".")
	options := ignore.Options{Secrets: []string{ignore.Literal("etc/config.yml")}}
	const copies = `Creds.yml~ .Creds.yml.swp Creds.yml.BAK #Creds.yml# Creds_BACKUP_4711.yml .ipynb_checkpoints/Creds-checkpoint.yml
		vault.bak/a vault-2027.old/deep/a .stversions/vault/a~20270101-120000
		etc/config.yml~ etc/config.yml.bak etc/.config.yml.swp etc.orig/config.yml etc/.ipynb_checkpoints/config-checkpoint.yml`
	expect(t, root, options, verdicts{
		ignore.Secret:    copies,
		ignore.Tracked:   "Creds-2.yml",
		ignore.Encrypted: "vault/a.bak",
		ignore.Selected:  "sub/Creds.yml~ .Creds.yml vault/.keep vault.bak/ a.bin.bak config.yml.bak etc/other.yml~ etc.orig/other.yml",
	})
	options.All = true
	expect(t, root, options, verdicts{ignore.Selected: copies})
}

func TestAVariantOfACommonNameIsNoCopy(t *testing.T) {
	gittest.Home(t)
	root := gittest.Tree(t, map[string]string{".gitattributes": "/prod.yml filter=git-crypt\nvault/** filter=git-crypt\n"})
	gittest.Git(t, root, "init")
	options := ignore.Options{Secrets: []string{ignore.Literal("config.json"), ignore.Literal("settings.py"), ignore.Literal("db_base.ini")}}
	expect(t, root, options, verdicts{
		ignore.Selected: `config.base.json config.local.json config.base.json.bak config-base-2.json settings_base.py settings_LOCAL.py
			prod-base.yml prod-remote2.yml vault-local/a`,
		ignore.Secret: `config_BASE_4711.json prod_LOCAL_LCONFL_4711.yml .prod_REMOTE_4711.yml.swp config.json.local
			db_base.ini~ db_base.old.ini db_base_BASE_4711.ini credentials.local.json .npmrc.local`,
	})
}

func TestEncryptedFiles(t *testing.T) {
	gittest.Home(t)
	root := gittest.Tree(t, map[string]string{
		".gitattributes": "vault/** filter=git-crypt diff=git-crypt\r\n\t*.sops.yaml filter=sops\nvault/*.md !filter\n*.bin filter=lfs\n" +
			"*.ipynb filter=nb\n*.own filter=mine\n[attr]hidden filter=crypt-prod\n*.hid hidden\n\"caf\\303\\251\" filter=age\n*.image filter=image\n",
		"sub/.gitattributes": "* filter=transcrypt\n.gitattributes -filter\n", ".gitignore": "*.log\n", "vault/deep/x": "",
	})
	gittest.Git(t, root, "init")
	gittest.Git(t, root, "config", "filter.mine.clean", "/usr/bin/gpg --encrypt")
	gittest.Git(t, root, "config", "filter.nb.clean", "/src/crypto/bin/python -m nbstripout")
	gittest.Write(t, root, map[string]string{".git/info/attributes": "sub/open -filter\nlocal filter=strongbox\n"})
	expect(t, root, ignore.Options{Exclude: []string{"vault/big"}}, verdicts{
		ignore.Encrypted: "vault/a vault/deep/b.md x/a.sops.yaml a.own a.hid café sub/a sub/b/c local",
		ignore.Selected:  "vault/ vault/README.md a.bin a.ipynb a.image sub/.gitattributes sub/open x/vault/a",
		ignore.Ignored:   "vault/a.log",
		ignore.Excluded:  "vault/big",
	})
	expect(t, root+"/vault/deep", ignore.Options{}, verdicts{ignore.Encrypted: "x"})
	expect(t, root, ignore.Options{All: true}, verdicts{ignore.Selected: "vault/a"})

	// Git reads a .gitattributes that is gone from its index.
	gittest.Git(t, root, "add", ".gitattributes")
	if err := os.Remove(root + "/.gitattributes"); err != nil {
		t.Fatal(err)
	}
	expect(t, root, ignore.Options{}, verdicts{ignore.Encrypted: "vault/a"})
}

func TestWhatIsNotTheProject(t *testing.T) {
	gittest.Home(t)
	root := gittest.Tree(t, map[string]string{
		".gitignore": "!node_modules\n", "test/.svn/entries": "", "action/node_modules/kept.js": "", "fixture/pyvenv.cfg": "",
	})
	gittest.Git(t, root, "init")
	gittest.Git(t, root, "add", ".")
	gittest.Git(t, root, "commit", "-m", "first")
	gittest.Git(t, root, "worktree", "add", "trees/one")
	gittest.Write(t, root, map[string]string{"env/pyvenv.cfg": "", "target/CACHEDIR.TAG": "", "conda/conda-meta/history": ""})
	const (
		foreign = ".hg/ .HG/hgrc .hg a/.jj/ CVS/ lost+found/ test/.svn/other trees/one/ trees/one/.gitignore"
		built   = "node_modules/ a/node_modules/x.js a/__pycache__/ .DS_Store a/.DS_Store env/ env/bin/python target/ conda/"
	)
	expect(t, root, ignore.Options{}, verdicts{
		ignore.Foreign:  foreign,
		ignore.Ignored:  built + " action/node_modules/new.js fixture/new",
		ignore.Partial:  "action/node_modules/ fixture/",
		ignore.Selected: "test/.svn/entries action/node_modules/kept.js fixture/pyvenv.cfg cvs/ .hgignore trees/ venv/",
	})
	expect(t, root, ignore.Options{Remote: true}, verdicts{ignore.Foreign: foreign, ignore.Ignored: built})
	expect(t, root, ignore.Options{All: true}, verdicts{ignore.Foreign: foreign, ignore.Selected: built + " test/.svn/entries"})
	expect(t, root, ignore.Options{Include: []string{"*"}}, verdicts{ignore.Foreign: foreign, ignore.Selected: built})
	expect(t, root, ignore.Options{Include: []string{"*.js", "target/doc/"}}, verdicts{
		ignore.Ignored: "node_modules/x.js env/ env/x.js target/debug/", ignore.Partial: "target/", ignore.Selected: "target/doc/a",
	})
	expect(t, root+"/env", ignore.Options{}, verdicts{ignore.Selected: "pyvenv.cfg bin/"})
}

func TestASowIgnoreIsUnderstoodOrStopsAll(t *testing.T) {
	gittest.Home(t)
	utf16 := func(order unicode.Endianness, mark unicode.BOMPolicy) string {
		text, _ := unicode.UTF16(order, mark).NewEncoder().String("# mine\r\nprivé/\r\n")
		return text
	}
	const path = "privé/x"
	for _, text := range []string{
		utf16(unicode.LittleEndian, unicode.UseBOM), utf16(unicode.BigEndian, unicode.UseBOM), "\ufeffprivé", "./privé/\n",
		"# mine\rprivé\r", "a\n# mine\rprivé\n", "  privé\t\n", "privé\u00a0\u200b\n", "a\n\ufeffprivé\n", "prive\u0301\n", "privé\r\n\x1a",
	} {
		root := gittest.Tree(t, map[string]string{".sowignore": text})
		rules := open(t, root, ignore.Options{})
		if got := why(root, rules, path); got.Verdict != ignore.Excluded || rules.Err() != nil {
			t.Errorf("%q: %v, error %v", text, got, rules.Err())
		}
	}
	for _, text := range []string{
		utf16(unicode.LittleEndian, unicode.IgnoreBOM), "priv\xe9", `privé\x`, `privé\`, `privé\*`, `.\privé`, "privé # mine", `"privé"`,
		"{privé,b}", "../privé", "privé//x", "[privé", "~/privé", "ROOT/privé",
		"“privé”", "‘privé/’", "„privé“", "« privé »", `“privé"`, "`privé`",
	} {
		root := gittest.Tree(t, nil)
		gittest.Write(t, root, map[string]string{".sowignore": strings.Replace(text, "ROOT", root, 1)})
		rules := open(t, root, ignore.Options{})
		if got := why(root, rules, path); got.Verdict.Carried() || !fault.Is(rules.Err(), ignore.CodeBadIgnoreFile) {
			t.Errorf("%q: %v, error %v", text, got, rules.Err())
		}
		expect(t, root, ignore.Options{Remote: true}, verdicts{ignore.Selected: "other"})
	}
	root := gittest.Tree(t, map[string]string{".sowignore": "{{name}}\n\\#a\nb\\ \n", ".gitignore": utf16(unicode.LittleEndian, unicode.UseBOM)})
	expect(t, root, ignore.Options{}, verdicts{ignore.Excluded: "{{name}} #a", ignore.Selected: "b", ignore.Ignored: path})
}

func TestLostPatternsHideWhatTheyHid(t *testing.T) {
	gittest.Home(t)
	present := []byte("*.txt\n!open.*\n")
	before := ignore.PatternsOf([]byte("*.txt\n*.csv\r\n!open.*\n!*.psd\n# why\nopen.txt\nprivate/\n"))
	lost := map[string][]string{"sub/.sowignore": ignore.LostPatterns(before, ignore.PatternsOf(present))}
	top := open(t, gittest.Tree(t, nil), ignore.Options{}).Root(ignore.Files{SowIgnore: []byte("*.psd\n")})
	dir := top.Enter("sub", ignore.Files{SowIgnore: present, Lost: lost})
	for name, want := range map[string]string{
		"a.csv":    "excluded by a line that sub/.sowignore no longer has: *.csv",
		"open.txt": "excluded by a line that sub/.sowignore no longer has: open.txt",
		"open.csv": "selected: no rule matches",
		"a.txt":    "excluded by sub/.sowignore:1: *.txt",
		"a.psd":    "excluded by .sowignore:1: *.psd",
	} {
		if got := dir.Why(name, false).String(); got != want {
			t.Errorf("%s is %s", name, got)
		}
	}
	if why := dir.Enter("private", ignore.Files{}).Why("open.csv", false); !why.Lost {
		t.Errorf("a file in a hidden directory is %s", why)
	}
}

func TestAccentsAreComposedForGit(t *testing.T) {
	gittest.Home(t)
	root := gittest.Tree(t, map[string]string{".gitignore": "*.log\nprivé\n", "été.log": ""})
	gittest.Git(t, root, "init")
	gittest.Git(t, root, "add", "-f", ".")
	gittest.Git(t, root, "config", "core.precomposeUnicode", "true")
	expect(t, root, ignore.Options{}, verdicts{ignore.Selected: "e\u0301te\u0301.log", ignore.Ignored: "prive\u0301 prive\u0301/x"})
}

func TestOwnPatternsMatchAnyMixOfAccents(t *testing.T) {
	gittest.Home(t)
	// The ideograph has another for its composed form, of the same length, which git knows nothing of.
	root := gittest.Tree(t, map[string]string{".sowignore": "é/é\n", ".gitignore": "\uFA19\n"})
	expect(t, root, ignore.Options{Exclude: []string{"e\u0301/a\u0301"}}, verdicts{
		ignore.Excluded: "é/e\u0301 e\u0301/é é/a\u0301 e\u0301/á", ignore.Ignored: "\uFA19",
	})
}
