package gitsync

import (
	"bytes"
	"crypto"
	"strings"
	"testing"
)

// A history in which most versions are deltas, at distances of one, two and three bytes.
const churn = `for i in $(seq 30); do seq $i 3000 > a; head -c 900 /dev/urandom | od >> b; : > empty; git add .; git -c user.name=a -c user.email=a@example.com commit -qm $i; done`

func TestAnInflatedPackHoldsTheSameObjects(t *testing.T) {
	const objects = "git cat-file --batch-all-objects --batch | cksum"
	for format, algorithm := range map[string]crypto.Hash{"sha1": crypto.SHA1, "sha256": crypto.SHA256} {
		t.Run(format, func(t *testing.T) {
			w := newWorld(t, "git init -q --object-format="+format+"; "+churn)
			here := newTask(t.Context()).openRepo(w.local, "")
			var pack bytes.Buffer
			must(t, here.pack(t.Context(), &pack, "HEAD\n", "--revs"))
			lastSize := 0
			for _, budget := range []int{0, 50_000, maxInflated} {
				var inflated bytes.Buffer
				must(t, inflatePack(&inflated, pack.Bytes(), algorithm, budget))
				if inflated.Len() <= lastSize || inflated.Len() > pack.Len()+budget {
					t.Errorf("a budget of %d made %d bytes of %d", budget, inflated.Len(), pack.Len())
				}
				lastSize = inflated.Len()
				w.there("rm -rf .git; git init -q --object-format=" + format)
				there := newTask(t.Context()).openRepo(w.remote, "")
				must(t, there.addPack(&inflated))
				w.same(objects)
			}
		})
	}
}

func TestOnlyADistantRemoteGetsAnInflatedPack(t *testing.T) {
	w := newWorld(t, "init . && "+churn)
	var sizes []int
	for _, distant := range []bool{false, true} {
		w.there("rm -rf .git; git init -q")
		here := newTask(t.Context()).openRepo(w.local, "")
		there := newTask(t.Context()).openRepo(w.remote, "")
		var sent strings.Builder
		must(t, here.packIndexed(t.Context(), &sent, route{t.TempDir(), func() bool { return distant }}, "HEAD\n", "--revs"))
		equal(t, "inflated", strings.HasPrefix(sent.String(), inflatedMark), distant)
		if there.addPack(strings.NewReader(sent.String()[:sent.Len()-100])) == nil {
			t.Error("a pack that was cut short was taken")
		}
		must(t, there.addPack(strings.NewReader(sent.String())))
		w.there("git fsck --no-dangling " + w.here("git rev-parse HEAD"))
		sizes = append(sizes, sent.Len())
	}
	if sizes[1] >= sizes[0] {
		t.Errorf("it took %d bytes, and %d as git made it", sizes[1], sizes[0])
	}
}
