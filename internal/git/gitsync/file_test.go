package gitsync

import "testing"

func TestOnlyWhatGitWouldNotConvertIsVerbatim(t *testing.T) {
	w := newWorld(t, `init . && printf 'auto text=auto\nlf eol=lf\ncrlf eol=crlf\nident ident\nwide working-tree-encoding=UTF-16LE\n' > .gitattributes`)
	paths := []string{"plain", "auto", "lf", "crlf", "ident", "wide"}
	for settings, wanted := range map[string]int{"autocrlf false": 3, "autocrlf input": 3, "autocrlf true": 0, "eol crlf": 0} {
		w.here("git config core.autocrlf false; git config core.eol native; git config core." + settings)
		r := newTask(t.Context()).openHostRepo(w.local, "")
		const content = "$Id$\n"
		blob := entry{modeFile, r.storeBlob([]byte(content))}
		verbatim := filter(paths, r.verbatimPaths(paths).has)
		equal(t, "verbatim paths with "+settings, len(verbatim), wanted)
		for _, path := range verbatim {
			equal(t, path+" with "+settings, string(Version{repo: r, path: path, entry: blob}.CheckedOut().Content), content)
		}
		must(t, r.Err())
	}
}
