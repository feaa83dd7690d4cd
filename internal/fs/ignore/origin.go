package ignore

import "cmp"

// origin is a directory that files may be copies from. It has the rules that make
// a file there a secret by its path: git's filters and index, and the link's own secrets.
type origin struct {
	git   gitView
	named layer
}

func (o origin) empty() bool {
	return len(o.git.filters)+len(o.git.ownFilters) == 0 && o.git.repo.decrypted == nil && o.named.empty()
}

func (o origin) enter(name string) origin {
	return origin{git: o.git.enter(o.git.spelling(name, lower(name))), named: o.named.enter(Composed(name))}
}

// secret returns the rule that makes a file there a secret, or nil.
func (o origin) secret(name string) *rule {
	e := newEntry(Composed(name), false)
	return cmp.Or(o.named.match(e), o.git.encrypts(e.spelled(o.git.spelling(name, lower(name)))))
}

// findOriginal is [Dir.findOriginal] for the files there that have another name.
func (o origin) findOriginal(name string, test func(o origin, name string) *rule) *rule {
	for name := range originals(name) {
		if r := test(o, name); r != nil {
			return r
		}
	}
	return nil
}

func (d *Dir) origin() origin { return origin{git: d.git, named: d.named} }

// originsBelow returns the directories that a subdirectory may be a copy of, as vault.bak/a is of vault/a.
func (d *Dir) originsBelow(name string) (origins []origin) {
	for i := range d.origins {
		origins = append(origins, d.origins[i].enter(name))
	}
	own := d.origin()
	if own.empty() {
		return origins
	}
	if holdsCopies(name) {
		return append(origins, own)
	}
	for name := range originals(name) {
		origins = append(origins, own.enter(name))
	}
	return origins
}

// findOriginal returns the first rule that test gives for a file that name may be a copy of, or nil.
func (d *Dir) findOriginal(name string, test func(o origin, name string) *rule) *rule {
	for _, o := range d.origins {
		if r := cmp.Or(test(o, name), o.findOriginal(name, test)); r != nil {
			return r
		}
	}
	if own := d.origin(); !own.empty() {
		return own.findOriginal(name, test)
	}
	return nil
}

// copiesSecret returns the rule for the encrypted file, or the link's secret, that a file is a copy of, or nil.
func (d *Dir) copiesSecret(name string) *rule { return d.findOriginal(name, origin.secret) }
