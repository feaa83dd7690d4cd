package corpus

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/sow/sow/bench/trees"
)

func TestAFailedBuildIsNotCached(t *testing.T) {
	builds := 0
	cache := Cache{Dir: t.TempDir(), Building: func(string) { builds++ }}
	flaky := &Corpus{Name: "flaky", build: func(_ context.Context, dir string) error {
		if err := os.Mkdir(dir, 0o755); err != nil || builds > 1 {
			return err
		}
		return errors.New("interrupted")
	}}
	for i := range 3 {
		if _, err := cache.Get(t.Context(), flaky); (err != nil) != (i == 0) {
			t.Errorf("attempt %d: %v", i, err)
		}
	}
	if builds != 2 {
		t.Errorf("built %d times", builds)
	}
}

func TestSwitchReleaseTouchesOnlyTheListedPaths(t *testing.T) {
	dir := t.TempDir()
	_, err := shell(t.Context(), dir, `mkdir -p tree/gone after/added want/added
echo 1 | tee tree/same tree/edited tree/gone/f after/same >want/same
echo 2 | tee after/same after/edited after/added/f want/edited >want/added/f
printf 'added\nedited\ngone' >paths`)
	if err != nil {
		t.Fatal(err)
	}
	tree := filepath.Join(dir, "tree")
	if err := errors.Join(SwitchRelease(dir, "after", tree), trees.Rules{}.Check(filepath.Join(dir, "want"), tree)); err != nil {
		t.Error(err)
	}
}

func TestInsertScatteredKeepsTheOldBytesInOrder(t *testing.T) {
	dir := t.TempDir()
	if err := WriteRandom(dir, 1<<20, 0); err != nil {
		t.Fatal(err)
	}
	old, _ := os.ReadFile(filepath.Join(dir, DataFile))
	if err := InsertScattered(dir, 1); err != nil {
		t.Fatal(err)
	}
	edited, _ := os.ReadFile(filepath.Join(dir, DataFile))
	kept := 0
	for _, b := range edited {
		if kept < len(old) && b == old[kept] {
			kept++
		}
	}
	if kept != len(old) || len(edited) != len(old)+100*100 {
		t.Errorf("kept %d of %d bytes in %d", kept, len(old), len(edited))
	}
}
